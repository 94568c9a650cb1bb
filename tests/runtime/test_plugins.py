import math
import sys
from pathlib import Path

import pandas as pd
import pytest
import torch
from scipy import stats

import autovae
from autovae import UserError
from autovae.inference.serialization import load_model
from autovae.runs.searches import read_summaries
from autovae.runtime.files import compute_fingerprint
from tests.factories import command, write_documented_plugins
from tests.references import SCIPY, integrate_kl


@pytest.fixture(autouse=True)
def plugin_directory(monkeypatch):
    monkeypatch.setattr("autovae.runtime.plugins._plugin_directory", None)
    return write_documented_plugins()


@pytest.mark.parametrize("prior", ["normal", "laplace", "cauchy", "logistic", "gumbel"])
def test_the_documented_family_pairs_with_each_prior(plugin_directory, prior):
    autovae.use_plugins(plugin_directory)
    for loc, scale in [(0.0, 0.3), (-2.0, 0.05), (1.5, 0.5)]:
        expected = integrate_kl(stats.hypsecant(), SCIPY[prior](), loc, scale)
        assert autovae.kl_divergence("sech", prior, loc, scale) == pytest.approx(expected, abs=1e-4)


def test_the_documented_family_has_its_infinite_pairs_and_works_as_a_prior(plugin_directory):
    autovae.use_plugins(plugin_directory)
    assert autovae.kl_divergence("sech", "gumbel", 0.0, 1.1) == math.inf
    for pair in [("sech", "uniform"), ("cauchy", "sech")]:
        with pytest.raises(UserError, match="infinite"):
            autovae.kl_divergence(*pair, 0.0, 0.5)
    expected = integrate_kl(stats.norm(), stats.hypsecant(), 1.0, 0.5)
    assert autovae.kl_divergence("normal", "sech", 1.0, 0.5) == pytest.approx(expected, abs=1e-5)


def test_the_documented_classes_train_in_a_sweeps_workers(tiny):
    settings = [item for item in tiny if not item.startswith("model.")]
    plugin_overrides = (
        "plugins=mine",
        "posterior=sech",
        "likelihood=huber",
        "model=normed",
        "model.width=8",
    )
    result = command(
        *settings, *plugin_overrides, "engine=joblib", "hydra.launcher.n_jobs=2", "seed=0,1"
    )
    assert result.returncode == 0, result.stderr
    rows = pd.read_csv("outputs/results.csv")
    settings = rows[["posterior", "likelihood.delta", "model.width"]].values.tolist()
    assert settings == 2 * [["sech", 0.1, 8]]
    run = f"outputs/runs/{rows['run_id'][0]}"
    with pytest.raises(UserError, match="plugins=<directory>"):  # loading runs no plugin
        autovae.load(run)
    assert autovae.load(run, plugins="mine").sample(2).shape == (2, 1, 14, 14)


def test_an_edited_class_is_a_new_design(tiny, plugin_directory):
    def train():
        return autovae.run(*tiny, "plugins=mine", "likelihood=huber")

    first, path = train(), plugin_directory / "huber.py"
    assert train() == first
    path.write_text(path.read_text().replace("return -", "return -2 * "))
    assert train()["nll"] > 1.3 * first["nll"]


def test_a_file_that_hydra_would_ignore_is_refused(tiny):
    Path("mine/posterior/normal.yaml").write_text("name: sech")
    with pytest.raises(UserError, match=r"normal\.yaml has the name"):
        autovae.run(*tiny, "plugins=mine")


@pytest.mark.parametrize(
    ("content", "cause"), [("name: [sech", r"sech\.yaml.*line 1"), ("", "needs a line `name:")]
)
def test_a_broken_yaml_file_is_named(tiny, content, cause):
    Path("mine/posterior/sech.yaml").write_text(content)
    with pytest.raises(UserError, match=cause):
        autovae.run(*tiny, "plugins=mine", "posterior=sech")


SCALED_NORMAL = """
import math

import torch

import autovae


class ScaledNormal(autovae.Family):
    def __init__(self, width):
        self.width = width

    def noise(self, shape, device):
        return self.width * torch.randn(shape, device=device)

    def log_prob(self, x):
        return -((x / self.width) ** 2) / 2 - math.log(self.width * math.sqrt(2 * math.pi))
"""
WEIGHTED_ERROR = """
import autovae
{import_statement}


class WeightedError(autovae.Likelihood):
    def log_prob(self, raw, x):
        return -{weight} * (raw.sigmoid() - x) ** 2
"""


def write_files(directory, contents):
    for name, content in contents.items():
        (directory / name).parent.mkdir(parents=True, exist_ok=True)
        (directory / name).write_text(content)


def test_a_familys_constructor_receives_its_options(cli, tiny, plugin_directory):
    option = "name: scaled\nwidth: 1"
    files = {"prior/scaled.yaml": option, "posterior/scaled.yaml": option}
    write_files(plugin_directory, {"scaled.py": SCALED_NORMAL, **files})
    arguments = *tiny, "train.epochs=1", "plugins=mine", "prior=scaled", "posterior=scaled"
    assert "2 ok" in cli("-m", *arguments, "posterior.width=2", "prior.width=0.5,3").out
    rows = pd.read_csv("outputs/results.csv", index_col="run_id")
    assert sorted(rows["prior.width"]) == [0.5, 3]
    for run_id, prior_width in rows["prior.width"].items():
        latent = load_model(Path("outputs/runs", run_id, "model.safetensors")).latent
        posterior = latent.create_posterior(torch.ones(1, latent.in_features))
        loc, scale = posterior.groups[0].loc[0, 0].item(), posterior.groups[0].scale[0, 0].item()
        q, p = stats.norm(scale=2), stats.norm(scale=prior_width)
        expected = 20 * integrate_kl(q, p, loc, scale)
        assert posterior.compute_standard_kl().item() == pytest.approx(expected, rel=1e-4)
    assert "prior.depth: the scaled family takes width" in cli(*arguments, "+prior.depth=1").err


@pytest.mark.parametrize(
    ("import_statement", "weight"),
    [
        ("from weights import WEIGHT", "WEIGHT"),
        ("import losses.constants", "losses.constants.WEIGHT"),
        ("from . import weights as w", "w.WEIGHT"),
    ],
)
def test_a_module_that_a_plugin_imports_is_part_of_the_id(
    tiny, plugin_directory, import_statement, weight
):
    def train(contents):
        write_files(plugin_directory, contents)
        return autovae.run(*tiny, "train.epochs=1", "plugins=mine", "likelihood=weighted")

    first = train(
        {
            "weighted.py": WEIGHTED_ERROR.format(import_statement=import_statement, weight=weight),
            "likelihood/weighted.yaml": "name: weighted",
            "weights.py": "WEIGHT = 1",
            "losses/constants.py": "from weights import WEIGHT",
        }
    )
    assert train({"unused.py": "WEIGHT = 5"}) == first
    assert train({"weights.py": "WEIGHT = 9"})["nll"] > 5 * first["nll"]
    assert not {"weights", "losses"} & sys.modules.keys()


def test_the_code_hash_of_a_single_file_is_that_of_its_content(tiny, plugin_directory):
    row = autovae.run(*tiny, "train.epochs=1", "plugins=mine", "likelihood=huber")
    assert row["plugin_code"] == compute_fingerprint((plugin_directory / "huber.py").read_bytes())


def test_a_plugin_that_cannot_be_imported_is_named(tiny, plugin_directory):
    write_files(plugin_directory, {"huber.py": "\nimport absent_library"})
    with pytest.raises(UserError, match=r"No module named 'absent_library'.*huber\.py, line 2"):
        autovae.run(*tiny, "plugins=mine", "likelihood=huber")


def test_a_study_holds_one_version_of_a_plugin(cli, tiny, plugin_directory, before_epoch):
    source = (plugin_directory / "huber.py").read_text()
    original = {"huber.py": source, "likelihood/huber.yaml": "name: huber\ndelta: 0.1"}
    edited = {
        "huber.py": source.replace("return -", "return -2 * "),
        "likelihood/huber.yaml": "name: huber\ndelta: 5",
    }
    arguments = (
        *("sweep=auto", *tiny, "train.epochs=1", "plugins=mine", "likelihood=huber"),
        *("divergence=kl,beta", "hydra.sweeper.n_trials=3", "search.finalists=1", "search.seeds=1"),
    )
    write_files(plugin_directory, original)
    assert cli(*arguments, "output_dir=unedited").code == 0
    before_epoch(lambda *_: write_files(plugin_directory, edited))
    assert cli(*arguments).code == 0
    (actual,), (expected,) = read_summaries(Path("outputs")), read_summaries(Path("unedited"))
    assert (actual.trials, actual.winner) == (expected.trials, expected.winner)


def test_an_edit_to_a_searched_option_starts_another_study(cli, tiny, plugin_directory):
    arguments = (
        *("sweep=auto", *tiny, "train.epochs=1", "plugins=mine", "likelihood=mse,huber"),
        *("search.objective=ssim", "hydra.sweeper.n_trials=1", "search.seeds=1"),
    )
    assert cli(*arguments).code == 0
    write_files(plugin_directory, {"likelihood/huber.yaml": "name: huber\ndelta: 5"})
    assert cli(*arguments).code == 0
    assert len(read_summaries(Path("outputs"))) == 2
