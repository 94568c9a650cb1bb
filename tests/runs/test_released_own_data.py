"""A working directory left by commit 2cb9db3, in format 1. Its files are never regenerated.

`expected.json` has the overrides of each run and the results that that commit computed.
"""

import json
import shutil
from pathlib import Path

import numpy as np
import optuna
import pandas as pd
import pytest
from PIL import Image

import autovae
from autovae.runs.job import Job
from autovae.runs.resources import Resources
from autovae.runs.results import rebuild_results
from autovae.runs.searches import read_summaries
from tests.factories import compose_settings

STORED_DIRECTORY = Path(__file__).with_name("format1_own_data")
EXPECTED = json.loads((STORED_DIRECTORY / "expected.json").read_text())
DATA_PATHS = {"images": "photos", "table": "table.npy", "masked": "gaps.npy"}
RUN_IDS = {
    "seed=0": "ntd62stkdu7l",
    "posterior=logistic prior=laplace likelihood=normal": "2bdrke7tpipv",
    "pairs=normal/normal:8+cauchy/cauchy:4 likelihood=beta": "moqugdihq5ut",
    "divergence=iwae divergence.dreg=true": "vx74mym7w2pz",
    "divergence=vr_max dataset.binarise=true": "dpy2t6uqcqth",
    "divergence=gvi train.warmup=0.3 train.lr=3e-4": "6py3nw5p5lep",
    "posterior=iaf prior=mixture": "3fn4xejlu3rt",
    "posterior=multivariate_t prior=multivariate_t df.prior=shared mask=ising": "v2ujwwfa5pdg",
    "model=conv dataset.size=16 seed=7": "dxwwscw7dwwm",
    "divergence=beta train.validation=0.2 train.patience=5 train.schedule=iwae": "t6o6tbp4m4cz",
}


@pytest.fixture(autouse=True)
def _copy_stored_directory(isolated):
    shutil.copytree(STORED_DIRECTORY, ".", dirs_exist_ok=True)


def test_run_ids_are_those_of_the_release():
    resources = Resources()
    jobs = {design: Job(compose_settings(*design.split()), resources) for design in RUN_IDS}
    assert {design: job.run_id for design, job in jobs.items()} == RUN_IDS


@pytest.mark.parametrize("name", DATA_PATHS)
def test_a_stored_run_is_found_finished_and_scores_the_same(name, before_epoch, cli):
    expected, epochs = EXPECTED["runs"][name], before_epoch(lambda *_: None)
    row = autovae.run(*expected["overrides"].split())
    assert (row["run_id"], row["elbo"], epochs) == (expected["run_id"], expected["elbo"], [])
    overrides = f"data_dir={DATA_PATHS[name]}", "metrics=bounds", "device=cpu", "force=true"
    assert cli("evaluate", f"run={row['run_id']}", *overrides).code == 0
    elbos = pd.read_csv("outputs/results.csv", index_col="run_id").elbo
    assert elbos[row["run_id"]] == pytest.approx(expected["elbo"], rel=1e-5)


@pytest.mark.parametrize("name", DATA_PATHS)
def test_a_stored_model_encodes_and_reconstructs_the_same(name):
    expected = EXPECTED["runs"][name]
    if name == "images":
        inputs, stride = np.array([[Image.open(f"photos/0{index}.png")] for index in (0, 1)]), 7
    else:
        inputs, stride = np.load(DATA_PATHS[name])[:3], 1
    model = autovae.load(Path("outputs/runs", expected["run_id"]))
    actual = model.encode(inputs).flatten(), model.reconstruct(inputs).flatten()[::stride]
    for values, key in zip(actual, ("latents", "reconstruction"), strict=True):
        assert values.tolist() == pytest.approx(expected[key], rel=1e-5, abs=1e-5)


def test_an_interrupted_run_resumes_to_the_result_of_an_uninterrupted_one(before_epoch):
    expected, epochs = EXPECTED["runs"]["interrupted"], before_epoch(lambda *_: None)
    row = autovae.run(*expected["overrides"].split())
    assert (row["run_id"], len(epochs)) == (expected["run_id"], 2)
    assert row["elbo"] == pytest.approx(expected["elbo"], rel=1e-5)


def test_the_results_file_is_rebuilt_as_stored_but_for_the_data_directory():
    expected = pd.read_csv("outputs/results.csv")
    expected["data_path"] = expected.data_path.str.removeprefix("/home/user/project/")
    rebuild_results(Path("outputs"))
    pd.testing.assert_frame_equal(pd.read_csv("outputs/results.csv")[expected.columns], expected)


def test_a_stored_study_continues(cli):
    (stored,) = read_summaries(Path("outputs"))
    assert cli(*EXPECTED["search"].split(), "hydra.sweeper.n_trials=4").code == 0
    (continued,) = read_summaries(Path("outputs"))
    assert (continued.trials[:3], len(continued.trials)) == (stored.trials, 4)
    storage = f"sqlite:///outputs/searches/{stored.name}/study.db"
    assert len(optuna.load_study(study_name=stored.name, storage=storage).trials) == 4
