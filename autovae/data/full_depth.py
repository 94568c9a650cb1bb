"""Decoding, with imagecodecs and tifffile, the sample formats that Pillow truncates or rejects."""

import math
from functools import partial
from pathlib import Path
from typing import Any, BinaryIO

import imagecodecs
import numpy as np
from numpy.typing import NDArray
from PIL import Image, TiffImagePlugin
from PIL.ImageFile import ImageFile
from tifffile import EXTRASAMPLE, PHOTOMETRIC, PLANARCONFIG, TiffFile, TiffPage

from autovae.data.pixels import (
    Decoder,
    ImageHeader,
    Samples,
    UnsupportedImageError,
    cast_samples,
    get_white_level,
)

_CODECS = {"PNG": "png", "AVIF": "avif", "JPEG2000": "jpeg2k"}
_GRAYSCALE = (PHOTOMETRIC.MINISBLACK, PHOTOMETRIC.MINISWHITE)
_ALPHA = (EXTRASAMPLE.ASSOCALPHA, EXTRASAMPLE.UNASSALPHA)


def find_decoder(path: Path, image: ImageFile) -> Decoder | None:
    """Return a decoder for a file that Pillow has opened, if its samples exceed 8 bits."""
    if image.format == "PPM":
        codec, _, offset, arguments = image.tile[0]
        maximum = arguments[-1] if isinstance(arguments, tuple) else 255
        if not isinstance(maximum, int) or maximum <= 255:
            return None
        if codec != "ppm":
            raise UnsupportedImageError("it is a 16-bit ASCII PPM file. Convert it to PNG.")
        shape = (image.height, image.width, 3)  # raw big-endian samples follow the header
        return lambda: _scale_to_16_bits(np.memmap(path, ">u2", "r", offset, shape), maximum)
    codec = _CODECS[str(image.format)]
    if codec == "png":
        return partial(_decode_file, path, codec, 16)
    bit_depth = imagecodecs.iminfo(path.read_bytes(), codec)["bitspersample"]
    return partial(_decode_file, path, codec, bit_depth) if bit_depth > 8 else None


def read_unidentified_header(path: Path, signature: bytes) -> ImageHeader:
    """Return the header of a 12-bit or 16-bit JPEG, or raise the error for any other content."""
    if signature.startswith(b"\xff\xd8\xff"):
        info = imagecodecs.jpeg_info(path.read_bytes())
        decode = partial(_decode_file, path, "jpeg", info["bitspersample"])
        return ImageHeader(_validate_size(*info["shape"][:2]), 1, 1, decode)
    if signature[4:8] in (b"ftyp", b"JXL ") and signature[8:11] != b"avi":
        raise UnsupportedImageError("its content is HEIF or JPEG XL. Convert it to PNG.")
    raise ValueError("its content is in no supported image format")


class TiffImage:
    """The main image of a TIFF file: its largest page, beside any previews and masks."""

    def __init__(self, file: BinaryIO) -> None:
        file.seek(0)
        pages = [page.aspage() for page in TiffFile(file).pages]
        if not pages:
            raise ValueError("it has no page")
        self.page_index = max(range(len(pages)), key=lambda index: pages[index].imagewidth)
        self.page = pages.pop(self.page_index)
        self.frame_count = self.page.imagedepth + sum(not self._is_preview(page) for page in pages)
        self.size = _validate_size(self.page.imagelength, self.page.imagewidth)

    @property
    def is_ordinary(self) -> bool:
        """Whether Pillow decodes it without loss."""
        page = self.page
        has_bands = page.photometric in _GRAYSCALE and page.samplesperpixel > 1
        return (
            page.dtype in (np.uint8, np.bool_)
            and page.compression in TiffImagePlugin.COMPRESSION_INFO
            and not (page.parent.is_bigtiff and page.parent.byteorder == ">")
            and not (page.extrasamples and page.planarconfig == PLANARCONFIG.SEPARATE)
            and not (has_bands and page.extrasamples != (EXTRASAMPLE.UNASSALPHA,))
        )

    def read_header(self) -> ImageHeader:
        orientation = self.page.tags.valueof("Orientation")
        orientation = int(orientation) if orientation in range(1, 9) else 1
        return ImageHeader(self.size, orientation, self.frame_count, self._decode)

    def _is_preview(self, page: TiffPage) -> bool:
        if page.is_reduced or page.is_mask:
            return True
        ratio = page.imagewidth / self.page.imagewidth
        return ratio <= 0.5 and abs(page.imagelength - ratio * self.page.imagelength) <= 1

    def _decode(self) -> Samples:
        page, photometric = self.page, self.page.photometric
        planes = page.asarray(squeeze=False)  # (planes, depth, height, width, samples)
        if planes.dtype.kind not in "iuf":
            raise UnsupportedImageError(f"its samples are {planes.dtype}. Save real numbers.")
        samples = np.moveaxis(planes[:, 0], 0, 2).reshape(*self.size, -1)
        maximum = 1 if samples.dtype.kind == "f" else 2**page.bitspersample - 1
        maximum //= 2 if samples.dtype.kind == "i" else 1

        extra_samples, alpha = page.extrasamples, None
        if has_alpha := bool(extra_samples) and extra_samples[0] in _ALPHA:
            alpha = samples[..., -len(extra_samples)] / maximum
        if extra_samples and (has_alpha or photometric not in _GRAYSCALE):
            samples = samples[..., : -len(extra_samples)]

        if photometric == PHOTOMETRIC.MINISWHITE:
            samples = ~samples if samples.dtype.kind == "i" else maximum - samples
        elif photometric == PHOTOMETRIC.PALETTE and page.colormap is not None:
            samples = page.colormap.T[samples[..., 0]]
        elif photometric == PHOTOMETRIC.SEPARATED and samples.shape[2] == 4:
            light = 1 - samples / maximum
            samples = cast_samples(light[..., :3] * light[..., 3:] * maximum, samples.dtype)
        elif photometric not in (*_GRAYSCALE, PHOTOMETRIC.RGB):
            name = getattr(photometric, "name", photometric)
            raise UnsupportedImageError(f"its colour space is {name}. Convert it to RGB.")
        if samples.shape[2] not in (1, 3):
            raise UnsupportedImageError(
                f"it has {samples.shape[2]} bands, and an image file needs 1 or 3. Save the "
                "images as one .npy array."
            )
        is_premultiplied = has_alpha and extra_samples[0] == EXTRASAMPLE.ASSOCALPHA
        return _composite_over_white(samples, alpha, is_premultiplied)


def _decode_file(path: Path, codec: str, bit_depth: int) -> Samples:
    samples = getattr(imagecodecs, f"{codec}_decode")(path.read_bytes())
    if samples.dtype != np.uint16:
        return Samples(np.atleast_3d(samples)[..., :3])
    return _scale_to_16_bits(np.atleast_3d(samples), 2**bit_depth - 1)


def _scale_to_16_bits(samples: NDArray[Any], maximum: int) -> Samples:
    """`samples` holds grey or RGB values up to `maximum`, and optionally alpha after them."""
    has_alpha = samples.shape[2] in (2, 4)
    color = samples[..., :-1] if has_alpha else samples
    color = color if maximum == 65535 else color * (65535 / maximum)
    alpha = samples[..., -1] / maximum if has_alpha else None
    return _composite_over_white(cast_samples(color, np.dtype(np.uint16)), alpha)


def _composite_over_white(
    color: NDArray[Any], alpha: NDArray[Any] | None, is_premultiplied: bool = False
) -> Samples:
    if alpha is None or (alpha >= 1).all():
        return Samples(color)
    opacity = alpha.clip(0, 1)[..., None]
    white = get_white_level(color.dtype)
    blended = color * (1 if is_premultiplied else opacity) + white * (1 - opacity)
    return Samples(cast_samples(blended, color.dtype), alpha <= 0)


def _validate_size(height: int, width: int) -> tuple[int, int]:
    """Apply the pixel limit that Pillow applies to the files that it opens."""
    if height * width > (limit := 2 * (Image.MAX_IMAGE_PIXELS or math.inf)):
        raise Image.DecompressionBombError(f"it has {height * width} pixels, more than {limit}.")
    return height, width
