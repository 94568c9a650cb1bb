"""Every likelihood, objective, mask and prior gives the results of commit 2cb9db3."""

import json
import math
from pathlib import Path

import pytest

import autovae

SHARED = "dataset.size=14 metrics=bounds device=cpu model.encoder=[16] model.decoder=[16]"
SHARED += " train.epochs=2 train.batch_size=300"
RECORDED = json.loads(Path(__file__).with_name("recorded_designs.json").read_text())


@pytest.mark.parametrize("design", RECORDED)
def test_id_scores_and_weights_are_the_recorded_ones(design):
    row = autovae.run(*SHARED.split(), *design.split(), "train.precision=float32")
    vae = autovae.load(Path("outputs/runs", row["run_id"])).vae
    weights = [*vae.encoder.parameters(), *vae.decoder.parameters()]
    row["weight_norm"] = math.hypot(*(weight.norm().item() for weight in weights))
    expected = dict(RECORDED[design])
    assert row["run_id"] == expected.pop("run_id")
    assert {key: row[key] for key in expected} == pytest.approx(expected, rel=1e-4, abs=1e-5)
