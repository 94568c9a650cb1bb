"""Validating everything that a command will write, before it writes anything."""

import json
import os
import shutil
import tempfile
import unicodedata
from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import NamedTuple

from autovae.runs.directory import RunDirectory
from autovae.runtime.errors import UserError

FileId = tuple[int, int]  # device and inode, which are equal for every spelling of a path

# What each named data set occupies in `data_dir`, which may hold other things too.
DATASET_PATHS = {
    "mnist": ("MNIST",),
    "fashion_mnist": ("FashionMNIST",),
    "kmnist": ("KMNIST",),
    "omniglot": ("omniglot-py",),
    "cifar10": ("cifar-10-batches-py",),
    "cifar100": ("cifar-100-python",),
    "stl10": ("stl10_binary",),
}


class OutputFile(NamedTuple):
    path: Path
    source: str | None = None  # the input file that it is named after
    may_replace: bool = True  # False in an output directory, unless overwrite=true


def validate_output_paths(
    setting: str,
    protected_paths: Mapping[Path, str],
    files: Iterable[OutputFile] = (),
    directories: Iterable[Path] = (),
) -> None:
    """Refuse outputs that would destroy data or each other.

    No output may be one of `protected_paths` or lie in one, or lie in any run's directory, by any
    link or spelling. The values of `protected_paths` describe them, and `setting` is the
    `key=value` that chose the outputs.
    """
    protected = _ProtectedFiles(protected_paths)

    @cache
    def validate_directory(directory: Path) -> Path:
        real_path = _resolve_path(directory)
        for ancestor in (real_path, *real_path.parents):
            validate_unprotected(directory, ancestor)
            if _is_run_directory(ancestor):
                refuse(directory, f"lies within the directory of a run, {ancestor}")
            if os.path.lexists(ancestor) and not ancestor.is_dir():
                refuse(directory, f"needs a directory at {ancestor}, which is a file")
        return real_path

    def validate_unprotected(path: Path, real_path: Path) -> None:
        if description := protected.describe(real_path):
            refuse(path, f"lies within {description}")

    def refuse(path: Path, cause: str) -> None:
        raise UserError(f"{setting} writes to {path}, which {cause}. Choose another path.")

    for directory in directories:
        validate_directory(directory)
    named_files: dict[Path, OutputFile] = {}
    existing_path = None
    for file in files:
        real_path = validate_directory(file.path.parent) / file.path.name
        validate_unprotected(file.path, real_path)
        if os.path.lexists(real_path):
            if real_path.is_symlink():
                validate_directory(_resolve_path(real_path).parent)
            if real_path.is_dir():
                refuse(file.path, "is a directory")
            existing_path = existing_path or (None if file.may_replace else file.path)
        if file.source and (other := named_files.setdefault(real_path, file)) is not file:
            raise _create_collision_error(other, file)
    _validate_distinct_names(named_files)
    if existing_path:
        raise UserError(
            f"{existing_path} already exists. Choose another path than {setting}, or add "
            "overwrite=true to replace the files there."
        )


def validate_disk_space(path: Path, byte_count: int, cause: str) -> None:
    """`cause` names the settings that determine `byte_count`."""
    free_bytes = shutil.disk_usage(_find_existing_directory(_resolve_path(path))).free
    if byte_count > free_bytes:
        raise UserError(
            f"The output for {cause} needs about {byte_count / 1e9:,.1f} GB, and the disk of "
            f"{path} has {free_bytes / 1e9:,.1f} GB free. Request less, or write to another disk."
        )


def list_training_paths(dataset_name: str, data_dir: Path) -> dict[Path, str]:
    """Return the training data of a run, as `protected_paths`."""
    names = ("",) if dataset_name == "custom" else DATASET_PATHS.get(dataset_name, ())
    return {data_dir / name: "the training data" for name in names}


def read_training_paths(run_directory: RunDirectory) -> dict[Path, str]:
    """The same for a stored run. Only two keys of its record need to be readable."""
    with suppress(OSError, ValueError, KeyError, TypeError):
        record = json.loads(run_directory.record.read_bytes())
        return list_training_paths(record["design"]["dataset"]["name"], Path(record["data_dir"]))
    return {}


class _ProtectedFiles:
    """The identities of the protected paths, and of all that they contain or link to."""

    def __init__(self, paths: Mapping[Path, str]) -> None:
        self.descriptions: dict[FileId, str] = {}
        self.directories: dict[Path, str] = {}
        self.has_regular_files = False
        pending = [(path, f"{role}, {path}") for path, role in paths.items()][::-1]
        self.real_paths = {_resolve_path(path): description for path, description in pending}
        while pending:
            path, description = pending.pop()
            if self._add(path, description) and path.is_dir():
                self.directories[path] = description
                entries = _list_entries(path)
                pending += [(Path(e), description) for e in entries if e.is_symlink() or e.is_dir()]

    def describe(self, path: Path) -> str | None:
        try:
            status = path.stat()
        except OSError:
            return self.real_paths.get(path)  # a protected path need not exist yet
        # Other regular files are recognised by their directory, which saves a stat call for each.
        if status.st_nlink > 1 and not self.has_regular_files and path.is_file():
            self.has_regular_files = True
            for directory, description in self.directories.items():
                for entry in _list_entries(directory):
                    self._add(Path(entry), description)
        return self.descriptions.get((status.st_dev, status.st_ino))

    def _add(self, path: Path, description: str) -> bool:
        """Return True if `path` exists and was not known."""
        try:
            status = path.stat()
        except OSError:
            return False
        file_id = status.st_dev, status.st_ino
        is_new = file_id not in self.descriptions
        self.descriptions.setdefault(file_id, description)
        return is_new


def _list_entries(directory: Path) -> Iterator[os.DirEntry[str]]:
    with suppress(OSError), os.scandir(directory) as entries:
        yield from entries


def _is_run_directory(path: Path) -> bool:
    """Recognise a finished run, one that is training, and a published one."""
    run = RunDirectory(path)
    has_config = os.path.lexists(path / "config.yaml")
    if os.path.lexists(run.record):
        return has_config or os.path.lexists(run.weights)
    markers = (path / ".lock", path.parent.parent / ".published")
    return path.parent.name == "runs" and any(map(os.path.lexists, markers))


def _validate_distinct_names(files: Mapping[Path, OutputFile]) -> None:
    """Refuse names that the file system takes for one, and a file in place of a directory."""
    by_directory = {path.parent: file for path, file in files.items()}
    for directory, file in by_directory.items():
        for ancestor in (directory, *directory.parents):
            if ancestor in files:
                raise _create_collision_error(files[ancestor], file)
    by_folded_name: dict[str, OutputFile] = {}
    ignores_case = cache(_ignores_case)
    for path, file in files.items():
        folded_name = unicodedata.normalize("NFC", str(path)).casefold()
        other = by_folded_name.setdefault(folded_name, file)
        if other is not file and ignores_case(_find_existing_directory(path)):
            raise _create_collision_error(other, file)


def _ignores_case(directory: Path) -> bool:
    with tempfile.NamedTemporaryFile(prefix=".autovae-case", dir=directory) as probe:
        return (directory / Path(probe.name).name.upper()).exists()


def _create_collision_error(first: OutputFile, second: OutputFile) -> UserError:
    return UserError(
        f"The results for {first.source} and {second.source} would both need the path "
        f"{first.path}. Rename one of these inputs."
    )


def _find_existing_directory(path: Path) -> Path:
    return next(ancestor for ancestor in (path, *path.parents) if ancestor.is_dir())


def _resolve_path(path: Path) -> Path:
    return Path(os.path.realpath(path))  # `Path.resolve` raises for a link loop before Python 3.13
