import math

import mpmath
import pytest
import torch

from autovae.model.objectives.importance_weights import (
    compute_renyi_bound,
    normalize_weights,
    resample_weights,
)

ALPHAS = [-math.inf, -1, 0, 0.5, 1 - 1e-6, 1, 1 + 1e-6, 2, math.inf]


@pytest.mark.parametrize("alpha", [a for a in ALPHAS if math.isfinite(a) and a != 1])
def test_value_and_gradient_are_those_of_eq_7(alpha):
    log_weights = (5 * torch.randn(50) - 100).requires_grad_()
    with mpmath.workdps(40):
        powers = [mpmath.exp((1 - alpha) * mpmath.mpf(w)) for w in log_weights.tolist()]
        expected = float(mpmath.log(sum(powers) / 50) / (1 - alpha))
        weights = torch.tensor([float(power / sum(powers)) for power in powers])
    actual = compute_renyi_bound(log_weights, alpha)
    actual.backward()
    assert actual.item() == pytest.approx(expected, abs=5e-5)
    torch.testing.assert_close(log_weights.grad, weights, atol=1e-5, rtol=1e-4)
    torch.testing.assert_close(normalize_weights(log_weights, alpha), weights, atol=1e-5, rtol=1e-4)


def test_the_bound_falls_from_the_largest_weight_to_the_smallest_as_alpha_grows():
    log_weights = 1000 * torch.randn(20, 300)
    actual = torch.stack([compute_renyi_bound(log_weights, alpha) for alpha in ALPHAS])
    assert (actual.diff(dim=0) <= 0).all()
    assert torch.equal(actual[0], log_weights.amax(0))
    assert torch.equal(actual[-1], log_weights.amin(0))


@pytest.mark.parametrize("alpha", ALPHAS)
def test_one_sample_gives_the_elbo_at_every_order(alpha):
    log_weights = torch.randn(1, 9)
    torch.testing.assert_close(compute_renyi_bound(log_weights, alpha), log_weights[0])


@pytest.mark.parametrize("spread", [0, 1, 4, 1000])
@pytest.mark.parametrize("alpha", [-math.inf, 0, 0.5, 1, 2])
def test_resampled_weights_have_no_bias(alpha, spread, device):
    weights = normalize_weights(spread * torch.randn(20, 1, device=device), alpha)
    indices, resampled = resample_weights(weights.expand(-1, 40_000), 5)
    estimates = torch.zeros(20, 40_000, device=device).scatter_add(0, indices, resampled)
    torch.testing.assert_close(estimates.mean(1), weights[:, 0], atol=2e-3, rtol=0)
    assert (estimates.sum(0) - 1).abs().max() < 1e-4
    if (heavy := weights[:, 0] > 0.2001).any():  # always kept, as they are
        assert estimates[heavy].std(1).max() < 1e-3
