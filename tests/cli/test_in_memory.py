"""`autovae.fit` trains on data in memory, and writes no file."""

from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import torch

import autovae
from autovae import UserError
from autovae.training.trainer import Trainer
from tests.factories import create_color_images, write_documented_plugins

OVERRIDES = ("device=cpu", "model.encoder=[8]", "model.decoder=[8]", "train.epochs=2")
TABLE = np.random.default_rng(0).normal([0, 1000, -5], [1, 50, 3], (60, 3))
TABLE[::7, 1] = np.nan


def fit_and_sample(data, *overrides):
    return autovae.fit(data, *OVERRIDES, *overrides).sample(4, seed=0)


@pytest.mark.parametrize("data", [TABLE, create_color_images(30)], ids=["table", "images"])
def test_fit_writes_no_file_and_equals_a_run_on_the_same_training_split(data):
    actual = autovae.fit(data, *OVERRIDES)
    assert not list(Path().iterdir())
    np.savez("data.npz", train=data, test=data[:5])
    row = autovae.run(*OVERRIDES, "dataset=custom", "dataset.path=data.npz", "metrics=bounds")
    expected = autovae.load(f"outputs/runs/{row['run_id']}")
    assert (actual.vae.design, actual.vae.schema) == (expected.vae.design, expected.vae.schema)
    assert not actual.training
    assert torch.equal(actual.score(data), expected.score(data))


@pytest.mark.parametrize("override", ["mask=random", "dataset.binarise=true", "preset=iwae"])
def test_every_example_is_trained_on(override, monkeypatch):
    splits, run_trainer = [], Trainer.run
    monkeypatch.setattr(
        Trainer, "run", lambda self: splits.append(self.splits) or run_trainer(self)
    )
    autovae.fit(create_color_images(30), *OVERRIDES, "train.validation=0", override)
    assert (len(splits[0].train), len(splits[0].test)) == (30, 0)


def test_containers_of_equal_numbers_give_equal_models():
    table = np.c_[TABLE.round(), TABLE[:, 0] > 0]
    frame = pd.DataFrame(table).astype({0: int, 1: "Int64", 3: bool})
    expected = fit_and_sample(table)
    for data in (frame, torch.tensor(table, requires_grad=True), np.ma.masked_invalid(table)):
        assert torch.equal(fit_and_sample(data), expected)


def test_fit_is_reproducible_in_threads():
    overrides = ["seed=0", "seed=1"] * 2
    expected = [fit_and_sample(TABLE, override) for override in overrides[:2]]
    assert not torch.equal(*expected)
    with ThreadPoolExecutor(4) as pool:
        actual = list(pool.map(fit_and_sample, [TABLE] * 4, overrides))
    assert torch.equal(torch.stack(actual), torch.stack(expected * 2))


@pytest.mark.parametrize(
    ("override", "message"),
    [
        *[
            (override, f"{override} does not apply to autovae.fit")
            for override in (
                *("sweep=auto", "hydra/sweeper=optuna", "dataset=mnist", "dataset.path=photos"),
                *("output_dir=results", "tensorboard=true", "metrics.samples=10"),
            )
        ],
        ("seed=0,1", "seed=0,1 has several values"),
        ("-m", "-m is a flag"),
        ("train.epoch=3", "no setting train.epoch. Did you mean train.epochs"),
        ("df.prior=5", "df.prior=5 has no effect"),
        ("model=conv", "model=conv needs images"),
        ({"seed": 1}, "as a string"),
        ("train.lr=1e30", "Training diverged.* train.lr"),
    ],
)
def test_invalid_overrides_are_named(override, message):
    with pytest.raises(UserError, match=message):
        autovae.fit(TABLE, *OVERRIDES, override)


@pytest.mark.parametrize(
    ("data", "message"),
    [
        (pd.DataFrame(TABLE).assign(sex="F", day=pd.Timestamp(0)), r"numeric: sex \(.*\), day \("),
        (TABLE[:5], "data has 5 examples"),
        (TABLE[:, 0], r"shape \(60,\)"),
        (np.zeros((30, 2, 2, 2, 2)), r"shape \(30, 2, 2, 2, 2\)"),
        (TABLE.astype(str), "Give real numbers"),
        (torch.ones(30, 2, dtype=torch.complex64), "Give real numbers"),
        ([[1, 2], [3]], "same shape"),
        (np.nan_to_num(TABLE, nan=np.inf), "infinite"),
        ("table.npy", "table.npy.* dataset.path"),
    ],
)
def test_invalid_data_are_refused(data, message):
    with pytest.raises(UserError, match=message):
        autovae.fit(data, *OVERRIDES)


def test_plugins_are_fitted_and_checked():
    overrides = f"plugins={write_documented_plugins()}", "posterior=sech"
    assert autovae.fit(TABLE, *OVERRIDES, *overrides).vae.design.pairs == "sech/normal:20"
    autovae.check_components(*overrides)
    source = Path("mine/sech.py")
    source.write_text(source.read_text().replace("math.log(2 / math.pi)", "0"))
    with pytest.raises(UserError, match="integrates to"):
        autovae.check_components(*overrides)
