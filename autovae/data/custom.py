"""`dataset=custom`: splitting a user's examples, and fitting a schema on the training split."""

import math
import zlib
from collections.abc import Iterator

import numpy as np
import torch
from torch import Tensor

from autovae.config.design import DatasetSettings
from autovae.data.arrays import LazyArray
from autovae.data.dataset import Dataset
from autovae.data.duplicates import create_permutation, find_copy_groups, hold_out
from autovae.data.examples import Examples, Shape
from autovae.data.limits import validate_data_size
from autovae.data.modality import infer_channels_last, is_table, validate_image_scales
from autovae.data.raw_splits import RawSplits
from autovae.data.resizing import choose_common_size
from autovae.data.schema import BYTE, ImageSchema, Schema, TableSchema
from autovae.data.value_ranges import (
    Extremes,
    adapt_schema,
    fit_value_range,
    validate_extremes,
    warn_clipped,
)
from autovae.runtime.errors import UserError
from autovae.runtime.files import compute_fingerprint

MIN_EXAMPLES = 20
TEST_FRACTION, MAX_TEST_EXAMPLES = 0.1, 10_000
MIN_SAMPLE_IMAGES, SAMPLE_VALUES = 32, 1 << 18  # inspected for scales and for scattered outliers


def create_dataset(
    raw: RawSplits,
    settings: DatasetSettings,
    standardize: bool,
    test_fraction: float = TEST_FRACTION,
    format_1: bool = False,
) -> Dataset:
    """`standardize` says whether the likelihood takes any real number, and not only [0, 1].

    `test_fraction` applies if `raw` has no test split. `format_1` reproduces the data of a run
    stored in that format, which separated copies and refused fewer arrays.
    """
    arrays = [*raw.train, *raw.test]
    if len(layouts := {array.shape[1:] for array in arrays}) > 1:
        raise UserError(f"The splits of {raw.name} differ in shape: {sorted(layouts)}.")
    if (count := sum(map(len, raw.train))) < MIN_EXAMPLES:
        raise UserError(f"{raw.name} has {count} examples; training needs {MIN_EXAMPLES} or more.")
    schema = _create_unfitted_schema(raw, layouts.pop(), settings)
    bytes_per_value = 1 if schema.is_image and raw.train[0].is_uint8 else 4
    validate_data_size(sum(map(len, arrays)) * math.prod(schema.shape) * bytes_per_value, raw.name)
    for array in arrays:
        array.validate_finite()

    test_count = 0 if raw.test else min(MAX_TEST_EXAMPLES, round(test_fraction * count))
    groups = None if format_1 else find_copy_groups(raw.train)
    train_indices, test_indices = hold_out(_order_examples(raw.train, schema), test_count, groups)
    train_mask = torch.ones(count, dtype=torch.bool).index_fill(0, test_indices, False)
    if isinstance(schema, ImageSchema):
        schema = _fit_range(schema, raw, train_mask, settings, validate=not format_1)
        schema = _drop_redundant_channels(schema, raw.train)
    else:
        schema = _fit_table(schema, raw, train_mask, standardize)

    examples = _transform_arrays(raw.train, schema)
    train, test = examples[train_indices], examples[test_indices]
    if raw.test:  # a test array may have another number type than the training array
        chunks = [
            _transform_arrays([array], schema if raw.from_files else adapt_schema(schema, array))
            for array in raw.test
        ]
        test = Examples.concatenate(chunks)[_order_examples(raw.test, schema)]
    if isinstance(schema, ImageSchema) and raw.from_files:
        schema = _create_file_schema(schema, raw)
    groups = None if groups is None else groups[train_indices]  # they decide the validation split
    tensors = train.values, train.observed_mask, test.values, test.observed_mask, groups
    contents = (tensor.numpy().data for tensor in tensors if tensor is not None)
    fingerprint = compute_fingerprint(str(schema.shape), schema.dump_scaling(), *contents)
    return Dataset(train, test, schema, fingerprint, groups)


def _create_unfitted_schema(raw: RawSplits, layout: Shape, settings: DatasetSettings) -> Schema:
    if is_table(layout, settings, raw.name):
        if settings.size or settings.value_range:
            key = "size" if settings.size else "value_range"
            raise UserError(f"dataset.{key} applies to images, and {raw.name} holds a table.")
        return TableSchema(shape=(math.prod(layout),), layout=layout)
    if raw.from_files:  # they were resized as they were read
        return ImageSchema(shape=layout, layout=layout)
    channels_last = infer_channels_last(layout, settings, raw.name)
    schema = ImageSchema(shape=(), layout=layout, channels_last=channels_last)
    stored_shape = schema.stored_shape
    shape = (stored_shape[0], *choose_common_size([stored_shape[1:]], settings.size))
    return schema.model_copy(update={"shape": shape})


def _create_file_schema(schema: ImageSchema, raw: RawSplits) -> ImageSchema:
    """Return the schema of the image files that `raw` was decoded from, with white at 1."""
    is_uint8, (low, high) = raw.train[0].is_uint8, schema.value_range
    white = BYTE[1] if is_uint8 else 1
    dtype = "float32" if raw.unit == 1 and not is_uint8 else None
    file_schema = ImageSchema(shape=schema.shape, layout=schema.shape, from_files=True, dtype=dtype)
    return file_schema.with_range((low / white, high / white))


def _order_examples(arrays: list[LazyArray], schema: Schema) -> Tensor:
    """Return a seeded order. That of images depends on neither their names nor their dtype."""
    if not isinstance(schema, ImageSchema):
        return create_permutation(sum(map(len, arrays)))
    keys: list[int] = []
    for chunk in _iterate_chunks(arrays):
        pixels = schema.to_channels_first(chunk)[:, 0].flatten(1)
        is_increasing = (pixels[:, 1:] > pixels[:, :-1]).numpy()  # invariant under rescaling
        keys += map(zlib.crc32, np.packbits(is_increasing, axis=1))
    return torch.tensor(keys).argsort(stable=True)[create_permutation(len(keys))]


def _iterate_chunks(arrays: list[LazyArray]) -> Iterator[Tensor]:
    return (chunk for array in arrays for chunk in array.iterate_chunks())


def _iterate_training_chunks(raw: RawSplits, train_mask: Tensor) -> Iterator[Tensor]:
    start = 0
    for chunk in _iterate_chunks(raw.train):
        chunk_mask, start = train_mask[start : start + len(chunk)], start + len(chunk)
        if chunk_mask.any():
            yield chunk[chunk_mask]


def _fit_range(
    schema: ImageSchema,
    raw: RawSplits,
    train_mask: Tensor,
    settings: DatasetSettings,
    validate: bool,
) -> ImageSchema:
    """Return `schema` with the value range of the training images."""
    extremes = Extremes.measure(_iterate_training_chunks(raw, train_mask))
    minimum, maximum = extremes.value_range
    if not minimum < maximum:
        raise UserError(f"The training images in {raw.name} are all blank, or all missing.")
    dtype = raw.train[0].dtype
    has_unit_images = "float" in dtype and extremes.has_unit_images
    schema = schema.model_copy(update={"dtype": dtype, "has_unit_images": has_unit_images})
    if value_range := settings.value_range:
        low, high = (bound / raw.unit for bound in value_range)
        if not (low < high and low < maximum and minimum < high):
            raise UserError(
                f"dataset.value_range={list(value_range)} must be [low,high], and overlap the "
                f"values in {raw.name}."
            )
        return schema.with_range((low, high))
    if validate:
        sample = next(_iterate_training_chunks(raw, train_mask))
        sample = sample[: max(MIN_SAMPLE_IMAGES, SAMPLE_VALUES // sample[0].numel())]
        if not (raw.from_files or settings.modality or dtype in ("uint8", "bool")):
            validate_image_scales(sample, raw.name)
        indices = train_mask.nonzero()[:, 0]
        validate_extremes(extremes, sample, lambda i: raw.describe_image(int(indices[i])), raw.unit)
    return schema.with_range(fit_value_range((minimum, maximum)))


def _drop_redundant_channels(schema: ImageSchema, arrays: list[LazyArray]) -> ImageSchema:
    """Return `schema` without an opaque alpha channel, and with one channel if all are equal."""
    (channels, *size), white = schema.shape, schema.value_range[1]
    is_opaque, is_gray = channels == 4, channels in (3, 4)
    for chunk in _iterate_chunks(arrays):
        if not (is_opaque or is_gray):
            break
        images = schema.to_channels_first(chunk).float().nan_to_num(white)
        is_opaque = is_opaque and bool((images[:, 3] == white).all())
        is_gray = is_gray and bool((images[:, 1:3] == images[:, :1]).all())
    channels = 3 if is_opaque else channels
    return schema.model_copy(
        update={"shape": (1 if is_gray and channels == 3 else channels, *size)}
    )


def _fit_table(schema: Schema, raw: RawSplits, train_mask: Tensor, standardize: bool) -> Schema:
    """Scale each feature to standard scores, or else to [0, 1]. Keep a table of 0 and 1 as is."""
    counts, sums, squares = torch.zeros(3, *schema.shape, dtype=torch.float64)
    low, high, is_binary = counts + math.inf, counts - math.inf, True
    for chunk in _iterate_training_chunks(raw, train_mask):
        rows = chunk.flatten(1).double()
        counts, sums = counts + rows.isfinite().sum(0), sums + rows.nansum(0)
        low = low.minimum(rows.nan_to_num(math.inf).amin(0))
        high = high.maximum(rows.nan_to_num(-math.inf).amax(0))
        is_binary = is_binary and bool(((rows == 0) | (rows == 1) | rows.isnan()).all())
    if not counts.all():
        column = int(counts.argmin())
        raise UserError(f"Column {column} of {raw.name} has no observed training value. Remove it.")
    if is_binary:
        return schema
    offset, scale = low, high - low
    if standardize:
        offset = (sums / counts).clamp(low, high)
        for chunk in _iterate_training_chunks(raw, train_mask):
            squares = squares + (chunk.flatten(1) - offset).square().nansum(0)
        scale = (squares / counts).sqrt()
    scaling = {"offset": tuple(offset.tolist()), "scale": tuple(scale.tolist())}
    return schema.model_copy(update={**scaling, "is_bounded": not standardize})


def _transform_arrays(arrays: list[LazyArray], schema: Schema) -> Examples:
    chunks = []
    for values in _iterate_chunks(arrays):
        warn_clipped(schema.measure_excess(values))
        chunks.append(schema.transform(values, independently=False))
    return Examples.concatenate(chunks)
