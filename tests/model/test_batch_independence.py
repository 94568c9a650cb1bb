"""An example's score and imputation do not depend on the other examples of its batch."""

import numpy as np
import pytest
import torch
from scipy import stats

from autovae.distributions.student_t import MultivariateT
from autovae.inference.trained_model import TrainedModel
from tests.factories import create_small_model, load_small_images


@pytest.mark.parametrize("family", ["normal", "gumbel", "student_t", "multivariate_t"])
def test_results_are_the_same_alone_and_at_any_index(family):
    model = TrainedModel(create_small_model(f"posterior={family}")).eval()
    images = load_small_images()[:7] / np.float32(255)
    images[:, :, 5] = np.nan
    for compute in (model.score, lambda batch: model.impute(batch).images):
        torch.testing.assert_close(compute(images[4:5]), compute(images)[4:5], atol=1e-4, rtol=1e-6)


def test_shared_multivariate_t_noise_follows_each_examples_distribution():
    noise = MultivariateT(torch.tensor([[3.0], [30.0]])).draw_shared_noise((20_000, 1, 5), "cpu")
    for index, df in enumerate((3, 30)):
        assert stats.kstest(noise[:, index].square().mean(1), stats.f(5, df).cdf).pvalue > 1e-3
