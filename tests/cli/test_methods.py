import shutil
from pathlib import Path

import pandas as pd
import pytest
from optuna.trial import FixedTrial

import autovae
from autovae.papers.methods import METHODS
from autovae.tuning.spaces import WideSpace
from tests.factories import compose_design


def test_one_sweep_trains_every_method_and_puts_them_on_one_scale(cli, tiny):
    overrides = (
        "metrics.likelihood_samples=200",
        "metrics.likelihood_examples=100",
        "model.latent=20",
    )
    assert cli("sweep=methods", *tiny, *overrides, "train.lr=0.01").code == 0
    rows = pd.read_csv("outputs/results.csv")
    assert len(rows) == len(METHODS)
    assert (rows["log_likelihood"] > rows["elbo"]).all()
    assert {"iaf", "laplace", "mixed"} < set(rows["posterior"])


def test_a_log_likelihood_is_added_later_kept_and_never_pooled_with_another(cli, tiny):
    first = autovae.run(*tiny)
    cli("evaluate", f"run={first['run_id']}", "metrics=likelihood", "metrics.likelihood_samples=20")
    assert autovae.run(*tiny)["likelihood_samples"] == 20
    autovae.run(*tiny, "seed=1", "metrics.likelihood_samples=2")
    report = cli("report").out
    assert "Log-likelihood [1]" in report
    assert "[2] 20 importance samples" in report


def test_the_wide_search_tries_flows_and_mixtures(cli, tiny):
    budget = "hydra.sweeper.n_trials=6", "search.finalists=1", "search.seeds=1"
    assert cli("sweep=wide", *tiny, *budget).code == 0
    report = cli("report", "table=searches").out
    assert "(0 failed)" in report
    for expected in ("flow.steps=2", "components=64", "warmup=0.1", "student_t/student_t"):
        assert expected in report


@pytest.mark.parametrize(("steps", "is_offered"), [(0, True), (2, False)])
def test_it_offers_dreg_only_where_that_is_valid(steps, is_offered):
    values = dict(zip(WideSpace.KEYS, (steps, 1, 0, True), strict=True))
    trial = FixedTrial({"normal/normal": 20, **values})
    overrides = WideSpace(("normal/normal",), 20, supports_dreg=True).suggest_overrides(trial)
    assert bool(compose_design(*overrides).divergence.dreg) == is_offered


@pytest.mark.parametrize(
    ("overrides", "cause"),
    [
        ("posterior=iaf prior=uniform posterior.base=uniform", "prior with full support"),
        ("posterior=iaf posterior.base=cauchy", "too heavy"),
        ("posterior=iaf divergence=gvi", "independent nodes"),
        ("posterior=uniform divergence.dreg=true", "dreg needs"),
        ("posterior=laplace divergence=gvi divergence.alpha=2", "infinite"),
        ("divergence=gvi divergence.kind=beta divergence.alpha=0", "no order"),
        ("posterior.base=laplace", "only with posterior=iaf"),
    ],
)
def test_incompatible_components_are_refused(cli, tiny, overrides, cause):
    result = cli(*tiny, *overrides.split())
    assert result.code == 2
    assert cause in result.err
    assert not Path("outputs").exists()


def test_a_sweep_continues_from_published_rows_and_never_overwrites_them(cli, tiny, before_epoch):
    search = "sweep=auto", *tiny, "hydra.sweeper.n_trials=2", "search.finalists=1", "search.seeds=1"
    cli(*search, "output_dir=paper")
    shutil.rmtree("paper/runs")
    Path("paper/.published").touch()
    rows, epochs = Path("paper/results.csv").read_text(), before_epoch(lambda *_: None)
    assert "Test set:" in cli(*search, "published=paper").out
    assert "1 finished earlier" in cli("-m", *tiny, "seed=0,1", "published=paper").out
    assert len(epochs) == 3  # those of seed 1
    assert " ± " in cli("report", "published=paper").out
    assert "holds published rows" in cli(*tiny, "output_dir=paper").err
    assert Path("paper/results.csv").read_text() == rows
