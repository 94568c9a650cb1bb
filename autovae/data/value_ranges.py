"""Fitting the value range of training images, and interpreting later images by it."""

import math
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import cache, partial
from pathlib import Path
from typing import Self

import torch
from torch import Tensor

from autovae.data.arrays import LazyArray
from autovae.data.pixels import DecodedImage
from autovae.data.schema import BYTE, RANGE_TOLERANCE, UNIT, WORD, ImageSchema, Range, Schema
from autovae.runtime.errors import UserError
from autovae.runtime.progress import log_message

STANDARD_RANGES: tuple[Range, ...] = (UNIT, (-0.5, 0.5), (-1, 1), BYTE, (-128, 127), WORD)
MIN_FRACTION_OF_RANGE = 1 / 8  # so 12 bits saved as 16 get a range of their own
# Training values are outliers if few images or pixel positions hold them, and a gap that is wider
# than the range of all other values separates them from it.
OUTLIER_IMAGE_FRACTION, OUTLIER_FRACTION = 0.1, 0.02
# A later image is in other units if this fraction of its non-zero values is outside the range by
# more than a margin: the overshoot of resampling for a standard range, and more for a fitted one.
MAX_OUTSIDE_FRACTION, STANDARD_MARGIN, FITTED_MARGIN = 0.1, 0.1, 0.5
MIN_HIGH_FOR_UNIT_INPUT = 32  # in a narrower fitted range, [0, 1] is a plausible part of it


@dataclass(frozen=True)
class Extremes:
    """Minima and maxima of the observed values; inf and -inf where there is none."""

    image_minima: Tensor
    image_maxima: Tensor
    position_minima: Tensor  # of each pixel position, over all images
    position_maxima: Tensor

    @classmethod
    def measure(cls, chunks: Iterable[Tensor]) -> Self:
        image_minima, image_maxima = [], []
        position_minima, position_maxima = torch.tensor(math.inf), torch.tensor(-math.inf)
        for chunk in chunks:
            lows = highs = chunk.flatten(1)
            if lows.is_floating_point() and lows.sum().isnan():
                lows, highs = lows.nan_to_num(math.inf), highs.nan_to_num(-math.inf)
            image_minima.append(lows.amin(1).double())
            image_maxima.append(highs.amax(1).double())
            position_minima = lows.amin(0).double().minimum(position_minima)
            position_maxima = highs.amax(0).double().maximum(position_maxima)
        return cls(
            torch.cat(image_minima), torch.cat(image_maxima), position_minima, position_maxima
        )

    @property
    def value_range(self) -> Range:
        return self.image_minima.min().item(), self.image_maxima.max().item()

    @property
    def has_unit_images(self) -> bool:
        is_inside = _is_inside(UNIT, self.image_minima, self.image_maxima)
        return bool((is_inside & (self.image_maxima > 0)).any())


def fit_value_range(data_range: Range) -> Range:
    """Return the narrowest standard range of which `data_range` fills an eighth, or else itself."""
    low, high = data_range
    standard = next((r for r in STANDARD_RANGES if _contains_range(r, data_range)), data_range)
    is_filled = high - low >= MIN_FRACTION_OF_RANGE * (standard[1] - standard[0])
    return standard if is_filled else data_range


def validate_extremes(
    extremes: Extremes, sample: Tensor, describe_image: Callable[[int], str], unit: int
) -> None:
    """Refuse outliers that would determine the range, and so remove the other values' contrast.

    `sample` holds some of the images. The message multiplies values by `unit`, to state them as
    they are stored.
    """
    inlier_ranges = [
        _find_inlier_range(extremes.image_minima, extremes.image_maxima, OUTLIER_IMAGE_FRACTION),
        _find_inlier_range(extremes.position_minima, extremes.position_maxima, OUTLIER_FRACTION),
    ]
    # Rare values in many images may be the signal, unless the others fill a standard range.
    values = sample[sample.isfinite()].double()
    if len(values):
        inliers = _find_inlier_range(values, values, OUTLIER_FRACTION, 1 / MIN_FRACTION_OF_RANGE)
        if inliers and fit_value_range(inliers) in STANDARD_RANGES:
            inlier_ranges.append(inliers)
    for low, high in map(fit_value_range, filter(None, inlier_ranges)):
        if (low, high) == fit_value_range(extremes.value_range):
            continue
        is_high = extremes.value_range[1] - high > low - extremes.value_range[0]
        value, low, high = unit * extremes.value_range[is_high], unit * low, unit * high
        index = extremes.image_maxima.argmax() if is_high else extremes.image_minima.argmin()
        raise UserError(
            f"{describe_image(int(index))} has the value {value:g}, but nearly all values lie "
            f"between {low:g} and {high:g}, and would lose their contrast. Correct such values or "
            f"mark them with NaN, or set dataset.value_range=[{low:g},{high:g}] to clip to it."
        )


def _find_inlier_range(
    minima: Tensor, maxima: Tensor, fraction: float, gap_ratio: float = 2
) -> Range | None:
    """Return the range without the outliers in either `fraction` tail; None if there are none."""
    highs, lows = _sort_tail(maxima, fraction), -_sort_tail(-minima, fraction)
    low = -_find_last_inlier(-lows, -highs[0], gap_ratio)
    high = _find_last_inlier(highs, lows[0], gap_ratio)
    return (low, high) if low > lows[-1] or high < highs[-1] else None


def _sort_tail(maxima: Tensor, fraction: float) -> Tensor:
    """Return the greatest `fraction` of `maxima` and the one before them, in ascending order."""
    maxima = maxima[maxima.isfinite()]
    return maxima.topk(min(1 + math.ceil(fraction * len(maxima)), len(maxima))).values.flip(0)


def _find_last_inlier(tail: Tensor, origin: Tensor, gap_ratio: float) -> float:
    distances = tail - origin
    precedes_gap = (distances[:-1] > 0) & (distances[1:] > gap_ratio * distances[:-1])
    return float(tail[:-1][precedes_gap][0] if precedes_gap.any() else tail[-1])


def adapt_schema(schema: Schema, array: LazyArray) -> Schema:
    """Return the schema of `array`, which is an input to a model fitted with `schema`."""
    schema = schema.with_layout(array.shape[1:])
    if isinstance(schema, ImageSchema):
        return schema.with_range(_select_array_range(schema, array))
    return schema


def _select_array_range(schema: ImageSchema, images: LazyArray, name: str | None = None) -> Range:
    """Return the values that mean black and white in `images`, for a model fitted with `schema`.

    `name` stands for a single image in messages.
    """
    return _get_dtype_range(schema, images.dtype) or _select_candidate_range(
        schema, _list_candidate_ranges(schema, images.dtype), images, name
    )


def select_file_range(schema: ImageSchema, decoded: DecodedImage, path: Path) -> Range:
    """Return black and white for one image file, whose bit depth states its white level."""
    image = LazyArray.from_values(decoded.pixels[None], decoded.dtype.name)
    image.validate_finite(str(path))
    if schema.from_files and decoded.dtype.kind == "f":
        return _select_candidate_range(schema, [schema.value_range], image, str(path))
    if schema.from_files and not (image.is_uint8 or schema.has_float_dtype):
        return schema.value_range[0] * decoded.white, schema.value_range[1] * decoded.white
    if image.dtype == "uint16" != schema.dtype and schema.value_range[1] <= BYTE[1]:
        return WORD
    return _select_array_range(schema, image, str(path))


def _select_candidate_range(
    schema: ImageSchema, candidates: list[Range], images: LazyArray, name: str | None
) -> Range:
    """Each image selects the first candidate that holds it, so no result depends on the others.

    The input is refused if its images disagree, or if one is far outside every candidate.
    """
    margin = STANDARD_MARGIN if schema.value_range in STANDARD_RANGES else FITTED_MARGIN
    descriptions: dict[Range, str] = {}  # of the first image that selects each range
    start = 0
    for chunk in map(Tensor.cpu, images.iterate_chunks()):
        rows, extremes = chunk.flatten(1), Extremes.measure([chunk])
        minima, maxima = extremes.image_minima, extremes.image_maxima
        describe = partial(_describe_first_image, rows, start, name)
        is_undecided = (minima < 0) | (maxima > 0)  # a blank image is evidence for no range
        for candidate in candidates:
            if (mask := is_undecided & _is_inside(candidate, minima, maxima)).any():
                descriptions.setdefault(candidate, describe(mask))
                is_undecided &= ~mask
        if is_undecided.any():
            descriptions.setdefault(schema.value_range, describe(is_undecided))
            values = rows.double()
            is_outside = ~_is_inside(schema.value_range, values, values, margin) & ~values.isnan()
            limits = MAX_OUTSIDE_FRACTION * (rows.abs() > 0).sum(1)
            if (mask := is_undecided & (is_outside.sum(1) > limits)).any():
                raise _create_range_error(schema, images, describe(mask))
        start += len(rows)
    if len(descriptions) > 1:
        raise _create_range_error(schema, images, ", but ".join(descriptions.values()))
    return next(iter(descriptions), schema.value_range)


def warn_clipped(excess: Tensor) -> None:
    """Report, once in a process, that `Schema.measure_excess` found values outside the range."""
    if excess.any():
        _warn_once()


@cache
def _warn_once() -> None:
    log_message("Some values lie outside the range of the training data, and are clipped to it.")


def _get_dtype_range(schema: ImageSchema, dtype: str) -> Range | None:
    """Return the range of an input if its number type alone determines it."""
    low, high = value_range = schema.value_range
    if dtype == "bool":
        return UNIT
    if schema.from_files and dtype in ("uint8", "uint16") and _contains_range(UNIT, value_range):
        white = BYTE[1] if dtype == "uint8" else WORD[1]
        return low * white, high * white
    if dtype == "uint8":
        if value_range == UNIT:  # an integer array of 0 and 1 has this range too
            return BYTE if schema.has_float_dtype else None
        if value_range in STANDARD_RANGES or not _contains_range(BYTE, value_range):
            return BYTE
    return value_range if dtype == schema.dtype and "int" in dtype and value_range != UNIT else None


def _list_candidate_ranges(schema: ImageSchema, dtype: str) -> list[Range]:
    """Return the ranges that an input may have, in order of preference."""
    if dtype == "uint8":
        return [schema.value_range, BYTE]
    if "float" not in dtype:
        return [schema.value_range]
    prefers_unit = schema.value_range[1] >= MIN_HIGH_FOR_UNIT_INPUT and not schema.has_unit_images
    return [UNIT, schema.value_range] if prefers_unit else [schema.value_range, UNIT]


def _describe_first_image(rows: Tensor, start: int, name: str | None, mask: Tensor) -> str:
    index = int(mask.nonzero()[0])
    low, high = rows[index][~rows[index].isnan()].aminmax()
    return f"{name or f'image {start + index}'} has values from {low:g} to {high:g}"


def _create_range_error(schema: ImageSchema, images: LazyArray, description: str) -> UserError:
    if len(images) > 1:
        low, high = Extremes.measure(map(Tensor.cpu, images.iterate_chunks())).value_range
        description = f"these values range from {low:g} to {high:g}: {description}"
    black, white = schema.value_range
    return UserError(
        f"The model's range is {black:g} to {white:g}, and {description}. Convert all images "
        "to the units of the training data, or to floats in [0, 1]."
    )


def _contains_range(outer: Range, inner: Range) -> bool:
    low, high = torch.tensor(inner, dtype=torch.float64)
    return bool(_is_inside(outer, low, high))


def _is_inside(
    value_range: Range, minima: Tensor, maxima: Tensor, margin: float = RANGE_TOLERANCE
) -> Tensor:
    tolerance = margin * (value_range[1] - value_range[0])
    return (minima >= value_range[0] - tolerance) & (maxima <= value_range[1] + tolerance)
