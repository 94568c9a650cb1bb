"""Runs through the Python interface: identity, reuse, resuming and failure."""

import json
import math
import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import torch
from hydra import compose, initialize_config_dir

import autovae
from autovae import UserError
from autovae.config.composition import compose_config, convert_settings
from autovae.config.settings import EvaluateSettings
from autovae.evaluation import inception_weights as weights
from autovae.runs.rescoring import evaluate_run
from autovae.runs.resources import Resources
from tests.factories import create_failing_hook, load_small_images, write_mnist

COLUMNS = """run_id status error dataset likelihood posterior prior pairs divergence alpha samples
seed elbo nll kl vr_bound fid kid feature_network fid_samples ssim train_seconds device version"""


def get_run_directory(row, output_dir="outputs"):
    return Path(output_dir, "runs", row["run_id"])


def remove_timing(row):
    return row | {"train_seconds": None}


def run_evaluate(*overrides):
    settings = convert_settings(
        EvaluateSettings, compose_config(["device=cpu", *overrides], "evaluate")
    )
    return evaluate_run(settings, Resources()).record.row()


@pytest.mark.parametrize("precision", ["float32", "bfloat16"])
def test_a_run_learns_and_fills_its_directory_and_row(tiny, precision, device):
    longer = "train.epochs=30", "train.lr=0.01", f"train.precision={precision}"
    row = autovae.run(*tiny, *longer, f"device={device}")
    mean_image = (load_small_images()[:300].mean(0) / 255).clip(1e-3, 1 - 1e-3)
    x = load_small_images()[300:] / 255
    independent_pixels = (x * np.log(mean_image) + (1 - x) * np.log1p(-mean_image)).sum() / 100
    assert row["status"] == "ok"
    assert independent_pixels + 10 < row["elbo"] < 0
    assert row["elbo"] == -(row["nll"] + row["kl"])
    assert row["vr_bound"] == pytest.approx(row["elbo"], abs=0.5)
    assert 0.3 < row["ssim"] < 1
    assert {path.name for path in get_run_directory(row).glob("[!.]*")} == {
        *("config.yaml", "record.json", "model.safetensors", "curve.csv"),
        *("curve.png", "samples.png", "reconstructions.png"),
    }
    table = pd.read_csv("outputs/results.csv")
    assert set(COLUMNS.split()) <= set(table.columns)
    assert table.elbo.tolist() == pytest.approx([row["elbo"]])


def test_the_seed_alone_decides_the_row_and_the_callers_generator_is_left_alone(tiny):
    state = torch.get_rng_state()
    first = autovae.run(*tiny)
    assert torch.equal(torch.get_rng_state(), state)
    torch.manual_seed(123)
    with torch.no_grad(), torch.autocast("cpu", torch.bfloat16):
        assert remove_timing(autovae.run(*tiny, "output_dir=other")) == remove_timing(first)
    assert autovae.run(*tiny, "seed=1")["elbo"] != first["elbo"]


def test_a_finished_run_is_not_trained_again_unless_forced(tiny, before_epoch):
    first = autovae.run(*tiny)
    (notes := get_run_directory(first) / "my notes.txt").write_text("keep")
    Path("outputs/results.csv").unlink()
    epochs = before_epoch(lambda *_: None)
    assert autovae.run(*tiny, "pairs=normal/normal:12+normal/normal:8", "compile=false") == first
    assert (len(epochs), len(pd.read_csv("outputs/results.csv"))) == (0, 1)
    assert remove_timing(autovae.run(*tiny, "force=true")) == remove_timing(first)
    assert (len(epochs), notes.read_text()) == (3, "keep")


def test_every_difference_between_runs_shows_in_their_ids_and_rows(tiny):
    base = [*tiny, "train.epochs=1", "likelihood=normal"]
    changes = {"train.lr": 0.002, "likelihood.scale_floor": 0.05, "model.decoder": "[8,8]"}
    first = autovae.run(*base)
    for key, value in changes.items():
        row = autovae.run(*base, f"{key}={value}")
        assert first[key] != row[key] == value
    write_mnist("data", images=load_small_images()[::-1])
    assert autovae.run(*base)["data_fingerprint"] != first["data_fingerprint"]
    assert pd.read_csv("outputs/results.csv").run_id.nunique() == 5


def test_an_infinite_alpha_survives_the_record_and_the_table(tiny):
    overrides = [*tiny, "divergence=vr_max", "divergence.samples=3"]
    row = autovae.run(*overrides)
    assert autovae.run(*overrides) == row
    assert pd.read_csv("outputs/results.csv").alpha[0] == row["alpha"] == -math.inf
    json.loads((get_run_directory(row) / "record.json").read_text(), parse_constant=pytest.fail)


@pytest.mark.parametrize("damage", [None, "truncated", "overwritten"])
def test_an_interrupted_run_continues_to_identical_weights(tiny, before_epoch, damage):
    overrides = [*tiny, "train.epochs=4", "checkpoint_seconds=0"]
    expected = autovae.run(*overrides, "output_dir=whole")
    before_epoch(create_failing_hook(KeyboardInterrupt, at=3))
    with pytest.raises(KeyboardInterrupt):
        autovae.run(*overrides)
    checkpoint = get_run_directory(expected) / "checkpoint.safetensors"
    if damage:
        tail = b"" if damage == "truncated" else b"\1" * 500
        checkpoint.write_bytes(checkpoint.read_bytes()[:-500] + tail)
    epochs = before_epoch(lambda *_: None)
    assert remove_timing(autovae.run(*overrides)) == remove_timing(expected)
    assert len(epochs) == (4 if damage else 2)
    actual, reference = (
        get_run_directory(expected, name) / "model.safetensors" for name in ("outputs", "whole")
    )
    assert actual.read_bytes() == reference.read_bytes()
    assert pd.read_csv(get_run_directory(expected) / "curve.csv").epoch.tolist() == [1, 2, 3, 4]


@pytest.mark.parametrize("epoch", [1, 3])
def test_a_diverged_run_says_so_and_keeps_its_last_good_weights(tiny, before_epoch, epoch):
    finite_weights = {}

    def corrupt_weights(call, model):
        if call == epoch:
            finite_weights.update(
                {name: weight.clone() for name, weight in model.state_dict().items()}
            )
            model.decoder[0].bias.data[0] = math.nan

    before_epoch(corrupt_weights)
    row = autovae.run(*tiny)
    assert (row["status"], row["elbo"], row["epochs_trained"]) == ("diverged", None, epoch - 1)
    assert f"epoch {epoch}" in row["error"]
    torch.testing.assert_close(
        autovae.load(get_run_directory(row)).vae.state_dict(), finite_weights, atol=0, rtol=0
    )


@pytest.mark.parametrize("likelihood", ["normal", "beta"])
@pytest.mark.parametrize("pair", ["cauchy/cauchy", "normal/gumbel", "exponential/normal"])
def test_a_huge_learning_rate_gives_finite_values_or_a_diverged_row(tiny, pair, likelihood):
    row = autovae.run(*tiny, "train.lr=1", f"pairs={pair}:8", f"likelihood={likelihood}")
    assert math.isfinite(row["elbo"]) if row["status"] == "ok" else row["status"] == "diverged"
    assert all(
        weight.isfinite().all() for weight in autovae.load(get_run_directory(row)).parameters()
    )


def test_a_crash_is_recorded_and_tried_again(tiny, before_epoch):
    before_epoch(create_failing_hook(RuntimeError("out of memory"), at=2))
    with pytest.raises(RuntimeError):
        autovae.run(*tiny)
    (failed,) = pd.read_csv("outputs/results.csv").itertuples()
    assert (failed.status, failed.error) == ("failed", "RuntimeError: out of memory")
    assert autovae.run(*tiny)["status"] == "ok"


def test_a_damaged_record_is_named_and_affects_no_other_run(tiny):
    (get_run_directory(autovae.run(*tiny)) / "record.json").write_text('{"format": 1, "run')
    with pytest.raises(UserError, match=r"record\.json is damaged"):
        autovae.run(*tiny)
    autovae.run(*tiny, "seed=1")
    assert sorted(pd.read_csv("outputs/results.csv").status) == ["failed", "ok"]
    assert autovae.run(*tiny, "force=true")["status"] == "ok"


def test_other_metrics_only_evaluate_and_every_score_is_kept(tiny, before_epoch, feature_counts):
    quick = "metrics=quick", "metrics.weights=weights"
    run = get_run_directory(autovae.run(*tiny))
    epochs = before_epoch(lambda *_: None)
    first = autovae.run(*tiny, *quick)
    second = run_evaluate(f"run={run}", *quick, "metrics.samples=40")
    assert (first["fid_samples"], second["fid_samples"]) == (100, 40)
    assert pd.read_csv("outputs/results.csv").fid[0] == pytest.approx(second["fid"])
    assert run_evaluate(f"run={run.name}", *quick) == first
    assert (len(epochs), feature_counts) == (0, [100, 100, 40, 40])
    assert run_evaluate(f"run={run}", *quick, "force=true") == first
    assert feature_counts[4:] == [100]  # the real images' features came from the cache


def test_a_moved_run_is_scored_only_on_its_own_data(tiny, feature_counts):
    moved = shutil.move(get_run_directory(autovae.run(*tiny)), "résultats (1)")
    assert run_evaluate(f"run={moved}", "metrics.weights=weights")["fid"] > 0
    write_mnist("data", images=load_small_images()[::-1])
    with pytest.raises(UserError, match="not those that run"):
        run_evaluate(f"run={moved}", "metrics=bounds")


def test_paper_metrics_without_their_weights_stop_before_training(tiny, server, monkeypatch):
    monkeypatch.setattr(weights, "URL_INCEPTION_V3", server.url + "absent.pth")
    with pytest.raises(UserError, match=r"metrics\.weights=<file>"):
        autovae.run(*tiny, "metrics=paper")
    assert not Path("outputs/runs").exists()


def test_it_runs_inside_another_hydra_application(tiny, tmp_path):
    (tmp_path / "theirs.yaml").write_text("mine: 1")
    with initialize_config_dir(str(tmp_path)):
        assert autovae.run(*tiny)["status"] == "ok"
        assert compose("theirs").mine == 1
