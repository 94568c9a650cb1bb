"""Image files are decoded at full depth, as a viewer displays them."""

import struct
from pathlib import Path

import imagecodecs
import numpy as np
import pytest
import tifffile
from PIL import Image, ImageOps

from autovae import UserError
from autovae.config.design import DatasetSettings
from autovae.data.arrays import convert_to_tensor
from autovae.data.image_decoding import read_image, read_upright_size
from autovae.data.image_encoding import write_image
from autovae.data.loading import load_custom
from autovae.data.pixels import DecodedImage
from autovae.runtime.errors import DamagedFileError

RGB_16 = np.random.default_rng(0).integers(0, 65536, (10, 8, 3), np.uint16)
GRAY_16 = RGB_16[..., 0].copy()
RGB_8, GRAY_8 = RGB_16.astype(np.uint8), GRAY_16.astype(np.uint8)
PLANES = {"photometric": "minisblack", "planarconfig": "separate"}


def decode_file(path, **options):
    image = read_image(Path(path), **options)
    assert read_upright_size(Path(path)) == image.pixels.shape[1:]
    return image.pixels.movedim(0, 2).squeeze(2).numpy()


@pytest.mark.parametrize(
    "samples",
    [
        *(RGB_16, RGB_16 >> 8, RGB_16.astype(">u2"), GRAY_16.astype(np.int8)),
        *(GRAY_16.astype(np.int16), GRAY_16.astype(np.uint32) * 65537, GRAY_16.astype(np.int64)),
        *(GRAY_16 / 7 + 1e9, (GRAY_16 / 7).astype(np.float16), (RGB_16 / 7).astype(np.float32)),
    ],
    ids=lambda samples: f"{samples.dtype}-{samples.ndim}",
)
def test_tiff_values_are_read_and_written_exactly(samples):
    photometric = "rgb" if samples.ndim == 3 else "minisblack"
    tifffile.imwrite("in.tif", samples, photometric=photometric, compression="zlib")
    np.testing.assert_array_equal(decode_file("in.tif"), samples)
    write_image(read_image(Path("in.tif")), Path("out.tif"))
    np.testing.assert_array_equal(tifffile.imread("out.tif"), samples)


@pytest.mark.parametrize(
    ("samples", "options", "expected"),
    [
        (65535 - GRAY_16, {"photometric": "miniswhite"}, GRAY_16),
        (255 - GRAY_8, {"photometric": "miniswhite"}, GRAY_8),
        (GRAY_8 > 99, {"photometric": "minisblack"}, 255 * (GRAY_8 > 99)),
        (GRAY_16 >> 4, {"bitspersample": 12}, GRAY_16 >> 4),
        (RGB_8.transpose(2, 0, 1), PLANES, RGB_8),
        (RGB_8, PLANES | {"planarconfig": "contig"}, RGB_8),
        (RGB_8.transpose(2, 0, 1), PLANES | {"photometric": "rgb"}, RGB_8),
        (RGB_16.transpose(2, 0, 1), PLANES | {"photometric": "rgb"}, RGB_16),
        (np.dstack([~RGB_16, 0 * GRAY_16]), {"photometric": "separated"}, RGB_16),
        (np.rot90(GRAY_16), {"extratags": [(274, "H", 1, 6)]}, GRAY_16),
        (GRAY_16, {"bigtiff": True, "byteorder": ">", "tile": (16, 16)}, GRAY_16),
        (GRAY_8, {"bigtiff": True, "byteorder": ">"}, GRAY_8),
        (GRAY_8, {"compression": "lerc"}, GRAY_8),
        (np.stack([GRAY_8, GRAY_8 | 255]), PLANES | {"extrasamples": ["unassalpha"]}, GRAY_8),
        (
            np.tile(RGB_8, 3),
            {"photometric": "rgb", "planarconfig": "contig", "extrasamples": [0] * 6},
            RGB_8,
        ),
        (
            GRAY_16,
            {"colormap": np.tile(~np.arange(65536, dtype="u2"), (3, 1))},
            ~RGB_16[..., [0] * 3],
        ),
    ],
)
def test_tiff_tags_are_applied(samples, options, expected):
    tifffile.imwrite("image.tif", samples, **options)
    np.testing.assert_array_equal(decode_file("image.tif"), expected)


@pytest.mark.parametrize(
    "content",
    [
        imagecodecs.png_encode(RGB_16),
        imagecodecs.jpeg2k_encode(RGB_16, reversible=True),
        b"P6\n8 10\n65535\n" + RGB_16.astype(">u2").tobytes(),
    ],
    ids=["png", "jpeg2000", "ppm"],
)
def test_16_bit_colour_keeps_its_depth(content):
    Path("image").write_bytes(content)
    np.testing.assert_array_equal(decode_file("image"), RGB_16)


def test_12_bit_files_are_scaled_to_16_bits():
    samples = RGB_16 >> 4
    Path("a.avif").write_bytes(imagecodecs.avif_encode(samples, 100, bitspersample=12))
    np.testing.assert_allclose(decode_file("a.avif"), samples * (65535 / 4095), atol=0.5)
    gray = samples[..., 0].copy()
    Path("a.jpg").write_bytes(imagecodecs.jpeg8_encode(gray, bitspersample=12, lossless=True))
    np.testing.assert_allclose(decode_file("a.jpg"), gray * (65535 / 4095), atol=0.5)


@pytest.mark.parametrize("color", [GRAY_16, RGB_16], ids=["gray", "rgb"])
def test_16_bit_transparency_is_white_or_missing(color):
    alpha = np.full_like(GRAY_16, 65535)
    alpha[:3] = 0
    samples = np.dstack([color, alpha])
    Path("a.png").write_bytes(imagecodecs.png_encode(samples))
    photometric = "rgb" if color.ndim == 3 else "minisblack"
    tifffile.imwrite("a.tif", samples, photometric=photometric, extrasamples=["unassalpha"])
    for name in ("a.png", "a.tif"):
        assert (decode_file(name)[:3] == 65535).all()
        actual = decode_file(name, mask_transparent=True)
        assert np.isnan(actual[:3]).all()
        np.testing.assert_array_equal(actual[3:], color[3:])


@pytest.mark.parametrize("samples", [GRAY_8, GRAY_16], ids=["8-bit", "16-bit"])
@pytest.mark.parametrize(("preview_index", "subfile_type"), [(0, 1), (1, 1), (1, 0)])
def test_a_tiff_preview_is_not_a_frame(samples, preview_index, subfile_type):
    pages = [(samples, 0)]
    pages.insert(preview_index, (samples[::2, ::2], subfile_type))
    with tifffile.TiffWriter("image.tif") as writer:
        for page, flags in pages:
            writer.write(page, subfiletype=flags, metadata=None)
    np.testing.assert_array_equal(decode_file("image.tif"), samples)
    tifffile.imwrite("image.tif", samples, append="force", metadata=None)
    with pytest.raises(UserError, match="several frames"):
        decode_file("image.tif")


def test_a_large_colour_profile_is_accepted():
    Image.fromarray(RGB_8).save("image.png", icc_profile=bytes(3 << 20))
    np.testing.assert_array_equal(decode_file("image.png"), RGB_8)


@pytest.mark.parametrize("orientation", range(1, 9))
def test_exif_orientation_matches_pillow(orientation):
    exif = Image.Exif()
    exif[274] = orientation
    Image.fromarray(RGB_8).save("image.png", exif=exif)
    expected = ImageOps.exif_transpose(Image.open("image.png"))
    np.testing.assert_array_equal(decode_file("image.png"), expected)


@pytest.mark.filterwarnings("ignore:.*(EXIF|Metadata)")
@pytest.mark.parametrize(
    ("entries", "turn_count"),
    [
        ([(274, 3, 1, b"\6"), (283, 2, 3, b"96")], -1),
        ([(274, 2, 2, b"6")], -1),
        ([(274, 1, 1, b"\6")], -1),
        ([(274, 3, 2, b"\6\0\6\0")], -1),
        ([(274, 2, 3, b"up")], 0),
        ([(274, 3, 1, b"\x63")], 0),
        ([(274, 5, 1, b"\xff\xff")], 0),
    ],
)
def test_exif_tags_may_have_any_type(entries, turn_count):
    directory = b"".join(struct.pack("<HHI4s", *entry) for entry in entries)
    exif = b"Exif\0\0II*\0" + struct.pack("<IH", 8, len(entries)) + directory + bytes(4)
    Image.fromarray(GRAY_8).save("tagged.jpg", exif=exif)
    Image.fromarray(GRAY_8).save("plain.jpg")
    expected = np.rot90(Image.open("plain.jpg"), turn_count)
    np.testing.assert_array_equal(decode_file("tagged.jpg"), expected)


def test_only_a_damaged_file_is_called_damaged():
    tifffile.imwrite("bands.tif", np.zeros((5, 8, 8), np.uint16), **PLANES)
    tifffile.imwrite("complex.tif", np.zeros((8, 8), np.complex64))
    Path("phone.jpg").write_bytes(b"\0\0\0\x18ftypheic" + bytes(32))
    for name, cause in {
        "bands.tif": "5 bands",
        "complex.tif": "complex",
        "phone.jpg": "HEIF",
    }.items():
        with pytest.raises(UserError, match=f"Cannot read {name}.*{cause}"):
            decode_file(name)
    for content in (imagecodecs.png_encode(RGB_16), imagecodecs.tiff_encode(RGB_16)):
        Path("truncated").write_bytes(content[:200])
        with pytest.raises(DamagedFileError, match="truncated is damaged"):
            decode_file("truncated")


@pytest.mark.parametrize(("scale", "dtype"), [(1, np.uint16), (1e-7, np.float32), (1, np.float64)])
def test_faint_values_are_not_rounded_to_black(scale, dtype):
    levels = np.random.default_rng(0).integers(0, 21, (20, 8, 8))
    offset = 1e10 if dtype == np.float64 else 0
    Path("scans").mkdir()
    for index, image in enumerate((offset + scale * levels).astype(dtype)):
        tifffile.imwrite(f"scans/{index}.tif", image)
    data = load_custom(DatasetSettings(name="custom"), Path("scans"), False)
    actual = np.concatenate([data.train.to_floats(), data.test.to_floats()])
    np.testing.assert_allclose(np.sort(actual, None), np.sort(levels, None) / 20, atol=1e-5)


def test_deep_pixels_are_converted_for_the_output_format():
    image = DecodedImage(convert_to_tensor(RGB_16).movedim(2, 0), RGB_16.dtype)
    for name in ("a.webp", "a.bmp"):
        write_image(image, Path(name))
        np.testing.assert_array_equal(Image.open(name), (RGB_16 / 257).round())
    write_image(image, Path("a.png"))
    np.testing.assert_array_equal(imagecodecs.imread("a.png"), RGB_16)
    with pytest.raises(UserError, match=r"a\.png cannot store float32 .* \.tif"):
        write_image(DecodedImage(image.pixels, np.dtype(np.float32)), Path("a.png"))
