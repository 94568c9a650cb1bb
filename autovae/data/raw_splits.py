"""A user's directory or array file, as unscaled training arrays and optional test arrays."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import torch
from torch import Tensor

from autovae.config.design import DatasetSettings
from autovae.data.array_files import ARRAY_EXTENSIONS, choose_array, open_arrays
from autovae.data.arrays import LazyArray
from autovae.data.directory_splits import (
    get_split_name,
    partition_files,
    partition_files_format_1,
    partition_items,
)
from autovae.data.examples import Shape, convert_to_bytes
from autovae.data.image_decoding import read_image, read_upright_size
from autovae.data.image_files import find_images, map_files
from autovae.data.limits import validate_data_size
from autovae.data.resizing import choose_common_size, conform_images, resize_images
from autovae.runtime.errors import UserError
from autovae.runtime.progress import log_message


@dataclass(frozen=True)
class RawSplits:
    name: str  # of the source, for messages
    train: list[LazyArray]
    test: list[LazyArray]
    train_paths: Sequence[Path] = ()  # of image files, in the order of `train`
    unit: int = 1  # the value in the files that a 1 in the arrays stands for

    @property
    def from_files(self) -> bool:
        return bool(self.train_paths)

    def describe_image(self, index: int) -> str:
        """Return the name of example `index` of `train`, for a message."""
        return str(self.train_paths[index]) if self.from_files else f"Image {index} of {self.name}"


def read_raw_splits(path: Path, settings: DatasetSettings, format_1: bool) -> RawSplits:
    if path.is_dir():
        if settings.modality == "table":
            raise UserError(f"dataset.modality=table needs an array, and {path} is a directory.")
        partition = partition_files_format_1 if format_1 else partition_files
        return _read_directory(path, *partition(path, find_images(path)), settings)
    if path.is_file() and path.suffix.lower() not in ARRAY_EXTENSIONS:
        raise UserError(
            f"{path} is neither a directory of images nor a .npy or .npz file. Save a table with "
            "numpy.save('table.npy', frame.to_numpy(float))."
        )
    arrays = open_arrays(path)
    named_arrays = [(name, array) for name, array in arrays.items() if get_split_name(name)]
    splits = [get_split_name(name) for name, _ in named_arrays]
    if settings.key or "train" not in splits or len(set(splits)) < len(splits):
        return RawSplits(str(path), [choose_array(arrays, settings.key, path, "dataset.key")], [])
    if unnamed := arrays.keys() - dict(named_arrays).keys():
        log_message(
            f"Leaving out the arrays in {path} that name no split: {', '.join(sorted(unnamed))}."
        )
    return RawSplits(str(path), *partition_items(named_arrays))


def _read_directory(
    directory: Path, train: list[Path], test: list[Path], settings: DatasetSettings
) -> RawSplits:
    sizes = list(map_files(read_upright_size, train, "Measuring images"))
    size = choose_common_size(sizes, settings.size)
    images, unit = _read_images([*train, *test], size, directory)
    train_arrays = [LazyArray.from_values(images[: len(train)])]
    test_arrays = [LazyArray.from_values(images[len(train) :])] if test else []
    return RawSplits(str(directory), train_arrays, test_arrays, train, unit)


def _read_images(paths: list[Path], size: Shape, directory: Path) -> tuple[Tensor, int]:
    """Return the images and `RawSplits.unit`.

    They are uint8 if all files are, and otherwise floats with white at 1. They are RGB if any is.
    """

    def read_resized(path: Path) -> tuple[Tensor, int]:
        image = read_image(path, max(size))
        pixels, white = image.pixels, image.white
        if pixels.dtype == torch.uint8 and pixels.shape[1:] == size:
            return pixels, white
        if pixels.dtype == torch.float64 and torch.equal(pixels.float().double(), pixels):
            pixels = pixels.float()
        normalized = pixels[None] / white
        if pixels.dtype != torch.uint8 and not _has_exact_byte_levels(normalized):
            return resize_images(normalized, size)[0], white
        normalized = conform_images(normalized, (len(pixels), *size))[0]
        is_in_range = ((normalized >= 0) & (normalized <= 1)).all()
        return convert_to_bytes(normalized) if is_in_range else normalized, white

    validate_data_size(len(paths) * math.prod(size), directory)
    images = torch.zeros(len(paths), 1, *size, dtype=torch.uint8)
    white_levels, out_of_range_path = set(), None
    for index, (pixels, white) in enumerate(map_files(read_resized, paths, "Reading images")):
        if len(pixels) > images.shape[1]:
            validate_data_size(3 * images.nbytes, directory)
            images = images.repeat(1, 3, 1, 1)
        if pixels.itemsize > images.itemsize:
            validate_data_size(pixels.itemsize * images.numel(), directory)
            images = (images if images.is_floating_point() else images / 255).to(pixels.dtype)
        is_scaled = pixels.is_floating_point() or not images.is_floating_point()
        images[index] = pixels if is_scaled else pixels / 255
        white_levels.add(white)
        if pixels.is_floating_point() and ((pixels - 0.5).abs() > 0.501).any():
            out_of_range_path = paths[index]
    if out_of_range_path and len(white_levels) > 1:
        raise UserError(f"{out_of_range_path} has values outside the other files' range.")
    return images, max(white_levels) // (1 if images.is_floating_point() else 255) or 1


def _has_exact_byte_levels(normalized: Tensor) -> bool:
    """The tolerance is relative, so that faint values of a deep file are not rounded to black."""
    levels = normalized * 255
    return not ((levels - levels.round()).abs() > 1e-5 * levels.abs()).any()
