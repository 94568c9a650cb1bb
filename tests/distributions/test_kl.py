import math
from itertools import product

import pytest
import torch

from autovae import UserError, kl_divergence
from autovae.distributions import cross_entropy
from tests.references import FINITE_PAIRS, FINITE_PRIORS, SCIPY, integrate_kl

POINTS = [(0, 1), (0.7, 0.5), (-2, 2.5), (8, 1e-3), (-10, 0.02), (10, 10), (3, 2.5), (-0.2, 0.75)]
TABLE_III = {
    "normal": ["normal", "laplace", "logistic", "uniform", "gumbel", "exponential"],
    "laplace": ["normal", "laplace", "logistic", "exponential"],
    "cauchy": ["cauchy", "uniform"],
    "gumbel": ["normal", "uniform", "gumbel", "exponential"],
}


def is_finite(posterior, prior, loc, scale):
    if prior == "uniform":
        return abs(loc) + scale <= 1
    if (posterior, prior) == ("uniform", "exponential"):
        return loc >= scale
    return scale < 1 or not (prior == "gumbel" and posterior in ("laplace", "logistic"))


@pytest.mark.parametrize(("posterior", "prior"), FINITE_PAIRS)
def test_float32_kl_matches_quadrature(posterior, prior, device):
    for loc, scale in POINTS:
        loc = 0 if posterior == "exponential" else loc
        expected = math.inf
        if is_finite(posterior, prior, loc, scale):
            expected = integrate_kl(SCIPY[posterior](), SCIPY[prior](), loc, scale)
        actual = kl_divergence(posterior, prior, loc, torch.tensor(float(scale), device=device))
        assert actual.dtype == torch.float32
        assert actual.item() == pytest.approx(expected, rel=1e-5, abs=1e-5), (loc, scale)


@pytest.mark.parametrize(("posterior", "prior"), FINITE_PAIRS)
def test_float32_gradients_match_differences_of_the_quadrature(posterior, prior):
    has_location, step = posterior != "exponential", 1e-4
    centered = [] if prior == "exponential" else [(0.0, 0.5)]  # where |μ| is not differentiable
    for loc, scale in [(0.45 * has_location, 0.3), (0.9 * has_location, 0.01), *centered]:
        point = torch.tensor([loc, math.log(scale)], requires_grad=True)
        kl_divergence(posterior, prior, point[0], point[1].exp()).backward()

        def compute_reference(dloc, dlog, loc=loc, scale=scale):
            q, p = SCIPY[posterior](), SCIPY[prior]()
            return integrate_kl(q, p, loc + dloc, scale * math.exp(dlog))

        expected = (compute_reference(0, step) - compute_reference(0, -step)) / (2 * step)
        assert point.grad[1].item() == pytest.approx(expected, abs=1e-4)
        if has_location:
            expected = (compute_reference(step, 0) - compute_reference(-step, 0)) / (2 * step)
            assert point.grad[0].item() == pytest.approx(expected, abs=1e-4)


@pytest.mark.parametrize(("posterior", "prior"), FINITE_PAIRS)
def test_kl_is_never_negative_or_nan(posterior, prior):
    scale = 10 ** torch.empty(2000).uniform_(-3, 1)
    loc = torch.randn(2000) * 10 ** torch.empty(2000).uniform_(-2, 0.7)
    loc = loc * (posterior != "exponential")
    assert (kl_divergence(posterior, prior, loc, scale) > -1e-5).all()


def test_table_iii_needs_no_quadrature(monkeypatch):
    monkeypatch.delattr(cross_entropy, "integrate_cross_entropy")
    actual = [
        kl_divergence(q, p, 0, 0.5) for p, posteriors in TABLE_III.items() for q in posteriors
    ]
    assert len(actual) == 16
    assert all(0 < kl < math.inf for kl in actual)


@pytest.mark.parametrize(
    ("posterior", "prior"), [pair for pair in product(SCIPY, SCIPY) if pair not in FINITE_PAIRS]
)
def test_infinite_pairs_are_refused_with_the_reason_and_the_valid_priors(posterior, prior):
    reason = "support" if prior in ("uniform", "exponential") else "tails"
    with pytest.raises(UserError, match=reason) as error:
        kl_divergence(posterior, prior, 0, 0.5)
    suggested = str(error.value).rpartition(": ")[2].rstrip(".").split(", ")
    assert set(suggested) & set(SCIPY) == set(FINITE_PRIORS[posterior])


def test_an_infinite_element_leaves_the_others_gradients_finite():
    scale = torch.tensor([0.5, 2.0], requires_grad=True)
    kl_divergence("laplace", "gumbel", 0, scale)[0].backward()
    assert scale.grad.isfinite().all()


def test_arguments_broadcast_and_keep_double_precision():
    actual = kl_divergence("normal", "cauchy", torch.zeros(3, 1).double(), torch.ones(4))
    assert (actual.shape, actual.dtype) == ((3, 4), torch.float64)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (("normal", "normal", 0, 0), "positive"),
        (("exponential", "normal", 1, 1), "no location"),
        (("gauss", "normal", 0, 1), "Choose from normal"),
    ],
)
def test_bad_arguments_are_named(arguments, message):
    with pytest.raises(UserError, match=message):
        kl_divergence(*arguments)
