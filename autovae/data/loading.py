"""From a data set's settings to its tensors."""

import os
from contextlib import suppress
from pathlib import Path

import numpy as np
import torch
from torch import Tensor

from autovae.config.design import DatasetSettings
from autovae.data.custom import create_dataset
from autovae.data.dataset import Dataset
from autovae.data.examples import Examples, Shape
from autovae.data.raw_splits import read_raw_splits
from autovae.data.resizing import choose_common_size, resize_images
from autovae.data.schema import create_identity_schema
from autovae.data.sources import SOURCES
from autovae.runtime.errors import UserError
from autovae.runtime.files import compute_fingerprint, get_cache_directory


def resolve_data_directory(data_dir: Path | None) -> Path:
    directory = data_dir or os.environ.get("AUTOVAE_DATA") or get_cache_directory() / "data"
    return Path(directory).expanduser().absolute()


def load_dataset(
    settings: DatasetSettings,
    directory: Path,
    standardize: bool = False,
    expected_fingerprint: str | None = None,
) -> Dataset:
    """Return the data set on the CPU, and download it first if necessary.

    A stored run's `expected_fingerprint` selects the split that the run was trained with.
    """
    if (name := settings.name) == "custom":
        if expected_fingerprint is None:
            return load_custom(settings, directory, standardize)
        with suppress(UserError):  # a run in format 1 may have data that are now refused
            dataset = load_custom(settings, directory, standardize)
            if dataset.fingerprint == expected_fingerprint:
                return dataset
            del dataset
        return load_custom(settings, directory, standardize, format_1=True)
    if settings.modality == "table" or settings.value_range:
        raise UserError("dataset.modality and dataset.value_range apply only to dataset=custom.")
    if name not in SOURCES:
        raise UserError(f"There is no dataset {name!r}. Choose from {', '.join(SOURCES)}.")
    train, test = map(torch.from_numpy, map(np.ascontiguousarray, SOURCES[name](directory)))
    if train.shape[1:] != test.shape[1:]:
        raise UserError(f"The training and test images of {name} in {directory} differ in size.")
    if settings.size:
        size = choose_common_size([], settings.size)
        train, test = _resize_bytes(train, size), _resize_bytes(test, size)
    shape = tuple(train.shape[1:])
    fingerprint = compute_fingerprint(str(shape), train.numpy().data, test.numpy().data)
    schema = create_identity_schema(shape)
    return Dataset(Examples(train.flatten(1)), Examples(test.flatten(1)), schema, fingerprint)


def load_custom(
    settings: DatasetSettings, path: Path, standardize: bool, format_1: bool = False
) -> Dataset:
    raw = read_raw_splits(path, settings, format_1)
    return create_dataset(raw, settings, standardize, format_1=format_1)


def _resize_bytes(images: Tensor, size: Shape) -> Tensor:
    # In floats: the byte kernels round differently from one processor to the next.
    chunks = [resize_images(chunk.float(), size).round().byte() for chunk in images.split(256)]
    return torch.cat(chunks).contiguous()
