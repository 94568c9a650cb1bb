"""Paths in overrides, users' config directories, and a run's saved config."""

import os
import shutil
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import autovae
from autovae.config.arguments import quote_overrides
from autovae.config.composition.overrides import iterate_choices, parse_override

FORMAT_1 = Path(__file__).parents[1] / "runs" / "format1"
EXECUTION = ("metrics=bounds", "device=cpu")


@pytest.fixture
def table():
    for seed, name in enumerate(("a.npy", "b.npy")):
        np.save(name, np.random.default_rng(seed).normal(size=(60, 4)))
    return [*EXECUTION, "dataset=custom", "dataset.path=a.npy", "train.epochs=1"]


@pytest.mark.parametrize(
    ("argument", "multirun", "expected"),
    [
        ("output_dir=[2024]", False, ["[2024]"]),
        ("++output_dir=[old] runs (2)", True, ["[old] runs (2)"]),
        ("output_dir=2024", False, ["2024"]),
        ("output_dir=a,b", False, ["a,b"]),
        ("output_dir=a,b", True, ["a", "b"]),
        ("output_dir=runs, old", True, ["runs, old"]),
        ("output_dir=x,y/new", True, ["x,y/new"]),
        ("output_dir=${oc.env:A,b}/c", True, ["${oc.env:A,b}/c"]),
        ("dataset.path=x,y", True, ["x,y"]),
        ("dataset.path=é (1).npy,it's.npy", True, ["é (1).npy", "it's.npy"]),
        ("dataset.path='x,y','z'", True, ["x,y", "z"]),
        ("dataset.path=choice(a,b)", True, ["a", "b"]),
        ("dataset.path=caf\udce9.npy", False, ["caf\udce9.npy"]),
        ("dataset.path=${exists}", False, [r"\${exists}"]),
        ("hydra.sweeper.storage=db://a,b/c", True, ["db://a,b/c"]),
    ],
)
def test_text_values_reach_hydra_as_meant(argument, multirun, expected):
    Path("x,y").mkdir()
    Path("${exists}").touch()
    (override,) = quote_overrides([argument], multirun=multirun)
    assert [parse_override(line).value() for line in iterate_choices(override)] == expected


def test_a_sweep_over_paths_interpolates_and_expands_its_output_directory(cli, table, monkeypatch):
    monkeypatch.setenv("HOME", str(Path("home").absolute()))
    result = cli("-m", *table, "dataset.path=a.npy,b.npy", "seed=0,1", "output_dir=~/seed_${seed}")
    assert result.code == 0, result.err
    assert not Path("~").exists()
    for seed in (0, 1):
        rows = pd.read_csv(f"home/seed_{seed}/results.csv")
        assert (rows.seed.tolist(), rows.data_fingerprint.nunique()) == ([seed] * 2, 2)

    run_ids = ",".join(rows.run_id)
    result = cli("evaluate", "-m", f"run={run_ids}", "output_dir=~/seed_1", *EXECUTION)
    assert (result.code, result.out.count(": ok")) == (0, 2)


def test_time_and_hydra_interpolations_agree_between_planning_and_jobs(cli, table):
    output = "output_dir=${now:%f}/${hydra:runtime.choices.prior}"
    assert cli("-m", *table, "prior=normal,laplace", output).code == 0
    paths = sorted(Path().glob("*/*/results.csv"))
    assert len({path.parts[0] for path in paths}) == 1
    assert [pd.read_csv(path).prior.tolist() for path in paths] == [["laplace"], ["normal"]]


@pytest.mark.parametrize("run_id", ["6iusuugasanu", "h3cc542h2e2n"])
def test_a_config_in_format_1_names_its_run(cli, run_id):
    shutil.copytree(FORMAT_1, "outputs")
    result = cli("-cd", f"outputs/runs/{run_id}", "-cn", "config", *EXECUTION)
    assert f"Run {run_id}: ok (trained earlier)" in result.out


def test_a_saved_config_repeats_its_run_and_takes_overrides(table):
    design = "divergence=iwae", "divergence.gradient_samples=null", "train.clip_norm=inf"
    first = autovae.run(*table, *design, "posterior=iaf", "model.latent=3")
    config = Path("outputs/runs", first["run_id"], "config.yaml")
    lines = config.read_text().splitlines(keepends=True)
    # In format 1 the data's path is in the record alone.
    config.write_text("".join(line for line in lines if not line.startswith("  path:")))
    flags = f"--config-dir={config.parent}", *EXECUTION

    repeated = autovae.run(*flags, "output_dir=again")
    assert (repeated["run_id"], repeated["elbo"]) == (first["run_id"], first["elbo"])
    changes = "likelihood=mse", "prior=laplace", "train.lr=0.01"
    expected = autovae.run(*table, *design, "posterior=iaf", "model.latent=3", *changes)
    assert autovae.run(*flags, *changes)["run_id"] == expected["run_id"]


@pytest.mark.parametrize("name", ["config.yaml", "prior/normal.yaml"])
def test_a_users_config_that_hydra_would_ignore_is_refused(cli, name):
    Path("configs/prior").mkdir(parents=True)
    Path("configs", name).write_text("seed: 3")
    result = cli("-cd", "configs")
    assert (result.code, f"{name} has the name of" in result.err) == (2, True)


@pytest.mark.parametrize("prefix", ["\ufeff", "---\n", "# Résumé\n\n"])
def test_a_package_directive_need_not_start_the_file(cli, prefix):
    Path("configs/experiment").mkdir(parents=True)
    text = f"{prefix}# @package _global_\nseed: 3"
    Path("configs/experiment/mine.yaml").write_text(text, encoding="utf-8")
    assert cli("-cd", "configs", "+experiment=mine", "--cfg", "job", "-p", "seed").out == "3\n"


def test_a_config_that_is_not_utf_8_is_named(cli):
    Path("configs/preset").mkdir(parents=True)
    Path("configs/preset/mine.yaml").write_text("# Résumé", encoding="latin-1")
    assert "Cannot read the config preset/mine" in cli("-cd", "configs", "preset=mine").err


def test_a_closed_output_pipe_does_not_fail_a_run(table, before_epoch, monkeypatch):
    read_descriptor, write_descriptor = os.pipe()
    os.close(read_descriptor)
    before_epoch(lambda *_: print("from a plugin", flush=True))
    with os.fdopen(write_descriptor, "w", buffering=1) as pipe, monkeypatch.context() as patch:
        patch.setattr(sys, "stdout", pipe)
        patch.setattr(sys, "stderr", pipe)
        assert autovae.run(*table)["status"] == "ok"
