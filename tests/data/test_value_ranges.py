"""The meaning of a stored value is fitted once, and does not depend on the rest of a batch."""

from pathlib import Path

import numpy as np
import pytest
import tifffile
import torch

from autovae import UserError
from autovae.config.design import DatasetSettings
from autovae.data.loading import load_custom
from autovae.inference.inputs import ImageInput
from autovae.inference.serialization import create_model
from autovae.inference.trained_model import TrainedModel
from tests.factories import compose_design, load_small_images, write_images

BYTES = load_small_images()[:60, 0]
UNIT = BYTES / np.float32(255)
WORDS = BYTES.astype(np.uint16) * 200 + 7
SERIES = np.random.default_rng(0).normal(5, 1, (60, 10, 2)) * [1, 1000]


def load_data(source, **settings):
    if isinstance(source, np.ndarray):
        np.save("data.npy", source)
        source = "data.npy"
    return load_custom(DatasetSettings(name="custom", **settings), Path(source), True)


def create_untrained_model(source, **settings):
    """An untrained network with the schema fitted on `source`."""
    data = load_data(source, **settings)
    overrides = "dataset=custom", "dataset.path=unused", "model.encoder=[8]", "model.decoder=[8]"
    likelihood = f"likelihood={'bernoulli' if data.schema.is_bounded else 'normal'}"
    return TrainedModel(create_model(compose_design(*overrides, likelihood), data.schema))


def set_pixel(images, index, value):
    images = images.copy()
    images[index, 3, 3] = value
    return images


@pytest.mark.parametrize(
    ("training_images", "atypical_image"),
    [
        (UNIT, set_pixel(UNIT, 0, 200)[0]),
        (UNIT, UNIT[0] / 3),
        (WORDS, WORDS[0] // 250),
        (WORDS, WORDS[0] // 2500),
        (WORDS // 16 + 9000, WORDS[0] // 250),
        (BYTES, BYTES[0] // 200),
        (BYTES // 10, BYTES[0]),
        (np.r_[UNIT[:5], 255 * UNIT], UNIT[7]),
    ],
)
def test_an_image_has_the_same_code_alone_and_in_a_batch(training_images, atypical_image):
    model, batch = (
        create_untrained_model(training_images),
        np.r_[atypical_image[None], training_images[:8]],
    )
    expected = torch.cat([model.encode(image[None]) for image in batch])
    torch.testing.assert_close(model.encode(batch), expected)


def test_bytes_and_unit_floats_are_accepted_by_any_model():
    images = np.r_[BYTES[:4], BYTES[:1] // 200]
    for training_images in (UNIT, BYTES, WORDS, WORDS // 16, 280 + 40 * UNIT):
        model = create_untrained_model(training_images)
        torch.testing.assert_close(model.encode(images), model.encode(images / 255))


@pytest.mark.parametrize(
    ("training_images", "images", "message"),
    [
        (UNIT, 255 * UNIT, "range is 0 to 1, .* range from 0 to 255"),
        (UNIT, BYTES.astype(np.int64), "range is 0 to 1, .* range from 0 to 255"),
        (BYTES, WORDS, "range is 0 to 255, .* range from 7 to 51007"),
        (BYTES, np.r_[255 * UNIT[:3], UNIT[:1]], "image 3 has values .*, but image 0 has"),
    ],
)
def test_other_units_are_refused_with_both_ranges(training_images, images, message):
    with pytest.raises(UserError, match=message):
        create_untrained_model(training_images).score(images)


@pytest.mark.parametrize("table", [False, True], ids=["images", "binary table"])
def test_the_score_falls_with_the_distance_outside_the_range(table):
    low, width = (0, 1) if table else (280, 40)
    examples = (UNIT[:, 7] > 0.5).astype(float) if table else low + width * UNIT
    model, example = create_untrained_model(examples), examples[:1].copy()
    for direction, edge in ((1, low + width), (-1, low)):
        scores = []
        for distance in (0, 0.1, 1, 100):
            example.flat[5] = edge + direction * distance * width
            scores.append(float(model.score(example)))
        assert (np.diff(scores) < -0.5).all()


def test_files_are_read_in_the_units_of_the_training_data():
    frames = WORDS // 16 + 9000
    directory = write_images("frames", frames[:10])
    for model in (
        create_untrained_model(frames),
        create_untrained_model(write_images("all", frames)),
    ):
        (chunk,) = ImageInput(directory, model.vae, mask_transparent=False).iterate_chunks()
        torch.testing.assert_close(
            model.vae.encode(chunk.examples).center, model.encode(frames[:10])
        )


@pytest.mark.parametrize(
    ("images", "message"),
    [
        (set_pixel(UNIT, 37, 200), "Image 37 of data.npy has the value 200"),
        (set_pixel(UNIT, [37, 38, 39], [-9999, -50, -7]), "Image 37 .* -9999"),
        (set_pixel(UNIT, slice(None), 200), "has the value 200"),
        (UNIT + 200 * (np.random.default_rng(0).random(UNIT.shape) < 0.005), "has the value 20"),
        (np.r_[UNIT[:37], 255 * UNIT[37:38], UNIT[38:]], "Image 37"),
        (set_pixel(WORDS // 16, 37, 65535), "Image 37 .* 65535"),
    ],
)
def test_training_outliers_that_determine_the_range_are_named(images, message):
    with pytest.raises(UserError, match=message):
        load_data(images)


def test_value_range_clips_a_named_outlier_file():
    images = set_pixel(BYTES.astype(np.uint16) * 16, 37, 65535)
    write_images("scans/train", images, lambda image, path: tifffile.imwrite(path, image))
    write_images("scans/test", images[:5])
    with pytest.raises(UserError, match=r"37\.png has the value 65535.*value_range=\[0,4080\]"):
        load_data("scans")
    actual = load_data("scans", value_range=(0, 4080)).train.values
    np.testing.assert_array_equal(np.sort(actual, None), np.sort(set_pixel(BYTES, 37, 255), None))


@pytest.mark.parametrize("images", [UNIT[:4], BYTES[:4]], ids=["floats", "bytes"])
def test_masked_values_are_missing(images):
    model, mask = create_untrained_model(UNIT), np.random.default_rng(0).random(images.shape) < 0.3
    masked = np.ma.array(np.where(mask, 77, images).astype(images.dtype), mask=mask)
    expected = np.where(mask, np.float32("nan"), UNIT[:4])
    for values in (masked, list(masked)):
        torch.testing.assert_close(model.score(values), model.score(expected))
        torch.testing.assert_close(model.impute(values), model.impute(expected))


def test_long_doubles_are_read():
    table = SERIES[:, 0]
    assert load_data(table.astype(np.longdouble)).fingerprint == load_data(table).fingerprint


@pytest.mark.parametrize(
    "array",
    [
        *(SERIES, SERIES.transpose(0, 2, 1), SERIES / 1e4, SERIES[..., [0, 0]] + [0, 1000]),
        np.stack([UNIT, 1000 * UNIT], -1) + np.random.default_rng(0).random((60, 14, 14, 2)),
    ],
    ids=["features last", "features first", "within [0, 1]", "offset", "channels"],
)
def test_features_of_different_scales_need_a_modality(array):
    with pytest.raises(UserError, match=r"dataset\.modality=table.*dataset\.modality=image"):
        load_data(array)
    assert len(load_data(array, modality="image").shape) == 3
    data = load_data(array, modality="table")
    np.testing.assert_allclose(data.train.values.std(0, correction=0), 1, rtol=1e-4)
    model = create_untrained_model(array, modality="table")
    assert model.sample(3).shape == (3, *array.shape[1:])
    incomplete = np.where(np.arange(array.size).reshape(array.shape) % 7, array, np.nan)
    imputed = model.impute(incomplete[:3], samples=2).images.numpy()
    assert np.isfinite(imputed).all()
    np.testing.assert_array_equal(
        np.where(np.isnan(incomplete[:3]), np.nan, imputed), incomplete[:3]
    )


def test_more_samples_than_fit_in_memory_are_refused():
    with pytest.raises(UserError, match="n=1000000000000 needs"):
        create_untrained_model(UNIT).sample(10**12)
