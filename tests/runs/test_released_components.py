"""Weights and checkpoints of commit 2cb9db3 whose tensors have other names since format 2."""

import json
import shutil
from pathlib import Path

import pytest

import autovae

STORED_DIRECTORY = Path(__file__).with_name("format1_components")
EXPECTED = json.loads((STORED_DIRECTORY / "expected.json").read_text())


@pytest.mark.parametrize("name", EXPECTED)
def test_a_stored_model_samples_the_same_and_a_checkpoint_resumes(name, before_epoch):
    shutil.copytree(STORED_DIRECTORY, ".", dirs_exist_ok=True)
    expected, epochs = EXPECTED[name], before_epoch(lambda *_: None)
    samples = autovae.load(Path("finished/runs", expected["run_id"])).sample(1, seed=0)
    assert samples.flatten().tolist() == pytest.approx(expected["samples"], rel=1e-5)
    row = autovae.run(*expected["overrides"].split(), "output_dir=interrupted")
    assert (row["elbo"], len(epochs)) == (pytest.approx(expected["elbo"], rel=1e-5), 1)
