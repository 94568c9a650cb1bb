"""Copies stay on one side of a split; rows that repeat by chance are split at random."""

import json
from pathlib import Path

import numpy as np
import pytest
import torch

import autovae
from autovae.config.design import DatasetSettings
from autovae.data.arrays import LazyArray
from autovae.data.duplicates import find_copy_groups
from autovae.data.loading import load_custom
from autovae.data.splits import create_splits
from tests.factories import create_color_images, write_images

RNG = np.random.default_rng(0)
CONTINUOUS = RNG.normal(size=(200, 5))
WITH_COPIES = {
    "continuous": np.tile(CONTINUOUS, (2, 1)),
    "one column": np.tile(CONTINUOUS[:, :1], (2, 1)),
    "mixed": np.c_[CONTINUOUS[:, 0], CONTINUOUS[:, 1:] > 0].repeat(3, 0),
    "missing values": np.tile(np.where(np.eye(200, 5), np.nan, CONTINUOUS), (2, 1)),
    "bits": np.tile(RNG.random((200, 24)) < 0.5, (2, 1)),
    "ten copies": CONTINUOUS[:30].repeat(10, 0),
    "some rows": np.r_[CONTINUOUS, CONTINUOUS[:40]],
    "one frequent row": np.r_[CONTINUOUS, np.ones((200, 5))],
    "images": np.tile(create_color_images(60), (2, 1, 1, 1)),
}
WITHOUT_COPIES = {
    "continuous": CONTINUOUS,
    "three flags": RNG.random((500, 3)) < 0.3,
    "twenty flags": RNG.random((3000, 20)) < 0.5,
    "sparse flags": RNG.random((2000, 100)) < 0.02,
    "ratings": RNG.integers(1, 6, (1000, 5)),
    "one column": RNG.poisson(4, (500, 1)),
    "two patterns": (RNG.random((1000, 1)) < 0.5) ^ (RNG.random((1000, 8)) < 0.02),
    "derived columns": RNG.normal(size=(6, 5))[RNG.integers(6, size=300)],
    "one-hot": np.eye(50)[RNG.integers(50, size=1000)],
    "correlated": RNG.normal(size=(2000, 1)) + 0.5 * RNG.normal(size=(2000, 16)) > 0,
    "correlated ratings": (RNG.normal(size=(1000, 1)) + RNG.normal(size=(1000, 6)) / 2).round(),
}


def load_path(path, **options):
    return load_custom(DatasetSettings(name="custom"), Path(path), True, **options)


def assert_disjoint_splits(data, example_count):
    splits = create_splits(data, None, 0.2)
    examples_by_split = splits.train, splits.validation, splits.test
    rows = [set(map(bytes, split.values.numpy())) for split in examples_by_split]
    assert len(set.union(*rows)) == sum(map(len, rows))
    assert sum(map(len, examples_by_split)) == example_count
    assert len(splits.test) == pytest.approx(0.1 * example_count, rel=0.2)
    assert len(splits.validation) == pytest.approx(0.2 * len(data.train), rel=0.2)


@pytest.mark.parametrize("name", WITH_COPIES)
def test_copies_stay_in_one_split(name):
    np.save("data.npy", WITH_COPIES[name])
    assert_disjoint_splits(load_path("data.npy"), len(WITH_COPIES[name]))


def test_copied_files_stay_in_one_split():
    for name in ("photos/originals", "photos/backup"):
        write_images(name, create_color_images(30))
    assert_disjoint_splits(load_path("photos"), 60)


@pytest.mark.parametrize("name", WITHOUT_COPIES)
def test_chance_repeats_are_not_copies(name):
    assert find_copy_groups([LazyArray.from_values(WITHOUT_COPIES[name])]) is None


def test_data_without_copies_keep_the_seeded_split():
    np.save("data.npy", flags := WITHOUT_COPIES["three flags"])
    expected = flags[np.random.RandomState(0).permutation(500)[:50]]
    assert torch.equal(load_path("data.npy").test.values, torch.tensor(expected).float())


def test_a_run_that_separated_copies_is_evaluated_on_its_own_split(cli, monkeypatch):
    np.save("data.npy", WITH_COPIES["continuous"])
    overrides = "dataset=custom", "dataset.path=data.npy", "train.epochs=1", "model.latent=2"
    with monkeypatch.context() as patch:
        patch.setattr("autovae.data.custom.find_copy_groups", lambda stacks: None)
        row = autovae.run(*overrides, "metrics=bounds", "device=cpu")
    assert row["data_fingerprint"] != load_path("data.npy").fingerprint
    result = cli("evaluate", f"run={row['run_id']}", "metrics=bounds", "device=cpu", "force=true")
    assert result.code == 0, result.err
    scores = json.loads(Path("outputs/runs", row["run_id"], "record.json").read_text())["scores"]
    assert (scores["elbo"], scores["validation_elbo"]) == (row["elbo"], row["validation_elbo"])
