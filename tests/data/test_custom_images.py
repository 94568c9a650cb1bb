"""Every file format and array dtype of the same images gives the same data set."""

import unicodedata
from pathlib import Path

import numpy as np
import pytest
import torch
from PIL import Image

from autovae import UserError
from autovae.config.design import DatasetSettings
from autovae.data.loading import load_custom
from autovae.data.resizing import choose_common_size
from tests.factories import create_color_images, write_images

RGB_IMAGES = create_color_images(30)  # (30, 14, 12, 3)
GRAY_IMAGES = RGB_IMAGES[..., 0]


def load_path(path, **settings):
    return load_custom(DatasetSettings(name="custom", **settings), Path(path), standardize=True)


def assert_equal_data(actual, expected):
    assert actual.shape == expected.shape
    assert torch.equal(actual.train.values, expected.train.values)
    assert torch.equal(actual.test.values, expected.test.values)


def create_rotating_saver(extension):
    def save(image, path):
        exif = Image.Exif()
        exif[0x0112] = 6
        Image.fromarray(np.rot90(image)).save(path.with_suffix(extension), exif=exif)

    return save


def create_format_saver(extension, mode=None, change=lambda image: image, **options):
    def save(image, path):
        pillow_image = Image.fromarray(change(image))
        (pillow_image.convert(mode) if mode else pillow_image).save(
            path.with_suffix(extension), **options
        )

    return save


def create_renaming_saver(name):
    def save(image, path):
        (path := path.parent / name.format(99 - int(path.stem))).parent.mkdir(
            parents=True, exist_ok=True
        )
        Image.fromarray(image).save(path, "PNG")

    return save


FILE_VARIANTS = {
    "bmp": (RGB_IMAGES, create_format_saver(".bmp")),
    "TIF": (RGB_IMAGES, create_format_saver(".TIF", compression="tiff_lzw")),
    "webp": (RGB_IMAGES, create_format_saver(".webp", lossless=True)),
    "ppm": (RGB_IMAGES, create_format_saver(".ppm")),
    "rgba": (RGB_IMAGES, create_format_saver(".png", "RGBA")),
    "cmyk": (RGB_IMAGES, create_format_saver(".tif", "CMYK")),
    "turned png": (RGB_IMAGES, create_rotating_saver(".png")),
    "turned tiff": (RGB_IMAGES, create_rotating_saver(".tiff")),
    "grey as rgb": (GRAY_IMAGES, create_format_saver(".png", "RGB")),
    "grey with alpha": (GRAY_IMAGES, create_format_saver(".png", "LA")),
    "palette": (GRAY_IMAGES, create_format_saver(".gif")),
    "16 bits": (
        GRAY_IMAGES,
        create_format_saver(".png", change=lambda image: image.astype(np.uint16) * 257),
    ),
    "16-bit pgm": (
        GRAY_IMAGES,
        create_format_saver(".pgm", change=lambda image: image.astype(np.uint16) * 257),
    ),
    "12 bits in 16": (
        GRAY_IMAGES,
        create_format_saver(".tif", change=lambda image: image.astype(np.uint16) * 16),
    ),
    "floats": (
        GRAY_IMAGES,
        create_format_saver(".tif", change=lambda image: image / np.float32(255)),
    ),
    "floats to 255": (GRAY_IMAGES, create_format_saver(".tif", change=np.float32)),
    "scripts": (RGB_IMAGES, create_renaming_saver(unicodedata.normalize("NFD", "été/写真 {}.PNG"))),
    "wrong extension": (RGB_IMAGES, create_renaming_saver("{}.jpg")),
    "no extension": (RGB_IMAGES, create_renaming_saver("class {0}/deep/{0}")),
}


@pytest.mark.parametrize("variant", FILE_VARIANTS)
def test_files_give_the_same_data_however_they_were_saved(variant):
    images, save = FILE_VARIANTS[variant]
    assert_equal_data(
        load_path(write_images("saved", images, save)), load_path(write_images("clean", images))
    )


def test_every_image_is_in_exactly_one_split():
    data = load_path(write_images("clean", RGB_IMAGES))
    assert (data.shape, len(data.train), len(data.test)) == ((3, 14, 12), 27, 3)
    actual = torch.cat([data.train.values, data.test.values]).numpy()
    assert sorted(map(bytes, actual)) == sorted(i.transpose(2, 0, 1).tobytes() for i in RGB_IMAGES)


def test_system_files_are_skipped_and_others_are_named(capsys):
    clean = load_path(directory := write_images("photos", RGB_IMAGES))
    (directory / "__MACOSX").mkdir()
    (directory / "loop").symlink_to(directory.absolute())
    for name in ("._0.png", ".DS_Store", "Thumbs.db", "__MACOSX/1.png", "labels.csv"):
        (directory / name).write_bytes(b"\0\5\26\7")
    assert load_path(directory).fingerprint == clean.fingerprint
    assert "not images: 1 .csv." in capsys.readouterr().err


@pytest.mark.parametrize(
    ("name", "content", "cause"),
    [
        ("cut.png", lambda complete: complete[:-40], r"cut\.png is damaged"),
        ("empty.JPG", lambda complete: b"", r"empty\.JPG is damaged"),
        ("phone.HEIC", lambda complete: b"ftypheic", r"Cannot read .*phone\.HEIC"),
    ],
)
def test_an_image_that_cannot_be_read_is_named(name, content, cause):
    directory = write_images("photos", RGB_IMAGES)
    (directory / name).write_bytes(content((directory / "0.png").read_bytes()))
    with pytest.raises(UserError, match=cause):
        load_path(directory)


def test_an_animation_is_not_cut_to_its_first_frame():
    first, *rest = map(Image.fromarray, GRAY_IMAGES[:3])
    first.save(write_images("photos", GRAY_IMAGES) / "film.gif", save_all=True, append_images=rest)
    with pytest.raises(UserError, match=r"film\.gif holds several frames"):
        load_path("photos")


def test_given_splits_are_kept_but_a_class_called_train_is_none():
    write_images("split/Train/cats", RGB_IMAGES[:22])
    write_images("split/val", RGB_IMAGES[22:25])
    assert [len(load_path("split").train), len(load_path("split").test)] == [22, 3]
    write_images("split/TEST", RGB_IMAGES[25:])
    assert [len(load_path("split").train), len(load_path("split").test)] == [25, 5]
    write_images("split/extra", RGB_IMAGES[:1])
    assert [len(load_path("split").train), len(load_path("split").test)] == [25, 5]
    write_images("classes/train", RGB_IMAGES[:10])
    write_images("classes/truck", RGB_IMAGES[10:])
    assert_equal_data(load_path("classes"), load_path(write_images("flat", RGB_IMAGES)))


def test_mixed_sizes_go_to_the_median_and_large_ones_shrink():
    assert choose_common_size([(100, 120)] * 2, None) == (100, 120)
    assert choose_common_size([(3000, 4000), (3000, 4000), (4000, 3000)], None) == (48, 64)
    assert choose_common_size([(10, 20), (30, 40), (99, 99)], None) == (30, 40)
    doubled = [image.repeat(2, 0).repeat(2, 1) for image in RGB_IMAGES[:5]]
    assert load_path(write_images("mixed", [*doubled, *RGB_IMAGES[5:]])).shape == (3, 14, 12)
    assert load_path("mixed", size=(8, 10)).shape == (3, 8, 10)


ARRAY_VARIANTS = {
    "bytes": lambda images: images,
    "channels first": lambda images: images.transpose(0, 3, 1, 2),
    "unit": lambda images: images / 255,
    "half": lambda images: (images / 255).astype(np.float16),
    "signed": lambda images: images / np.float32(127.5) - 1,
    "centred": lambda images: images / 255 - 0.5,
    "standardised": lambda images: (images / 255 - 0.13) / 0.31,
    "floats to 255": lambda images: images.astype(np.float32),
    "int64": lambda images: images.astype(np.int64),
    "int8": lambda images: (images.astype(int) - 128).astype(np.int8),
    "big-endian words": lambda images: (images.astype(int) * 257).astype(">u2"),
    "fortran": np.asfortranarray,
    "opaque": lambda images: np.concatenate([images, np.full_like(images[..., :1], 255)], -1),
}


@pytest.mark.parametrize("variant", ARRAY_VARIANTS)
def test_arrays_give_the_same_data_as_files_and_are_restored_by_the_schema(variant):
    np.save("images.npy", array := ARRAY_VARIANTS[variant](RGB_IMAGES))
    assert_equal_data(data := load_path("images.npy"), load_path(write_images("clean", RGB_IMAGES)))
    restored = data.schema.inverse_transform(data.test.to_floats()).numpy()
    errors = np.abs(restored[:, None] - array).max((2, 3, 4)).min(1)
    assert errors.max() < 1e-3 * data.schema.scale[0]


def test_an_ambiguous_channel_axis_is_refused():
    np.save("bands.npy", np.tile(RGB_IMAGES, 2))
    with pytest.raises(UserError, match=r"dataset\.channels=first or last"):
        load_path("bands.npy")
    assert load_path("bands.npy", channels="last").shape == (6, 14, 12)


def test_missing_values_survive_resizing():
    images = GRAY_IMAGES / 255
    images[:, :7] = np.nan
    np.save("incomplete.npy", images)
    observed_mask = load_path("incomplete.npy", size=(28, 24)).train.observed_mask.view(-1, 28, 24)
    assert not observed_mask[:, :14].any()
    assert observed_mask[:, 14:].all()
