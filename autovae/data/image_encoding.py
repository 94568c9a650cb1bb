"""Writing an image file at the greatest bit depth that its format has."""

from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from autovae.data.pixels import UINT8, DecodedImage, cast_samples, get_white_level
from autovae.runtime.errors import UserError
from autovae.runtime.files import replace_atomically

UINT16 = np.dtype(np.uint16)
_GRAY_16_BIT_FORMATS = ("PNG", "PPM", "JPEG2000")


def write_image(image: DecodedImage, path: Path) -> None:
    """Write the format that the extension of `path` selects, without loss if it can."""
    format = Image.registered_extensions()[path.suffix.lower()]
    samples = _convert_samples(image, format, path)
    with replace_atomically(path) as temporary_path:
        if samples.dtype == UINT8 or (samples.ndim == 2 and format in _GRAY_16_BIT_FORMATS):
            options = {"quality": 95} if format in ("JPEG", "AVIF") else {"lossless": True}
            Image.fromarray(samples).save(temporary_path, format, **options)
            return
        import imagecodecs

        if format == "PNG":
            temporary_path.write_bytes(imagecodecs.png_encode(samples))
        else:
            photometric = "rgb" if samples.ndim == 3 else "minisblack"
            temporary_path.write_bytes(imagecodecs.tiff_encode(samples, photometric=photometric))


def _convert_samples(image: DecodedImage, format: str, path: Path) -> NDArray[Any]:
    """Return the pixels in a number type that `format` stores, with white at that type's level."""
    samples = image.pixels.movedim(0, 2).squeeze(2).contiguous().cpu().numpy()
    if format == "TIFF" or image.dtype == UINT8:
        return cast_samples(samples, image.dtype.newbyteorder("="))
    low, high, white = samples.min(), samples.max(), image.white
    if image.dtype != UINT16 and (low < -1e-3 * white or high > 1.001 * white):
        raise UserError(
            f"{path} cannot store {image.dtype} values from {low:g} to {high:g}. "
            "End output= in .tif or .npy."
        )
    has_16_bits = format == "PNG" or (samples.ndim == 2 and format in _GRAY_16_BIT_FORMATS)
    dtype = UINT16 if has_16_bits else UINT8
    return cast_samples(samples * (get_white_level(dtype) / white), dtype)
