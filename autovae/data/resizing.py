"""Converting images to another size and number of channels. NaN marks a missing pixel."""

import math
import statistics
from collections.abc import Collection

import torch
from torch import Tensor
from torch.nn.functional import interpolate

from autovae.data.examples import Shape
from autovae.runtime.progress import log_message

MAX_ORIGINAL_SIDE, REDUCED_SIDE = 128, 64
LUMA_WEIGHTS = (0.299, 0.587, 0.114)


def choose_common_size(sizes: Collection[Shape], requested_size: int | Shape | None) -> Shape:
    """Return the (height, width) for images of `sizes`, and report if any of them is resized."""
    size = requested_size or _choose_default_size(sizes)
    height, width = (size, size) if isinstance(size, int) else size
    if set(sizes) - {(height, width)}:
        log_message(f"Resizing the images to {width} x {height}; dataset.size sets another size.")
    return height, width


def _choose_default_size(sizes: Collection[Shape]) -> Shape:
    """Keep a single size up to 128. Otherwise reduce the median size to at most 64 a side."""
    median = tuple(statistics.median_low(sides) for sides in zip(*sizes, strict=True))
    if len(set(sizes)) == 1 and max(median) <= MAX_ORIGINAL_SIDE:
        return median
    return tuple(max(1, round(side * min(1, REDUCED_SIDE / max(median)))) for side in median)


def conform_images(images: Tensor, shape: Shape) -> Tensor:
    """Convert floats in [0, 1] to `shape`. Images on the 256 levels of a byte stay on them.

    So it makes no difference in which number format an 8-bit image was saved.
    """
    images = convert_channels(images, shape[0])
    if not has_byte_levels(images):
        return resize_images(images, shape[1:])
    return resize_images((images * 255).round(), shape[1:]).round() / 255


def has_byte_levels(images: Tensor) -> bool:
    return bool(find_byte_level_images(images).all())


def find_byte_level_images(images: Tensor) -> Tensor:
    """Return, for each image, whether all its observed values are multiples of 1/255."""
    levels = images.flatten(1) * 255
    return ~((levels - levels.round()).abs() > 0.1).any(1)  # float16 is off by up to 0.07


def convert_channels(images: Tensor, channels: int) -> Tensor:
    """Convert between grayscale, RGB and opaque RGBA."""
    if images.shape[1] == channels:
        return images
    rgb = images[:, :3].expand(-1, 3, -1, -1)
    if channels == 1:
        return (rgb * rgb.new_tensor(LUMA_WEIGHTS).view(3, 1, 1)).sum(1, keepdim=True)
    return rgb if channels == 3 else torch.cat([rgb, torch.ones_like(rgb[:, :1])], 1)


def resize_images(images: Tensor, size: Shape) -> Tensor:
    """Bilinear with antialiasing. A new pixel is observed if half of the area it covers is."""

    def resize_planes(planes: Tensor) -> Tensor:
        return interpolate(planes, size, mode="bilinear", antialias=True)

    if images.shape[2:] == size:
        return images
    if not images.sum().isnan():
        return resize_planes(images)
    observed_fraction = resize_planes(images.isfinite().to(images.dtype))
    return (resize_planes(images.nan_to_num(0)) / observed_fraction).where(
        observed_fraction >= 0.5, math.nan
    )
