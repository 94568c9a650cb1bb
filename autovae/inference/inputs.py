"""The examples that a trained model is given, in chunks."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import batched
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import Tensor

from autovae.data.array_files import is_array_file, open_array
from autovae.data.arrays import LazyArray, choose_chunk_size
from autovae.data.examples import Examples
from autovae.data.image_decoding import read_image
from autovae.data.image_files import find_images, map_files
from autovae.data.pixels import DecodedImage
from autovae.data.schema import ImageSchema, Schema
from autovae.data.value_ranges import adapt_schema, select_file_range, warn_clipped
from autovae.model.vae import VAE
from autovae.runtime.errors import UserError

Names = Sequence[str | int]  # of files, or the indices of rows


@dataclass(frozen=True)
class InputChunk:
    """Consecutive examples of an input, with the schema of their results."""

    names: Names
    examples: Examples
    schema: Schema
    values: Tensor | None = None  # as stored, if results have their shape and units
    excess: Tensor | None = None  # see `Schema.measure_excess`

    @property
    def clipped_examples(self) -> Examples:
        """`examples`, for an operation that ignores `excess`."""
        if self.excess is not None:
            warn_clipped(self.excess)
        return self.examples

    def restore_imputed(self, rows: Tensor) -> Tensor:
        if self.values is None:
            return self.schema.inverse_transform(rows)
        return self.schema.fill_missing(self.values, rows)

    def restore_uncertainty(self, rows: Tensor) -> Tensor:
        deviations = self.schema.inverse_transform(rows, is_deviation=True)
        return deviations if self.values is None else deviations * self.values.isnan()


class ArrayInput:
    """With `converts_bytes`, results for uint8 images are in the units of the training data."""

    def __init__(self, array: LazyArray, vae: VAE, converts_bytes: bool = False) -> None:
        array.validate_finite()
        self.array, self.vae, self.names = array, vae, range(len(array))
        self.schema = adapt_schema(vae.schema, array)
        self.converts_units = converts_bytes and array.is_uint8 and vae.schema.is_image

    def iterate_chunks(self) -> Iterator[InputChunk]:
        start, schema = 0, self.schema
        for values in self.array.iterate_chunks():
            values, names = values.to(self.vae.device), range(start, start + len(values))
            examples, excess = schema.transform(values), schema.measure_excess(values)
            start = names.stop
            if self.converts_units:
                result_schema = self.vae.schema.with_layout(schema.layout)
                yield InputChunk(names, examples, result_schema, excess=excess)
            else:
                yield InputChunk(names, examples, schema, values, excess)


class ImageInput:
    """Image files of any size. With `mask_transparent`, transparent pixels are missing."""

    def __init__(self, path: Path, vae: VAE, mask_transparent: bool) -> None:
        if not (isinstance(vae.schema, ImageSchema) and vae.schema.supports_image_files):
            raise UserError(f"This model takes arrays, and {path} is not a .npy or .npz file.")
        self.schema, self.device, self.mask_transparent = vae.schema, vae.device, mask_transparent
        self.directory = path if path.is_dir() else path.parent
        self.paths = find_images(path) if path.is_dir() else [path]
        self.names = [path.relative_to(self.directory).as_posix() for path in self.paths]

    def iterate_chunks(self) -> Iterator[InputChunk]:
        results = map_files(self._read_examples, self.paths, "Reading images")
        rows = ((name, *result) for name, result in zip(self.names, results, strict=True))
        for chunk in batched(rows, choose_chunk_size(self.schema.shape)):
            names, examples, excesses = zip(*chunk, strict=True)
            excess = torch.cat(excesses).to(self.device)
            joined = Examples.concatenate(examples).to(self.device)
            yield InputChunk(names, joined, self.schema, excess=excess)

    def read_full_size(
        self, name: str | int, examples: Examples
    ) -> tuple[InputChunk, np.dtype[Any]]:
        """Return the chunk of one file at its own size, and the dtype of its samples."""
        path = self.directory / str(name)
        image = read_image(path, mask_transparent=self.mask_transparent)
        schema, values = self._create_file_schema(image, path), image.pixels[None].to(self.device)
        return InputChunk([name], examples, schema, values), image.dtype

    def _read_examples(self, path: Path) -> tuple[Examples, Tensor]:
        shape = self.schema.shape
        image = read_image(path, max(shape[1:]), self.mask_transparent)
        schema, values = self._create_file_schema(image, path), image.pixels[None]
        # Per pixel of the model, so that it does not grow with the file's resolution.
        excess = schema.measure_excess(values) * (math.prod(shape) / values.numel())
        return schema.transform(values), excess

    def _create_file_schema(self, image: DecodedImage, path: Path) -> ImageSchema:
        schema = ImageSchema(shape=self.schema.shape, layout=tuple(image.pixels.shape))
        return schema.with_range(select_file_range(self.schema, image, path))


def open_input(
    path: Path, key: str | None, vae: VAE, mask_transparent: bool
) -> ArrayInput | ImageInput:
    if is_array_file(path):
        return ArrayInput(open_array(path, key), vae)
    return ImageInput(path, vae, mask_transparent)
