"""Epoch selection, divergence, limits, and networks that the loop must not break."""

import random
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import torch

import autovae
from autovae import UserError
from autovae.runtime.devices import use_precision
from autovae.runtime.seeding import CPU
from autovae.training.trainer import Trainer
from tests.factories import create_small_model

NETWORK_SOURCE = """
import math, random
import numpy as np
from torch import nn
import autovae

class Noise(nn.Module):
    def forward(self, x):
        return x + float(np.random.randn()) + random.random()

class Network(autovae.Network):
    shared = None

    def make_encoder(self, shape, outputs):
        self.shared = nn.Linear(8, 8)
        first, last = nn.Linear(math.prod(shape), 8), nn.Linear(8, outputs)
        return nn.Sequential(nn.Flatten(), first, {layer}, last)

    def make_decoder(self, nodes, shape):
        return nn.Sequential(nn.Linear(nodes, 8), {layer}, nn.Linear(8, math.prod(shape)))
"""
FROZEN_LIKELIHOOD_SOURCE = """
from dataclasses import dataclass
import autovae

@dataclass(frozen=True, slots=True)
class SquaredError(autovae.Likelihood):
    def log_prob(self, raw, x):
        return -((x - self.location(raw)) ** 2) / 2
"""


def write_plugin(group, source):
    Path("plugins", group).mkdir(parents=True)
    Path("plugins/own.py").write_text(source)
    Path("plugins", group, "own.yaml").write_text("name: own\n")
    return ["plugins=plugins", f"{group}=own"]


def use_network(tiny, layer):
    overrides = [override for override in tiny if not override.startswith("model.")]
    return [*overrides, *write_plugin("model", NETWORK_SOURCE.format(layer=layer))]


def test_selection_and_early_stopping_start_when_the_warmup_ends(tiny, monkeypatch):
    validation_objectives = iter(torch.tensor([9, 8, 7, 1, 2, 1, 1, 5]).double())
    monkeypatch.setattr(Trainer, "_measure_training_objective", lambda *_: 0)
    monkeypatch.setattr(Trainer, "_compute_mean_objective", lambda *_: next(validation_objectives))
    overrides = "train.epochs=10", "train.warmup=0.4", "train.validation=0.2", "train.patience=2"
    row = autovae.run(*tiny, *overrides)
    assert (row["kept_epoch"], row["epochs_trained"]) == (5, 7)


def test_a_run_that_ends_worse_than_it_began_has_diverged(tiny, before_epoch):
    before_epoch(lambda call, model: model.decoder[-1].bias.data.fill_(50))
    row = autovae.run(*tiny)
    assert (row["status"], row["elbo"]) == ("diverged", None)
    assert "before training" in row["error"]


@pytest.mark.parametrize("design", ["train.lr=1e-9", "divergence=beta divergence.beta=0"])
def test_a_run_that_learns_little_or_ignores_the_kl_has_not_diverged(tiny, design):
    assert autovae.run(*tiny, *design.split())["status"] == "ok"


def test_a_shared_prior_df_does_not_depend_on_the_slices_of_a_batch(tiny, monkeypatch):
    overrides = [*tiny, "pairs=student_t/student_t:2", "df.prior=shared", "force=true"]
    overrides += ["train.epochs=1", "train.batch_size=300", "train.precision=float32"]
    expected = autovae.run(*overrides)["prior_df"]
    monkeypatch.setattr("autovae.training.step.choose_slice_size", lambda *_: 70)
    assert autovae.run(*overrides)["prior_df"] == pytest.approx(expected, rel=1e-6)
    assert expected != pytest.approx(10, rel=1e-4)


def test_batch_normalisation_never_gets_one_example(tiny, monkeypatch):
    overrides = use_network(tiny, "nn.BatchNorm1d(8)")
    monkeypatch.setattr("autovae.training.step.choose_slice_size", lambda *_: 11)
    assert autovae.run(*overrides, "train.batch_size=23")["status"] == "ok"  # 300 = 13 × 23 + 1
    with pytest.raises(UserError, match=r"train\.batch_size"):
        autovae.run(*overrides, "train.batch_size=1")


@pytest.mark.parametrize("min_batch_size", [1, 2])
def test_a_partition_covers_each_example_once(min_batch_size):
    model = create_small_model()
    model.min_batch_size = min_batch_size
    for count, size in np.random.default_rng(0).integers([2, 1], 12, (100, 2)).tolist():
        chunks = [range(count)[rows] for rows in model.partition_batch(count, size)]
        assert [index for chunk in chunks for index in chunk] == list(range(count))
        assert all(min_batch_size <= len(chunk) <= max(size, 2) + 1 for chunk in chunks)


def test_tied_weights_are_saved_and_stay_tied(tiny):
    row = autovae.run(*use_network(tiny, "self.shared"))
    vae = autovae.load(Path("outputs/runs", row["run_id"]), plugins="plugins").vae
    assert vae.encoder[2].weight is vae.decoder[1].weight


def test_a_frozen_dataclass_is_a_valid_likelihood(tiny):
    row = autovae.run(*tiny, *write_plugin("likelihood", FROZEN_LIKELIHOOD_SOURCE))
    assert row["elbo"] == autovae.run(*tiny, "likelihood=mse")["elbo"]


def test_the_seed_determines_numpy_and_python_draws_and_the_callers_states_stay(tiny):
    overrides, elbos = [*use_network(tiny, "Noise()"), "force=true"], []
    for seed in (1, 2):
        np.random.seed(seed)
        random.seed(seed)
        elbos.append(autovae.run(*overrides)["elbo"])
        assert np.random.rand() == np.random.RandomState(seed).rand()
        assert random.random() == random.Random(seed).random()
    assert elbos[0] == elbos[1]


def test_runs_and_samples_in_threads_equal_serial_ones(tiny):
    def run_and_sample(seed, output_directory):
        row = autovae.run(*tiny, f"seed={seed}", f"output_dir={output_directory}")
        model = autovae.load(Path(output_directory, "runs", row["run_id"]))
        return row["elbo"], [model.sample(50, seed=index).sum().item() for index in range(20)]

    expected = [run_and_sample(seed, "serial") for seed in range(3)]
    with ThreadPoolExecutor(3) as executor:
        assert list(executor.map(run_and_sample, range(3), ["threads"] * 3)) == expected
    assert len(pd.read_csv("threads/results.csv")) == 3


def test_the_callers_float32_precision_is_suspended_and_restored(tiny, request):
    backends = torch.backends
    expected = autovae.run(*tiny, "train.precision=float32")
    operations = backends.cuda.matmul, backends.cudnn.conv, backends.mkldnn.matmul
    for operation, value in zip(operations, ("tf32", "ieee", "bf16"), strict=True):
        request.addfinalizer(
            partial(setattr, operation, "fp32_precision", operation.fp32_precision)
        )
        operation.fp32_precision = value
    actual = autovae.run(*tiny, "train.precision=float32", "force=true")
    assert (actual["elbo"], actual["ssim"]) == (expected["elbo"], expected["ssim"])
    with use_precision("float32", CPU):
        assert backends.mkldnn.matmul.fp32_precision == "ieee"
    assert backends.mkldnn.matmul.fp32_precision == "bf16"


@pytest.mark.parametrize(
    ("design", "key"),
    [
        ("divergence=iwae divergence.samples=10000 model.latent=10000", "divergence.samples"),
        ("posterior=iaf flow.steps=64 flow.hidden=4096 flow.context=4096", "flow.steps"),
        ("prior=mixture mixture.components=10000 model.latent=1000", "mixture.components"),
    ],
)
def test_settings_that_together_exceed_the_memory_are_refused(tiny, monkeypatch, design, key):
    monkeypatch.setattr("autovae.training.limits.get_memory_limit", lambda device: 4e9)
    with pytest.raises(UserError, match=key):
        autovae.run(*tiny, *design.split())
    assert not Path("outputs/runs").exists()


def test_a_failed_allocation_is_explained(tiny, before_epoch):
    before_epoch(lambda *_: torch.empty(2**60, dtype=torch.uint8))
    with pytest.raises(UserError, match=r"ran out of memory\. Lower train\.batch_size"):
        autovae.run(*tiny)
