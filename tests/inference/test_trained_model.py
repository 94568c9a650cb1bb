import json
from pathlib import Path

import pytest
import torch

import autovae
from autovae import UserError
from tests.factories import load_small_images

IMAGES = load_small_images()[300:]


@pytest.fixture
def row(tiny):
    return autovae.run(*tiny, "train.epochs=20", "train.lr=0.01", "model.latent=5")


@pytest.fixture
def run(row):
    return Path("outputs/runs", row["run_id"])


def test_a_loaded_model_samples_encodes_reconstructs_and_scores(row, run):
    model = autovae.load(run)
    assert model.sample(3).shape == (3, 1, 14, 14)
    assert torch.equal(model.sample(3, seed=1), model.sample(3, seed=1))
    assert model.encode(IMAGES).shape == (100, 5)
    torch.testing.assert_close(model.encode(IMAGES[:, 0] / 255), model.encode(IMAGES))
    error = (model.reconstruct(IMAGES).numpy() - IMAGES / 255) ** 2
    assert error.mean() < 0.7 * (IMAGES / 255).var(0).mean()
    scores = model.score(IMAGES)
    assert row["elbo"] < scores.mean() < row["elbo"] + 3
    assert model.score(255 - IMAGES[:1]) < scores.min()


def test_images_of_another_range_or_shape_are_refused(run):
    model = autovae.load(run)
    with pytest.raises(UserError, match="range from -1 to 1"):
        model.score(IMAGES / 127.5 - 1)
    with pytest.raises(UserError, match="shape"):
        model.encode(torch.zeros(2, 1, 28, 28))


def test_damaged_weights_and_newer_formats_are_named(run):
    weights, record = run / "model.safetensors", run / "record.json"
    weights.write_bytes(weights.read_bytes()[:-9])
    with pytest.raises(UserError, match=r"model\.safetensors is damaged"):
        autovae.load(run)
    record.write_text(json.dumps({"format": 999}))
    with pytest.raises(UserError, match="Upgrade autovae"):
        autovae.runs.directory.RunDirectory(run).read_record()
    with pytest.raises(UserError, match="not a finished run"):
        autovae.load("outputs")
