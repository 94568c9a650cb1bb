from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import torch
from skimage.metrics import structural_similarity

import autovae
from autovae.data.dataset import Dataset
from autovae.data.examples import Examples
from autovae.data.loading import load_dataset
from autovae.data.schema import create_identity_schema
from autovae.data.splits import create_splits
from autovae.training.step import train_step
from autovae.training.trainer import Trainer
from tests.factories import (
    SHAPE,
    compose_design,
    compose_settings,
    create_small_model,
    create_step_state,
    load_small_examples,
    load_small_images,
)


@pytest.mark.parametrize("hidden_value", [float("nan"), 0.37])
def test_hidden_values_change_nothing_in_any_split(hidden_value, device):
    overrides = (
        "mask=ising",
        "mask.extra_rate=0.2",
        "train.epochs=2",
        "train.validation=0.2",
        "likelihood=beta",
    )
    design, images = compose_design(*overrides), load_small_examples(100).to_floats().to(device)

    def create_masked_splits(train_images, test_images, fraction):
        data = Dataset(
            Examples(train_images), Examples(test_images), create_identity_schema(SHAPE), ""
        )
        return create_splits(data, design.mask, fraction)

    def outcome(train_images, test_images):
        model, splits = (
            create_small_model(*overrides).to(device),
            create_masked_splits(train_images, test_images, 0.2),
        )
        trainer = Trainer(model, splits, compose_settings(*overrides))
        list(trainer.run())
        curve = trainer.history.curve
        return model.state_dict(), [point["validation"] for point in curve], splits.test.values

    masked = create_masked_splits(images, images, 0)
    changed = [
        images.where(s.observed_mask.bool(), hidden_value) for s in (masked.train, masked.test)
    ]
    torch.testing.assert_close(outcome(*changed), outcome(images, images), atol=0, rtol=0)


def test_the_loss_counts_observed_pixels_only():
    model, z = create_small_model(), torch.randn(2, 5, 4)
    expected, known = load_small_examples(5), torch.randint(2, (5, 196), dtype=torch.uint8)
    halves = [
        model.compute_log_likelihood(z, expected.apply_mask(half)) for half in (known, 1 - known)
    ]
    torch.testing.assert_close(sum(halves), model.compute_log_likelihood(z, expected))


@pytest.mark.parametrize("mask", ["ising", "random"])
def test_a_masked_run_imputes_better_than_mean_fill(tiny, mask):
    overrides = [*tiny, f"mask={mask}", "mask.rate=0.5", "train.epochs=60", "train.lr=0.01"]
    row = autovae.run(*overrides)
    assert row["rmse_corrected"] < row["rmse_weighted"] < row["rmse_single"] < row["rmse_mean_fill"]
    assert row["ssim_weighted"] > row["ssim_mean_fill"]

    design = compose_design(*overrides)
    splits = create_splits(load_dataset(design.dataset, Path("data")), design.mask, 0)
    train_known, known = (
        split.observed_mask.numpy().reshape(-1, 14, 14) for split in (splits.train, splits.test)
    )
    train_images, truth = np.split(load_small_images()[:, 0] / 255, [300])
    filled = np.where(known, truth, (train_images * train_known).sum(0) / train_known.sum(0))
    assert row["rmse_mean_fill"] == pytest.approx(
        np.sqrt(((filled - truth)[known == 0] ** 2).mean())
    )
    similarities = [
        structural_similarity(*pair, data_range=1) for pair in zip(filled, truth, strict=True)
    ]
    assert row["ssim_mean_fill"] == pytest.approx(np.mean(similarities), abs=1e-5)

    model = autovae.load(Path("outputs/runs", row["run_id"]))
    images, uncertainty = (x.numpy() for x in model.impute(np.where(known, truth, np.nan)))
    assert (images[known == 1] == truth[known == 1]).all()
    assert not uncertainty[known == 1].any()
    errors = np.abs(images - truth)[known == 0]
    assert np.sqrt((errors**2).mean()) == pytest.approx(row["rmse_corrected"], rel=0.03)
    assert np.sqrt((uncertainty[known == 0] ** 2).mean()) == pytest.approx(
        row["rmse_corrected"], rel=0.3
    )
    assert np.corrcoef(errors, uncertainty[known == 0])[0, 1] > 0.3


def test_the_best_epoch_on_validation_data_is_kept(tiny):
    overfitting = "train.validation=0.9", "train.lr=0.02", "train.precision=float32"
    row = autovae.run(*tiny, *overfitting, "train.epochs=200")
    curve = pd.read_csv(Path("outputs/runs", row["run_id"], "curve.csv"), index_col="epoch")
    assert row["kept_epoch"] == curve.validation.idxmax() < 150
    stopped = autovae.run(*tiny, *overfitting, f"train.epochs={row['kept_epoch']}")
    assert stopped["elbo"] == row["elbo"]
    assert row["validation_elbo"] == pytest.approx(curve.validation.max(), abs=1)


@pytest.mark.parametrize("prior_df", ["learned", "shared", 5])
@pytest.mark.parametrize("family", ["student_t", "multivariate_t"])
def test_the_row_records_the_degrees_of_freedom(tiny, family, prior_df):
    row = autovae.run(*tiny, f"posterior={family}", f"prior={family}", f"df.prior={prior_df}")
    assert row["df.prior"] == prior_df
    assert row["prior_df"] == 5 if prior_df == 5 else row["prior_df"] != pytest.approx(10, 1e-4)
    assert 2.1 < row["posterior_df"] < 200
    assert row["vr_bound"] == pytest.approx(row["elbo"], abs=0.6)
    model = autovae.load(Path("outputs/runs", row["run_id"]))
    assert model.vae.latent.prior_df().item() == row["prior_df"]


@pytest.mark.parametrize(
    ("preset", "printed"),
    [
        ("table1_gaussian", ([1453, 44], [44, 702], "tanh", 1e-3, 500, 200)),
        ("table1_student_t", ([1419, 42], [42, 759], "relu", 1e-4, 500, 150)),
        ("table2_gaussian", ([905, 24], [24, 902], "relu", 1e-3, 500, 300)),
        ("table2_student_t", ([1139, 463, 37], [37, 1308], "tanh", 1e-3, 4000, 300)),
    ],
)
def test_presets_are_the_printed_models(preset, printed):
    design = compose_design(f"preset={preset}")
    ((posterior, prior, nodes),), model, schedule = design.groups, design.model, design.train
    layers = [*model.encoder, nodes], [nodes, *model.decoder], model.activation
    assert (*layers, schedule.lr, schedule.batch_size, schedule.epochs) == printed
    assert posterior == prior == ("normal" if "gaussian" in preset else "multivariate_t")
    assert (design.dataset.name, schedule.validation) == ("fashion_mnist", 0.2)
    assert (design.mask and design.mask.rate) == (0.78 if "table2" in preset else None)


def test_extra_masks_hide_pixels_from_the_encoder_but_not_from_the_loss():
    overrides, examples = ("mask=random", "mask.extra_rate=0.3"), load_small_examples(200)
    model, calls = create_small_model(*overrides), []
    splits = create_splits(
        Dataset(examples, examples, create_identity_schema(SHAPE), ""), model.design.mask, 0
    )
    compute_objective = model.compute_objective
    model.compute_objective = lambda *inputs: calls.extend(inputs) or compute_objective(*inputs)
    train_step(replace(create_step_state(model, examples), splits=splits), torch.arange(200))
    batch, encoder_input, *_ = calls
    assert torch.equal(batch.observed_mask, splits.train.observed_mask)
    assert (encoder_input.observed_mask <= batch.observed_mask).all()
    assert encoder_input.observed_mask.sum() / batch.observed_mask.sum() == pytest.approx(
        0.7, abs=0.02
    )
