"""Recognising a predefined split from the names of directories or arrays."""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator
from pathlib import Path

from autovae.runtime.errors import UserError
from autovae.runtime.progress import log_message

SPLIT_WORDS = {
    "train": {"train", "training"},
    "validation": {"val", "valid", "validation"},
    "test": {"test", "testing"},
}
IMAGE_WORDS = {"image", "images", "img", "imgs"}
ANNOTATION_WORDS = {
    *("mask", "masks", "label", "labels", "annot", "annotation", "annotations"),
    *("gt", "ground", "truth", "groundtruth", "target", "targets"),
}
MAX_LISTED_DIRECTORIES = 30

Parts = tuple[str, ...]  # a directory, relative to the data set's root


def get_split_name(name: str) -> str | None:
    """train, x_train and TrainImages all name one; constraint does not."""
    words = _split_words(name)
    return next((split for split, spellings in SPLIT_WORDS.items() if spellings & words), None)


def partition_items[Item](named_items: Iterable[tuple[str, Item]]) -> tuple[list[Item], list[Item]]:
    """Return the training and test items. Validation items are the test set if no other is."""
    items: dict[str | None, list[Item]] = {split: [] for split in SPLIT_WORDS}
    for name, item in named_items:
        items[get_split_name(name)].append(item)
    train, validation, test = items.values()
    return (train + validation, test) if test else (train, validation)


def partition_files(root: Path, paths: list[Path]) -> tuple[list[Path], list[Path]]:
    """Return the training and test files under `root`, and report the directories left out.

    Without a predefined split, there are no test files.
    """
    directories = [path.parts[len(root.parts) : -1] for path in paths]
    children: dict[Parts, set[str]] = defaultdict(set)
    for parts in set(directories):
        for depth, name in enumerate(parts):
            children[parts[:depth]].add(name)
    annotations = {
        (*parent, name) for parent, names in children.items() for name in _find_annotations(names)
    }
    for *parent, name in annotations:
        children[tuple(parent)].remove(name)
    has_split = any(map(_contains_split, children.values()))
    splits = {parent: _select_split_directories(names) for parent, names in children.items()}

    included: list[tuple[str, Path]] = []
    excluded: list[Parts] = []
    for path, parts in zip(paths, directories, strict=True):
        prefixes = [parts[: depth + 1] for depth in range(len(parts))]
        if annotation := next((prefix for prefix in prefixes if prefix in annotations), None):
            excluded.append(annotation)
        elif not has_split:
            included.append(("train", path))
        elif split := next((p for p in prefixes if p[-1] in splits[p[:-1]]), None):
            included.append((split[-1], path))
        else:
            outside = (p for p in prefixes if _contains_split(children[p[:-1]]))
            excluded.append(next(outside, parts or (path.name,)))
    if excluded:
        names = sorted({"/".join(parts) for parts in excluded})
        listing = ", ".join(names[:MAX_LISTED_DIRECTORIES])
        if len(names) > MAX_LISTED_DIRECTORIES:
            listing += f" and {len(names) - MAX_LISTED_DIRECTORIES} more"
        is_exact = all(_is_exact_split_name(name) for name in {name for name, _ in included})
        if not is_exact and sum(parts not in annotations for parts in excluded) > len(included):
            raise UserError(
                f"Some directories of {root} are named like a training and a test split, but most "
                f"images are in others: {listing}. Rename the splits to train and test, or move "
                "all class directories into train/ and test/."
            )
        log_message(
            f"Leaving out {len(excluded)} images in {root}, as masks or in no split: {listing}."
        )
    return partition_items(included)


def partition_files_format_1(root: Path, paths: list[Path]) -> tuple[list[Path], list[Path]]:
    """The partition of runs stored in format 1, which reads only the top-level directories."""
    names = [path.relative_to(root).parts[0] if path.parent != root else "" for path in paths]
    if _contains_split(set(names)) and all(map(get_split_name, set(names))):
        return partition_items(zip(names, paths, strict=True))
    return paths, []


def _split_words(name: str) -> frozenset[str]:
    return frozenset(re.findall(r"[a-z]+", re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name).lower()))


def _is_exact_split_name(name: str) -> bool:
    return any(name.lower() in spellings for spellings in SPLIT_WORDS.values())


def _contains_split(names: set[str]) -> bool:
    """Beside "truck" and "ship", a directory called "train" is a class."""
    return {"train"} < set(map(get_split_name, names)) - {None}


def _select_split_directories(names: set[str]) -> set[str]:
    """`train_extra` is a training directory only if there is no `train` beside it."""
    exact_names = set(filter(_is_exact_split_name, names))
    if not _contains_split(names):
        return exact_names
    exact_splits = {None, *map(get_split_name, exact_names)}
    return exact_names | {name for name in names if get_split_name(name) not in exact_splits}


def _find_annotations(names: set[str]) -> Iterator[str]:
    """Yield `masks` beside `images`, and `train_masks` beside `train` or `train_images`."""
    words = {name: _split_words(name) for name in names}
    subjects = {
        other - IMAGE_WORDS for other in words.values() if other and not other & ANNOTATION_WORDS
    }
    for name, name_words in words.items():
        subject = name_words - ANNOTATION_WORDS - IMAGE_WORDS
        if name_words & ANNOTATION_WORDS and subject in subjects:
            yield name
