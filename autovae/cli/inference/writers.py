"""Writing results chunk by chunk, in the format that the output's extension selects."""

import csv
import math
import os
import zipfile
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, ExitStack, contextmanager
from pathlib import Path
from typing import IO, Any, Literal, NamedTuple

import numpy as np
import torch
from numpy.lib import format as npy
from torch import Tensor

from autovae.data.array_files import ARRAY_EXTENSIONS
from autovae.data.image_encoding import write_image
from autovae.data.image_files import IMAGE_EXTENSIONS
from autovae.data.pixels import UINT8, DecodedImage
from autovae.runtime.csv_format import escape_cell
from autovae.runtime.errors import UserError
from autovae.runtime.files import replace_atomically

MAX_GRID_IMAGES = 1024
LOSSLESS_EXTENSIONS = (".png", ".tif", ".tiff", ".webp", ".bmp")


class Results(NamedTuple):
    names: Sequence[str | int]
    values: Tensor  # for arrays and CSV files
    images: Tensor | None = None  # for image files: (count, channels, height, width)
    dtype: np.dtype[Any] = UINT8  # of the image files' samples


Write = Callable[[Results], None]
OutputKind = Literal["array", "csv", "grid", "directory"]


def get_output_kind(path: Path, count: int, are_images: bool) -> OutputKind:
    """`are_images` says whether the `count` results can be written as image files."""
    extension = path.suffix.lower()
    if extension in ARRAY_EXTENSIONS:
        return "array"
    if extension == ".csv":
        return "csv"
    if not are_images:
        raise UserError(f"These results are not images. End output={path} in .npy, .npz or .csv.")
    if extension and extension not in IMAGE_EXTENSIONS and not path.is_dir():
        raise UserError(f"End output={path} in .png, .npy, .npz or .csv, or name a directory.")
    if extension in IMAGE_EXTENSIONS and count > MAX_GRID_IMAGES:
        raise UserError(
            f"A grid holds up to {MAX_GRID_IMAGES} images. Name a directory or a .npy file."
        )
    return "grid" if extension in IMAGE_EXTENSIONS else "directory"


def get_file_name(name: str | int, count: int) -> str:
    """Return the name in an output directory for an input file's name, or for a row's index."""
    if isinstance(name, int):
        return f"{name:0{len(str(count - 1))}}.png"
    return name if Path(name).suffix.lower() in IMAGE_EXTENSIONS else f"{name}.png"


def get_lossless_name(name: str) -> str:
    """Saving as JPEG or GIF again would change the observed pixels."""
    return name if name.lower().endswith(LOSSLESS_EXTENSIONS) else f"{name}.png"


def open_writer(
    path: Path, kind: OutputKind, count: int, column: str
) -> AbstractContextManager[Write]:
    """`column` names the values in a CSV or `.npz` file."""
    match kind:
        case "array":
            return _open_array_writer(path, count, column)
        case "csv":
            return _open_csv_writer(path, column)
        case "grid":
            return _open_grid_writer(path, count)
        case "directory":
            return _open_directory_writer(path, count)


@contextmanager
def _open_array_writer(path: Path, count: int, name: str) -> Iterator[Write]:
    with replace_atomically(path) as temporary_path, ExitStack() as stack:
        file: IO[bytes] = stack.enter_context(temporary_path.open("wb"))
        if path.suffix.lower() == ".npz":
            archive = stack.enter_context(zipfile.ZipFile(file, "w"))
            file = stack.enter_context(archive.open(f"{name}.npy", "w", force_zip64=True))
        headers: list[dict[str, object]] = []

        def write(results: Results) -> None:
            array = results.values.cpu().contiguous().numpy()
            header = npy.header_data_from_array_1_0(array) | {"shape": (count, *array.shape[1:])}
            if not headers:
                headers.append(header)
                npy.write_array_header_1_0(file, header)
            elif header != headers[0]:
                raise UserError(f"The images differ in size or mode, so {path} cannot hold them.")
            file.write(array.tobytes())

        yield write


@contextmanager
def _open_csv_writer(path: Path, column: str) -> Iterator[Write]:
    with (
        replace_atomically(path) as temporary_path,
        temporary_path.open("w", encoding="utf-8", newline="") as file,
    ):
        csv_writer = csv.writer(file, lineterminator="\n")

        def write(results: Results) -> None:
            names, values = list(map(_escape_undecodable, results.names)), results.values
            rows = values.reshape(len(values), -1).cpu()
            if not file.tell():
                columns = [f"{column}{index}" for index in range(rows.shape[1])]
                label = "file" if isinstance(names[0], str) else "row"
                csv_writer.writerow([label, *(columns if values.dim() > 1 else [column])])
            # The fewest digits that give the same number back.
            cells = rows.tolist() if rows.dtype == torch.float64 else rows.numpy().astype(str)
            csv_writer.writerows(
                [escape_cell(name), *row] for name, row in zip(names, cells, strict=True)
            )

        yield write


@contextmanager
def _open_grid_writer(path: Path, count: int) -> Iterator[Write]:
    images: list[DecodedImage] = []
    yield lambda results: images.extend(_list_images(results))
    if len({(image.pixels.shape, image.dtype) for image in images}) > 1:
        raise UserError(f"The images differ in size or mode, so {path} cannot hold them.")
    pixels, dtype = images[0]
    if count > 1:
        from torchvision.utils import make_grid  # which takes a second to import

        tiles = torch.stack([image.pixels.double() for image in images])
        grid = make_grid(tiles, math.ceil(math.sqrt(count)), pad_value=images[0].white / 2)
        pixels = grid[: len(pixels)]
    write_image(DecodedImage(pixels, dtype), path)


@contextmanager
def _open_directory_writer(directory: Path, count: int) -> Iterator[Write]:
    def write(results: Results) -> None:
        for name, image in zip(results.names, _list_images(results), strict=True):
            write_image(image, directory / get_file_name(name, count))

    yield write


def _escape_undecodable(name: str | int) -> str | int:
    """Write the bytes of a file name that are not UTF-8 as escapes, such as `caf\\xe9.png`."""
    if isinstance(name, int):
        return name
    return os.fsencode(name).decode(errors="backslashreplace")


def _list_images(results: Results) -> list[DecodedImage]:
    assert results.images is not None
    return [DecodedImage(pixels, results.dtype) for pixels in results.images]
