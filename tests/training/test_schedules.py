from collections import Counter
from pathlib import Path

import pandas as pd
import pytest
import torch

import autovae
from autovae.data.examples import Examples
from autovae.training.schedules import compute_learning_rate
from tests.factories import compose_design, create_failing_hook


def test_the_iwae_schedule_is_burdas():
    train = compose_design("preset=iwae_protocol").train
    rates = Counter(compute_learning_rate(train, epoch) for epoch in range(1, train.epochs + 1))
    assert list(rates.values()) == [3**stage for stage in range(8)]
    assert list(rates) == pytest.approx([1e-3 * 10 ** (-stage / 7) for stage in range(8)])


def test_in_warm_up_the_kl_counts_for_a_rising_fraction(tiny):
    row = autovae.run(*tiny, "train.epochs=6", "train.warmup=0.5")
    curve = pd.read_csv(Path("outputs/runs", row["run_id"], "curve.csv"))
    weights = -(curve["objective"] + curve["nll"]) / curve["kl"]
    assert weights.tolist() == pytest.approx([1 / 3, 2 / 3, 1, 1, 1, 1], abs=1e-3)
    assert row["elbo"] == pytest.approx(-row["nll"] - row["kl"])


def test_schedules_and_binarisation_continue_where_they_stopped(tiny, before_epoch):
    settings = [*tiny, "train.epochs=5", "train.warmup=1", "train.schedule=iwae"]
    settings += ["dataset.binarise=true", "checkpoint_seconds=0", "train.validation=0.2"]
    expected = autovae.run(*settings, "output_dir=whole")
    assert autovae.run(*settings, "train.schedule=null")["elbo"] > expected["elbo"] + 1
    before_epoch(create_failing_hook(KeyboardInterrupt, at=3))
    with pytest.raises(KeyboardInterrupt):
        autovae.run(*settings)
    assert autovae.run(*settings)["elbo"] == expected["elbo"]


def test_binarisation_draws_each_pixel_anew_with_its_grey_level():
    grey = Examples(torch.tensor([[0, 51, 204, 255]], dtype=torch.uint8).expand(20_000, -1))
    drawn = grey.binarize().to_floats()
    assert set(drawn.unique().tolist()) == {0, 1}
    assert drawn.mean(0).tolist() == pytest.approx([0, 0.2, 0.8, 1], abs=0.01)
    assert not torch.equal(grey.binarize().to_floats(), drawn)
