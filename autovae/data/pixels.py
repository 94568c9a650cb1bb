"""The content of an image file."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from torch import Tensor

from autovae.runtime.errors import UserError

UINT8 = np.dtype(np.uint8)


class UnsupportedImageError(UserError):
    """An intact file in a format, or with a sample layout, that is not read."""


class Samples(NamedTuple):
    color: NDArray[Any]  # (height, width, 1 or 3), composited over white
    transparent_mask: NDArray[np.bool_] | None = None  # (height, width), True where alpha is 0


Decoder = Callable[[], Samples]


class ImageHeader(NamedTuple):
    size: tuple[int, int]  # (height, width) of the result of `decode`
    orientation: int  # the EXIF orientation that remains to be applied to it
    frame_count: int
    decode: Decoder


class DecodedImage(NamedTuple):
    pixels: Tensor  # (channels, height, width), as uint8, float32 or float64
    dtype: np.dtype[Any] = UINT8  # of the file's samples

    @property
    def white(self) -> int:
        return get_white_level(self.dtype)


def get_white_level(dtype: np.dtype[Any]) -> int:
    """Return the value that stands for 1.0. Integers of more than 16 bits count as 16-bit."""
    return 1 if dtype.kind == "f" else 255 if dtype.itemsize == 1 else 65535


def cast_samples(samples: NDArray[Any], dtype: np.dtype[Any]) -> NDArray[Any]:
    """Convert to `dtype`; for an integer type, round and saturate."""
    if dtype.kind != "f" and samples.dtype.kind == "f":
        samples = samples.round().clip(np.iinfo(dtype).min, np.iinfo(dtype).max)
    return np.asarray(samples, dtype)
