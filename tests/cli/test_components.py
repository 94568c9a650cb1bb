"""Prior classes and objectives, built in or from plugins, in each kind of command."""

import shlex
from pathlib import Path

import pandas as pd
import pytest

import autovae
from autovae.runs.searches import read_summaries

PLUGIN_FILES = {
    "prior/wide.yaml": "name: wide\nbase: normal\nscale: 2\n",
    "divergence/scaled.yaml": "name: scaled\nalpha: 0.5\n",
    "wide.py": """
import torch
import autovae

class Wide(autovae.Prior):
    def __init__(self, scale):
        super().__init__()
        self.scale = scale

    def log_prob(self, z, model):
        return torch.distributions.Normal(0, self.scale).log_prob(z).sum(-1)

    def sample(self, count, model):
        return self.scale * torch.randn(count, model.latent.out_features)
""",
    "scaled.py": """
import autovae

class Scaled(autovae.PenalizedObjective):
    def __init__(self, alpha):
        self.weight = alpha

    def compute_penalty(self, model, draws, kl):
        return self.weight * kl
""",
}
VAMP = "prior=vamp prior.pseudo_inputs=5"
PLUGINS = "prior=wide prior.scale=3 divergence=scaled divergence.alpha=0.2"


@pytest.fixture
def one_epoch(tiny, monkeypatch):
    monkeypatch.setattr("autovae.runtime.plugins._plugin_directory", None)
    for name, content in PLUGIN_FILES.items():
        (path := Path("mine", name)).parent.mkdir(parents=True, exist_ok=True)
        path.write_text(content)
    return [*tiny, "train.epochs=1", "model.latent=2"]


@pytest.mark.parametrize(
    ("design", "change"),
    [
        (f"{VAMP} posterior=laplace divergence=beta_tc", "prior.pseudo_inputs=6"),
        (f"{VAMP} pairs=logistic/normal:1+normal/normal:1 divergence=mmd", "divergence.weight=5"),
        ("divergence=free_bits divergence.group_size=25", "divergence.nats=1"),
        (PLUGINS, "prior.scale=4"),
    ],
)
def test_a_saved_config_repeats_the_run_and_takes_its_options(one_epoch, design, change):
    overrides = [*one_epoch, "plugins=mine", *design.split()]
    run_id = autovae.run(*overrides)["run_id"]
    flags = "-cd", f"outputs/runs/{run_id}", "-cn", "config", "plugins=mine", "metrics=bounds"
    assert autovae.run(*flags)["run_id"] == run_id
    assert (
        autovae.run(*flags, change)["run_id"] == autovae.run(*overrides, change)["run_id"] != run_id
    )


def test_a_grid_reports_undefined_designs_without_launching_them(cli, one_epoch):
    axes = "posterior=normal,uniform", "prior=normal,vamp", "divergence=beta_tc"
    result = cli("-m", *one_epoch, *axes)
    assert "2 ok, 1 failed, 1 skipped" in result.out
    assert result.err.count(" -> ") == 2


@pytest.mark.parametrize(
    "design",
    [
        "prior=vamp prior.pseudo_inputs=4,5 divergence=mmd divergence.weight=interval(0,9)",
        f"plugins=mine {PLUGINS}",
    ],
)
def test_a_search_keeps_the_prior_and_its_command_finds_the_run(cli, one_epoch, design):
    budget = "hydra.sweeper.n_trials=1", "search.finalists=1", "search.seeds=1"
    pairs = "search.pairs=[logistic/normal]"
    result = cli("sweep=auto", *one_epoch, *budget, pairs, *design.split())
    assert result.code == 0, result.err
    (summary,) = read_summaries(Path("outputs"))
    assert all(trial.value is not None for trial in summary.trials)
    assert set(pd.read_csv("outputs/results.csv").prior) <= {"vamp", "wide"}
    expected = f"{summary.winner[0].run_id}: ok (trained earlier)"
    assert expected in cli(*shlex.split(summary.command)[1:]).out


def test_help_lists_the_options_and_their_settings(cli, one_epoch):
    text = cli("--help", "plugins=mine", "prior=vamp", "divergence=scaled").out
    for expected in (
        "vamp, wide",
        "beta_tc, free_bits",
        "mmd",
        "pseudo_inputs: 500",
        "name: scaled",
    ):
        assert expected in text
