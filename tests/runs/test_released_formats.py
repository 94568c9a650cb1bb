"""What an earlier release stored must open whole. The files in `format1` are never regenerated."""

import shutil
from pathlib import Path

import optuna
import pandas as pd
import pytest
import torch

import autovae
from autovae.runs.directory import RunDirectory
from autovae.runs.identity import compute_run_id
from autovae.runs.results import rebuild_results
from autovae.runs.searches import read_summaries


@pytest.fixture
def outputs():
    return Path(shutil.copytree(Path(__file__).with_name("format1"), "outputs"))


def test_records_give_the_rows_that_were_stored(outputs):
    stored = pd.read_csv(outputs / "results.csv")
    rebuild_results(outputs)
    pd.testing.assert_frame_equal(pd.read_csv(outputs / "results.csv")[stored.columns], stored)


def test_ids_do_not_change_unless_the_revision_does(outputs, monkeypatch):
    for path in (outputs / "runs").iterdir():
        record = RunDirectory(path).read_record()
        monkeypatch.setattr("autovae.runs.identity.RESULTS_REVISION", record.revision)
        assert compute_run_id(record.design, record.data_fingerprint) == path.name


def test_weights_mean_what_they_meant(outputs):
    images = torch.linspace(0, 1, 2 * 49).view(2, 1, 7, 7)
    expected = pd.read_csv(outputs / "reconstructions.csv")
    for name, pixels in expected.items():
        actual = autovae.load(outputs / "runs" / name).reconstruct(images).flatten()
        assert actual.tolist() == pytest.approx(pixels.tolist(), abs=1e-5)


def test_the_search_and_its_study_open(outputs):
    (search,) = read_summaries(outputs)
    storage = f"sqlite:///{outputs}/searches/{search.name}/study.db"
    study = optuna.load_study(study_name=search.name, storage=storage)
    assert [trial.value for trial in study.trials] == [trial.value for trial in search.trials]
