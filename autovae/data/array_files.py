"""`.npy` and `.npz` files. Nothing is ever unpickled, and a `.npy` is read in chunks."""

import math
import re
import zipfile
import zlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import cache, partial
from pathlib import Path
from tokenize import TokenError
from typing import IO, Any

import numpy as np
from numpy.lib import format as npy

from autovae.data.arrays import REAL_KINDS, Array, LazyArray
from autovae.data.examples import Shape
from autovae.data.limits import validate_data_size
from autovae.runtime.errors import DamagedFileError, UserError

ARRAY_EXTENSIONS = (".npy", ".npz")
_LABEL_NAME = re.compile(r"(^|_)(y|labels?|targets?)(_|$)", re.IGNORECASE)

Header = tuple[Shape, np.dtype[Any]]


def is_array_file(path: Path) -> bool:
    return path.is_file() and path.suffix.lower() in ARRAY_EXTENSIONS


def open_array(path: Path, key: str | None) -> LazyArray:
    """Return the array that a subcommand's `input` and `key` select."""
    return choose_array(open_arrays(path), key, path, "key")


def open_arrays(path: Path) -> dict[str, LazyArray]:
    """Return, by name, every array that can hold examples. Only the headers are read."""
    if not path.is_file():
        raise UserError(f"There is no file {path}.")
    headers: dict[str, tuple[Header, Callable[[], Array]]]
    with _translate_errors(path), path.open("rb") as file:
        if file.read(2) != b"PK":
            # One memory map for each chunk: a single map would keep all its pages resident.
            headers = {"": (_read_header(file), partial(_map_array, path))}
        else:
            with zipfile.ZipFile(file) as archive:
                headers = {
                    name[:-4]: (
                        _read_header(archive.open(name)),
                        cache(partial(_extract_array, path, name)),
                    )
                    for name in archive.namelist()
                    if name.endswith(".npy")
                }
    arrays = {}
    for name, ((shape, dtype), load) in headers.items():
        fields = [dtype[field] for field in dtype.names or ()]
        shape = (*shape, len(fields)) if fields else shape
        is_real = all(field.kind in REAL_KINDS for field in fields or [dtype])
        if is_real and 2 <= len(shape) <= 4 and all(shape):
            if name:
                validate_data_size(math.prod(shape) * dtype.itemsize, path)
            arrays[name] = LazyArray(shape, dtype.name, load)
    if not arrays:
        contents = ", ".join(f"{dtype} of shape {shape}" for (shape, dtype), _ in headers.values())
        raise UserError(
            f"{path} holds {contents or 'no array'}. Save real numbers, with NaN for missing ones, "
            "in shape (n, features) or as a stack of images. Objects are never unpickled."
        )
    return {name: array for name, array in arrays.items() if not _LABEL_NAME.search(name)} or arrays


def choose_array(
    arrays: dict[str, LazyArray], key: str | None, path: Path, setting: str
) -> LazyArray:
    if key in arrays:
        return arrays[key]
    if key is None and len(arrays) == 1:
        return next(iter(arrays.values()))
    names = ", ".join(arrays) or "one array, without a name"
    raise UserError(f"{path} holds {names}. Choose the examples with {setting}=<name>.")


def _read_header(file: IO[bytes]) -> Header:
    file.seek(0)
    read = npy.read_array_header_1_0 if npy.read_magic(file)[0] == 1 else npy.read_array_header_2_0
    shape, _, dtype = read(file)
    return shape, dtype


def _map_array(path: Path) -> Array:
    with _translate_errors(path):
        array: Array = np.load(path, mmap_mode="r", allow_pickle=False)
    return array


def _extract_array(path: Path, name: str) -> Array:
    with _translate_errors(path), np.load(path, allow_pickle=False) as archive:
        array: Array = archive[name]
    return array


@contextmanager
def _translate_errors(path: Path) -> Iterator[None]:
    try:
        yield
    except (ValueError, EOFError, TokenError, zipfile.BadZipFile, zlib.error) as error:
        raise DamagedFileError(f"{path} is damaged, or is not a NumPy file: {error}") from error
