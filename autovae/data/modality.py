"""Deciding whether an array holds images or a table."""

import torch
from torch import Tensor

from autovae.config.design import DatasetSettings
from autovae.data.examples import Shape
from autovae.runtime.errors import UserError

# A feature vanishes if its standard deviation is below this fraction of the typical values' range.
MIN_RELATIVE_SCALE = 0.02
MAX_CHANNELS = 4  # a longer axis holds the channels only if dataset.channels says so
_REMEDY = (
    "Set dataset.modality=table to scale each feature separately, or dataset.modality=image to "
    "use one range for all values."
)


def is_table(layout: Shape, settings: DatasetSettings, name: str) -> bool:
    """`layout` is the shape of one example. With more than one axis, the default is an image."""
    if len(layout) == 1 and settings.modality == "image":
        raise UserError(
            f"dataset.modality=image needs an array of shape (n, height, width), and {name} has "
            f"shape (n, {layout[0]}). Reshape it."
        )
    if settings.modality is None and len(layout) == 2 and layout[1] in (3, 4) and layout[0] > 16:
        raise UserError(
            f"{name} looks like one colour image, or like series of {layout[1]} features. Give a "
            f"stack of images, or state what it is. {_REMEDY}"
        )
    return len(layout) == 1 or settings.modality == "table"


def infer_channels_last(layout: Shape, settings: DatasetSettings, name: str) -> bool:
    if len(layout) == 2:
        return False
    may_be_first, may_be_last = layout[0] <= MAX_CHANNELS, layout[2] <= MAX_CHANNELS
    if settings.channels is None and may_be_first == may_be_last:
        raise UserError(
            f"The images in {name} have shape {layout}. Select their channel axis with "
            "dataset.channels=first or last."
        )
    return settings.channels == "last" if settings.channels else may_be_last


def validate_image_scales(images: Tensor, name: str) -> None:
    """Refuse an array in which one axis indexes features of very different scales.

    An image's faint borders differ from that: they are mostly constant, or occur on both axes.
    """
    observed_values = images[~images.isnan()].double()
    if not len(observed_values) or not (width := observed_values.max() - observed_values.min()):
        return
    scales, typical_widths = {}, {}
    for axis in range(1, images.dim()):
        features = images.movedim(axis, 0).flatten(1).double()
        deviations = (features - features.nanmean(1, keepdim=True)).square().nanmean(1).sqrt()
        medians = features.nanmedian(1, keepdim=True).values
        varying_counts = (features != medians).where(~features.isnan(), False).sum(1)
        is_dense = varying_counts > (~features.isnan()).sum(1) / 4
        if is_dense.any():
            scales[axis] = deviations.where(is_dense, torch.inf).min(0)
            deciles = features.nanquantile(features.new_tensor([0.1, 0.9]), 1)
            deciles = deciles[deciles.isfinite()]
            typical_widths[axis] = deciles.max() - deciles.min()  # which hot pixels do not widen
    if len(scales) < 2:
        return
    axis, next_axis, *_ = sorted(scales, key=lambda axis: float(scales[axis].values))
    scale, index = scales[axis]
    next_scale = scales[next_axis].values
    vanishes = scale < MIN_RELATIVE_SCALE * typical_widths[axis]
    if vanishes and next_scale > max(10 * scale, 1e-3 * width):
        raise UserError(
            f"In {name}, index {int(index)} of axis {axis} has a standard deviation of "
            f"{scale:.3g}, but the values span {width:.3g}, so it would vanish in an image. "
            f"{_REMEDY}"
        )
