"""The real command, in its own process."""

import subprocess
import sys
import zipfile
from pathlib import Path

import pandas as pd
import pytest

import autovae
from autovae.runtime.csv_format import format_csv
from tests.cli.forking import kill_when, start_command, wait_for_exit_codes
from tests.factories import command

PROJECT = Path(__file__).parents[2]


@pytest.mark.parametrize("arguments", [["--help"], ["evaluate", "--help"], ["posterior=gauss"]])
def test_help_and_unknown_names_import_nothing_slow(arguments):
    result = command(*arguments, PYTHONPROFILEIMPORTTIME="1")
    imported = {line.rpartition("|")[2].strip() for line in result.stderr.splitlines()}
    assert "hydra" in imported
    assert not imported & {"torch", "numpy", "pandas", "optuna"}
    assert ("Examples" in result.stdout) == ("--help" in arguments)
    assert "Traceback" not in result.stderr


def test_quick_metrics_continue_without_weights_and_evaluate_fills_them_in(
    cli, tiny, inception_weights, tmp_path
):
    offline = {"HF_HUB_OFFLINE": "1", "HF_HUB_CACHE": str(tmp_path / "empty")}
    result = command(*tiny, "metrics=quick", r"output_dir=my results, é \${x}", **offline)
    assert result.returncode == 0, result.stderr
    assert "FID and KID will be left empty" in result.stderr
    assert "ELBO" in result.stdout
    assert "\r" not in result.stderr  # no bars in a log
    assert pd.read_csv("my results, é ${x}/results.csv").fid.isna().all()

    (run,) = Path("my results, é ${x}/runs").iterdir()
    weights = f"metrics.weights={inception_weights['inception_tv']}"
    result = cli("evaluate", f"run={run}", weights, "metrics.samples=4")
    assert result.code == 0, result.err
    assert "inception_tv@" in result.out
    (row,) = pd.read_csv("my results, é ${x}/results.csv").itertuples()
    assert row.fid > 0
    assert row.fid_samples == 4


def test_concurrent_multiruns_share_the_work_and_lose_no_row(tiny):
    arguments = "-m", *tiny, "posterior=normal,laplace", "seed=0,1"
    assert wait_for_exit_codes([start_command(*arguments) for _ in range(2)]) == [0, 0]
    table = pd.read_csv("outputs/results.csv")
    assert len(table) == len(table.groupby(["posterior", "seed"])) == 4
    assert (table.status == "ok").all()


def test_a_killed_run_continues_to_the_same_row(cli, tiny):
    overrides = [*tiny, "train.epochs=60", "checkpoint_seconds=0"]
    pattern = "outputs/runs/*/checkpoint.safetensors"
    kill_when(start_command(*overrides), lambda: list(Path().glob(pattern)))
    assert "Continuing after epoch" in cli(*overrides).err
    expected = autovae.run(*overrides, "output_dir=uninterrupted")
    assert pd.read_csv("outputs/results.csv", dtype=str).elbo.tolist() == [repr(expected["elbo"])]


def test_without_a_compiler_it_still_runs(tiny, tmp_path):
    environment = {
        "CXX": str(tmp_path / "absent"),
        "TORCHINDUCTOR_CACHE_DIR": str(tmp_path / "empty"),
    }
    result = command(*tiny, "compile=true", **environment)
    assert result.returncode == 0, result.stderr
    assert "no working C++ compiler" in result.stderr
    assert not pd.read_csv("outputs/results.csv").compiled[0]


def test_the_wheel_runs_from_an_empty_directory(tmp_path):
    build = [sys.executable, "-m", "hatchling", "build", "-t", "wheel", "-d", tmp_path / "dist"]
    subprocess.run(build, cwd=PROJECT, check=True, capture_output=True)
    with zipfile.ZipFile(next((tmp_path / "dist").glob("*.whl"))) as wheel:
        wheel.extractall(tmp_path / "installed")
    (tmp_path / "installed/autovae/runtime/version.py").open("a").write("\n__version__ = 'wheel'\n")
    result = command("metrics=bounds", "train.epochs=1", PYTHONPATH=str(tmp_path / "installed"))
    assert result.returncode == 0, result.stderr
    assert pd.read_csv("outputs/results.csv").version[0] == "wheel"


def test_text_in_a_table_is_never_a_formula():
    assert format_csv([{"text": "=1+1", "number": -1.5}]) == "text,number\n'=1+1,-1.5\n"
