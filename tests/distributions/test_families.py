import numpy as np
import pytest
import torch
from scipy import stats

from autovae.distributions.pairs import FAMILIES
from tests.references import SCIPY, log_density

pytestmark = pytest.mark.parametrize("name", SCIPY)


def test_log_density_matches_scipy(name):
    x = np.array([-80, -10, -1.5, -0.3, 0, 1e-4, 0.99, 3, 80, 1e4])
    actual = FAMILIES[name]().log_prob(torch.tensor(x, dtype=torch.float32))
    np.testing.assert_allclose(actual, log_density(SCIPY[name](), x), rtol=1e-6, atol=1e-7)


def test_noise_has_the_distribution(name, device):
    noise = FAMILIES[name]().noise((50_000,), device).cpu()
    assert stats.kstest(noise, SCIPY[name]().cdf).pvalue > 1e-3


def test_stated_constants_match_scipy(name):
    family, reference = FAMILIES[name](), SCIPY[name]()
    assert family.entropy == pytest.approx(reference.entropy())
    assert family.support == reference.support()
    if name != "cauchy":
        assert (family.mean, family.variance) == pytest.approx(reference.stats("mv"))


@pytest.mark.parametrize("level", [0, 2**23 - 1])
def test_the_extreme_draws_are_finite_and_inside_the_support(name, level, monkeypatch):
    monkeypatch.setattr(
        torch, "randint", lambda _, shape, **options: torch.full(shape, level, **options)
    )
    family = FAMILIES[name]()
    assert family.log_prob(family.noise((1,), torch.device("cpu"))).isfinite().all()
