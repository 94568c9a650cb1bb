"""Samples and multiple imputations come from the model's likelihood."""

from pathlib import Path

import numpy as np
import pytest
from scipy import stats

import autovae


def train_model(array, *overrides):
    np.save("data.npy", array)
    settings = "dataset=custom dataset.path=data.npy metrics=bounds device=cpu train.epochs=15"
    network = "model.encoder=[16] model.decoder=[16] model.latent=2 train.lr=0.01"
    row = autovae.run(*settings.split(), *network.split(), *overrides)
    return autovae.load(Path("outputs/runs", row["run_id"]))


@pytest.mark.parametrize(
    ("shape", "overrides"),
    [((6,), ()), ((8, 8), ()), ((8, 8), ("mask=random", "mask.rate=0.2"))],
)
def test_draws_for_data_of_0_and_1_are_0_or_1_at_their_rate(shape, overrides):
    data = (np.random.default_rng(0).random((400, *shape)) < 0.3).astype(np.float32)
    model, incomplete = train_model(data, *overrides), data.copy()
    incomplete[:, 0] = np.nan
    draws, uncertainty = (np.asarray(result) for result in model.impute(incomplete, draws=5))
    assert np.isin(draws, [0, 1]).all()
    assert draws[:, :, 0].mean() == pytest.approx(0.3, abs=0.05)
    assert uncertainty[:, 0].mean() == pytest.approx(stats.bernoulli(0.3).std(), abs=0.03)
    assert np.isin(model.sample(50, seed=0), [0, 1]).all() == (len(shape) == 1)


def test_draws_for_grey_images_stay_grey_under_the_bernoulli_loss():
    data = np.random.default_rng(0).random((100, 8, 8), np.float32)
    model = train_model(data)
    data[:, 0] = np.nan
    assert not np.isin(model.impute(data, draws=2)[0][:, :, 0], [0, 1]).any()


def test_imputed_draws_of_a_table_follow_a_beta_likelihood():
    distribution = stats.beta(1, 4)
    table = distribution.rvs((1000, 2), random_state=0)
    table[:10], table[10:20] = 0, 1
    model = train_model(table, "likelihood=beta")
    table[:, 0] = np.nan
    draws = np.asarray(model.impute(table, draws=5)[0])[..., 0].ravel()
    assert stats.kstest(draws, distribution.cdf).statistic < 0.05
