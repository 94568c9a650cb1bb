"""Hydra's own Optuna sweeper, used as its manual says."""

import re
from pathlib import Path

import pandas as pd
import pytest
from omegaconf import OmegaConf

SWEEP = ("-m", "hydra/sweeper=optuna", "hydra.sweeper.n_trials=3", "train.epochs=1")
GRID_SAMPLER = "hydra/sweeper/sampler=grid"


def read_best_trial():
    (path,) = Path().glob("outputs/sweeps/*/optimization_results.yaml")
    return OmegaConf.load(path)


@pytest.mark.parametrize(("direction", "sign"), [("minimize", -1), ("maximize", 1)])
def test_it_selects_by_the_validation_elbo(cli, tiny, direction, sign):
    result = cli(
        *tiny, *SWEEP, "train.lr=interval(1e-4,1e-2)", f"hydra.sweeper.direction={direction}"
    )
    assert result.code == 0, result.err
    rows = pd.read_csv("outputs/results.csv")
    assert rows[["status", "train.validation"]].values.tolist() == [["ok", 0.2]] * 3
    best_row = rows.loc[rows.validation_elbo.idxmax()]
    assert read_best_trial().best_value == pytest.approx(sign * best_row.validation_elbo)
    printed_rate = re.search(r"Best parameters: \{'train.lr': (.*)\}", result.out)[1]
    assert float(printed_rate) == pytest.approx(best_row["train.lr"])


@pytest.mark.usefixtures("stop_joblib_workers")
def test_a_diverged_trial_has_a_row_and_loses_under_joblib(cli, tiny):
    launcher = "hydra/launcher=joblib", "hydra.launcher.n_jobs=2", "hydra.sweeper.n_jobs=1"
    result = cli(*tiny, *SWEEP, *launcher, GRID_SAMPLER, "train.lr=choice(1e30,1e-3)")
    assert result.code == 0, result.err
    assert sorted(pd.read_csv("outputs/results.csv").status) == ["diverged", "ok"]
    assert read_best_trial().best_params == {"train.lr": 1e-3}


def test_a_sweep_without_a_finite_trial_fails(cli, tiny):
    result = cli(*tiny, *SWEEP, GRID_SAMPLER, "train.lr=1e30", "posterior=normal,cauchy")
    assert (result.code, "No trial trained to the end" in result.out) == (1, True)


def test_the_sweepers_own_refusal_is_a_message(cli, tiny):
    result = cli(*tiny, *SWEEP, GRID_SAMPLER, "train.lr=interval(0.1,0.2)")
    assert (result.code, "only supports discrete distributions" in result.err) == (2, True)
