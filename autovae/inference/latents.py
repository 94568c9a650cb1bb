"""The latent vectors that a trained model decodes, from an array or from a CSV file."""

import csv
import math
import re
from collections.abc import Iterator
from pathlib import Path

import numpy as np
from torch import Tensor

from autovae.data.array_files import is_array_file, open_array
from autovae.data.arrays import LazyArray, choose_chunk_size
from autovae.inference.inputs import Names
from autovae.model.vae import VAE
from autovae.runtime.csv_format import unescape_cell
from autovae.runtime.errors import UserError

_LATENT_COLUMN = re.compile(r"z[0-9]+")
_DELIMITERS = ",;\t"


class LatentInput:
    """A batch of finite latent vectors, each with the name of its result."""

    def __init__(self, array: LazyArray, vae: VAE, names: Names | None = None) -> None:
        if array.shape[1:] != (latent_dim := vae.latent.out_features,):
            raise UserError(
                f"This model decodes latents of shape (n, {latent_dim}), not {array.shape}. "
                "Give the result of its encode."
            )
        if not all(chunk.float().isfinite().all() for chunk in array.iterate_chunks()):
            raise UserError("The latents hold NaN or infinite values. Give finite float32 numbers.")
        self.array, self.vae, self.names = array, vae, names or range(len(array))

    def iterate_chunks(self) -> Iterator[tuple[Names, Tensor]]:
        # The chunks of `reconstruct`, so that both round alike.
        size = choose_chunk_size(self.vae.schema.layout)
        for index, latents in enumerate(self.array.iterate_chunks(size)):
            names = self.names[index * size : (index + 1) * size]
            yield names, latents.float().to(self.vae.device)


def open_latents(path: Path, key: str | None, vae: VAE) -> LatentInput:
    if is_array_file(path):
        return LatentInput(open_array(path, key), vae)
    if path.suffix.lower() != ".csv" or not path.is_file():
        raise UserError(f"input={path} must be a .csv, .npy or .npz file, as encode writes them.")
    try:
        latents, names = _read_csv(path, vae.latent.out_features)
    except (UnicodeDecodeError, csv.Error) as error:
        raise UserError(f"Cannot read {path}: {error}. Save it as CSV in UTF-8.") from error
    return LatentInput(LazyArray.from_values(np.array(latents)), vae, names)


def _read_csv(path: Path, latent_dim: int) -> tuple[list[list[float]], Names]:
    """Return the columns z0, z1, ... and the names in a column `file` or `row`, if there is one."""
    columns = [f"z{index}" for index in range(latent_dim)]
    latents, names = [], list[str | int]()
    with path.open(encoding="utf-8-sig", newline="") as file:
        header, delimiter, header_line_number = _find_header(file)
        if sorted(filter(_LATENT_COLUMN.fullmatch, header)) != sorted(columns):
            raise UserError(
                f"{path} needs a header with the latent columns z0 to {columns[-1]} of this model, "
                "once each. Give the result of its encode."
            )
        reader = csv.reader(file, delimiter=delimiter)
        for cells in (cells for cells in reader if "".join(cells).strip()):
            location = f"Line {header_line_number + reader.line_num} of {path}"
            if "".join(cells[len(header) :]).strip():
                raise UserError(f"{location} has more cells than the header. Correct that line.")
            row = dict(zip(header, cells, strict=False))
            latents.append([_parse_number(row, column, delimiter, location) for column in columns])
            if "file" in header or "row" in header:
                names.append(_parse_name(row, location))
    if not latents:
        raise UserError(f"{path} has no rows below its header. Give at least one latent vector.")
    return latents, names


def _find_header(lines: Iterator[str]) -> tuple[list[str], str, int]:
    """Consume `lines` up to the one with z0. Return its cells, its delimiter and its number."""
    for line_number, line in enumerate(lines, 1):
        for delimiter in _DELIMITERS:
            cells = [cell.strip().lower() for cell in next(csv.reader([line], delimiter=delimiter))]
            if "z0" in cells:
                return cells, delimiter, line_number
    return [], ",", 0


def _parse_number(row: dict[str, str], column: str, delimiter: str, location: str) -> float:
    text = row.get(column, "")
    try:
        # Spreadsheets separate cells by semicolons where the comma is the decimal mark.
        number = float(text.replace(",", ".") if delimiter == ";" else text)
    except ValueError:
        number = math.nan
    if not math.isfinite(number):
        raise UserError(f"{location} has {text!r} in column {column}. Give a number such as -0.5.")
    return number


def _parse_name(row: dict[str, str], location: str) -> str | int:
    if name := unescape_cell(row.get("file", "")):
        return name
    if not (index := row.get("row", "").strip().removesuffix(".0")).isdecimal():
        raise UserError(f"{location} needs a name in column file, or an index in column row.")
    return int(index)
