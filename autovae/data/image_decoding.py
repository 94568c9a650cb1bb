"""Decoding an image file as a viewer displays it, at its full bit depth.

Pillow decodes ordinary files. The sample formats that it truncates or rejects are decoded by
`full_depth`, which is imported only when a file's format may need it.
"""

import math
import struct
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import partial
from pathlib import Path

import numpy as np
import torch
from PIL import ExifTags, Image, PngImagePlugin, TiffImagePlugin, UnidentifiedImageError
from PIL.ImageFile import ImageFile
from torch import Tensor

from autovae.data.arrays import convert_to_tensor
from autovae.data.examples import Shape
from autovae.data.pixels import DecodedImage, Decoder, ImageHeader, Samples, UnsupportedImageError
from autovae.runtime.errors import DamagedFileError, UserError

# Not every format that Pillow knows: some start other programs.
FORMATS = ("PNG", "JPEG", "TIFF", "BMP", "GIF", "WEBP", "AVIF", "PPM", "JPEG2000")
_DECODER_ERRORS = (
    *(OSError, SyntaxError, ValueError, EOFError, RuntimeError, struct.error),
    *(TypeError, LookupError, ArithmeticError),  # from header fields of a wrong type or size
)
# For each EXIF orientation, the axes to flip. From 5 on, height and width are swapped first.
_FLIPPED_AXES = {1: (), 2: (2,), 3: (1, 2), 4: (1,), 5: (), 6: (2,), 7: (1, 2), 8: (1,)}

# The default limit of 1 MB for one compressed chunk rejects large colour profiles.
PngImagePlugin.MAX_TEXT_CHUNK = PngImagePlugin.MAX_TEXT_MEMORY


def is_image_file(path: Path) -> bool:
    """Return True if the content is in one of `FORMATS`, whatever the file's extension is."""
    with suppress(DamagedFileError, UnsupportedImageError, OSError):
        if path.is_file():
            with _open_image(path):
                return True
    return False


def read_upright_size(path: Path) -> Shape:
    """Return (height, width) after the EXIF orientation is applied."""
    with _open_image(path) as header:
        return header.size[::-1] if header.orientation > 4 else header.size


def read_image(
    path: Path, min_side: int | None = None, mask_transparent: bool = False
) -> DecodedImage:
    """Return the image as a viewer shows it: upright, and white where it is transparent.

    With `mask_transparent`, wholly transparent pixels are NaN instead. With `min_side`, a large
    JPEG is decoded at a fraction of its size, which is several times faster.
    """
    with _open_image(path, min_side) as header:
        if header.frame_count > 1:
            raise UserError(f"{path} holds several frames. Save each as a file of its own.")
        color, transparent_mask = header.decode()
    pixels = convert_to_tensor(color).movedim(2, 0)
    if mask_transparent and transparent_mask is not None and transparent_mask.any():
        pixels = pixels if pixels.is_floating_point() else pixels.float()
        pixels = pixels.masked_fill(torch.from_numpy(transparent_mask), math.nan)
    return DecodedImage(_apply_orientation(pixels, header.orientation), color.dtype)


@contextmanager
def _open_image(path: Path, min_side: int | None = None) -> Iterator[ImageHeader]:
    with _translate_errors(path), path.open("rb") as file:
        signature, tiff = file.read(16), None
        if signature.startswith(tuple(TiffImagePlugin.PREFIXES)):
            from autovae.data.full_depth import TiffImage

            tiff = TiffImage(file)
            if not tiff.is_ordinary:
                yield tiff.read_header()
                return
        try:
            image = Image.open(file, formats=FORMATS)
        except UnidentifiedImageError:
            from autovae.data.full_depth import read_unidentified_header

            yield tiff.read_header() if tiff else read_unidentified_header(path, signature)
            return
        with image:
            if tiff:
                image.seek(tiff.page_index)
            if min_side:
                image.draft(None, (4 * min_side, 4 * min_side))
            # An MPO file is a phone's JPEG with a depth map or a preview.
            frame_count = 1 if image.format == "MPO" else getattr(image, "n_frames", 1)
            frame_count = tiff.frame_count if tiff else frame_count
            decode: Decoder = partial(_decode_with_pillow, image)
            if _may_exceed_8_bits(image):
                from autovae.data.full_depth import find_decoder

                decode = find_decoder(path, image) or decode
            yield ImageHeader(image.size[::-1], _get_orientation(image), frame_count, decode)


@contextmanager
def _translate_errors(path: Path) -> Iterator[None]:
    try:
        yield
    except UnsupportedImageError as error:
        raise UnsupportedImageError(f"Cannot read {path}: {error}") from error
    except (UserError, PermissionError, FileNotFoundError):
        raise
    except Image.DecompressionBombError as error:
        raise UserError(f"{path} is too large: {error}") from error
    except _DECODER_ERRORS as error:
        raise DamagedFileError(f"{path} is damaged ({error}). Replace or remove it.") from error


def _may_exceed_8_bits(image: ImageFile) -> bool:
    """Return True unless Pillow is known to keep the depth of this file's samples."""
    if image.format == "PNG":
        return ";16" in str(image.tile[0].args)
    return image.format in ("AVIF", "JPEG2000", "PPM") and image.mode[0] not in "IF"


def _decode_with_pillow(image: Image.Image) -> Samples:
    if image.mode[0] in "IF":
        return Samples(np.atleast_3d(np.array(image, "f4" if image.mode == "F" else "u2")))
    transparent_mask, mode = None, "L" if image.mode in ("1", "L", "LA") else "RGB"
    if image.has_transparency_data:
        image = image.convert("RGBA")
        transparent_mask = np.array(image.getchannel("A")) == 0
        image = Image.alpha_composite(Image.new("RGBA", image.size, "white"), image)
    return Samples(np.atleast_3d(np.asarray(image.convert(mode))), transparent_mask)


def _get_orientation(image: ImageFile) -> int:
    """Return the EXIF orientation, stored as any type, or 1 if it is absent or invalid."""
    if image.format == "TIFF":  # Pillow applies it while decoding
        return 1
    if image.format == "PNG" and "exif" not in image.info:
        image.load()  # as `getexif` would, but its errors are about the pixels
    with suppress(*_DECODER_ERRORS):
        value = image.getexif().get(ExifTags.Base.Orientation, 1)
        orientation = value[0] if isinstance(value, bytes | tuple) and value else value
        return int(orientation) if int(orientation) in _FLIPPED_AXES else 1
    return 1


def _apply_orientation(pixels: Tensor, orientation: int) -> Tensor:
    pixels = pixels.transpose(1, 2) if orientation > 4 else pixels
    return pixels.flip(axes) if (axes := _FLIPPED_AXES.get(orientation)) else pixels
