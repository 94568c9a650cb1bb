"""Finding image files, and reading many in parallel."""

import os
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import torch
from PIL import Image

from autovae.data.image_decoding import FORMATS, is_image_file
from autovae.runtime.errors import UserError
from autovae.runtime.progress import Progress, log_message

IMAGE_EXTENSIONS = {
    extension for extension, kind in Image.registered_extensions().items() if kind in FORMATS
}
UNSUPPORTED_EXTENSIONS = {".heic", ".heif", ".jxl", ".dcm", ".exr"}
UNSUPPORTED_EXTENSIONS |= {".dng", ".cr2", ".cr3", ".nef", ".arw"}  # raw photographs
SYSTEM_NAMES = {"__macosx", "@eadir", "$recycle.bin", "thumbs.db", "desktop.ini"}
FILES_PER_CHUNK = 256


def find_images(directory: Path) -> list[Path]:
    """Return the images under `directory`, sorted by path, and report the other files."""
    images, other_counts, visited_paths = list[Path](), Counter[str](), set[str]()
    for root, subdirectories, names in os.walk(directory, onerror=_raise_error, followlinks=True):
        if (real_path := os.path.realpath(root)) in visited_paths:  # links can form a cycle
            subdirectories.clear()
            continue
        visited_paths.add(real_path)
        subdirectories[:] = sorted(name for name in subdirectories if not _is_system_name(name))
        for path in (Path(root, name) for name in names if not _is_system_name(name)):
            if (extension := path.suffix.lower()) in UNSUPPORTED_EXTENSIONS:
                raise UserError(f"Cannot read {path}. Convert such files to PNG, or move them.")
            if extension in IMAGE_EXTENSIONS or is_image_file(path):
                images.append(path)
            else:
                other_counts[extension or "without an extension"] += 1
    summary = ", ".join(f"{count} {extension}" for extension, count in other_counts.most_common())
    if not images:
        hint = f", only files: {summary}. Name an array's own file" if other_counts else ""
        raise UserError(f"{directory} holds no images{hint}.")
    if other_counts:
        log_message(f"Leaving out the files in {directory} that are not images: {summary}.")
    return sorted(images)


def map_files[Result](
    read: Callable[[Path], Result], paths: Sequence[Path], title: str
) -> Iterator[Result]:
    """Yield `read(path)` for each of `paths` in order, computed by a thread pool."""
    pool = ThreadPoolExecutor(torch.get_num_threads())
    with pool, Progress(title, len(paths), "file") as progress:
        for start in range(0, len(paths), FILES_PER_CHUNK):
            yield from pool.map(read, chunk := paths[start : start + FILES_PER_CHUNK])
            progress.advance(len(chunk))


def _is_system_name(name: str) -> bool:
    return name.startswith(".") or name.lower() in SYSTEM_NAMES


def _raise_error(error: OSError) -> None:
    raise error
