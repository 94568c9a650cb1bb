"""The divergences of generalised VI, against SciPy's integrals of their definitions."""

import math
import warnings
from functools import partial
from itertools import pairwise

import numpy as np
import pytest
import torch
from scipy import integrate, optimize, stats

from autovae import UserError
from autovae.distributions.divergence_limits import compute_divergence_scale_limit
from autovae.distributions.divergences import compute_divergence
from autovae.distributions.pairs import FAMILIES, Pair
from tests.references import FINITE_PAIRS, SCIPY, integrate_kl, log_density

KINDS = [
    *(("renyi", order) for order in (0.25, 0.5, 2)),
    *((kind, order) for kind in ("beta", "gamma") for order in (0.75, 1.5)),
    ("jeffreys", 1),
    ("fisher", 1),
]


def get_scale_limit(kind, order, q, p):
    pair = Pair.from_names(q, p)
    try:
        return min(compute_divergence_scale_limit(kind, order, pair), pair.scale_limit)
    except UserError:
        return 0


def compute_actual(kind, order, q, p, loc, scale):
    loc, scale = (torch.tensor([value], requires_grad=True) for value in (loc, scale))
    value = compute_divergence(kind, order, FAMILIES[q](), FAMILIES[p](), loc, scale)
    gradients = torch.autograd.grad(value, (loc, scale), materialize_grads=True)
    return value.item(), *(gradient.item() for gradient in gradients)


def integrate_over_support(integrand, q, loc, scale, limit=math.inf):
    low, high = np.clip(q.support(), -limit, limit)
    breakpoints = [x for x in (-30, 0, 30, -loc / scale) if low < x < high]
    starts, ends = np.array(list(pairwise(sorted({low, high, *breakpoints})))).T

    def masked_integrand(noise):
        return np.where(log_density(q, noise) > -1e5, integrand(noise), 0)

    with warnings.catch_warnings(action="ignore"):
        return integrate.tanhsinh(
            masked_integrand, starts, ends, atol=1e-12, minlevel=5
        ).integral.sum()


def integrate_powers(a, b, q, p, loc=0.0, scale=1.0, limit=math.inf):
    def integrand(noise):
        log_p = b * log_density(p, loc + scale * noise) if b else 0
        return np.exp(a * log_density(q, noise) + log_p) * scale ** (1 - a)

    return integrate_over_support(integrand, q, loc, scale, limit)


def compute_expected(kind, order, q, p, loc, scale):
    q, p = SCIPY[q](), SCIPY[p]()
    if kind == "renyi":
        return math.log(integrate_powers(order, 1 - order, q, p, loc, scale)) / (order - 1)
    if kind == "jeffreys":
        return integrate_kl(q, p, loc, scale) + integrate_kl(p, q, -loc / scale, 1 / scale)
    if kind == "fisher":

        def differentiate(distribution, x, step=1e-6):
            rise = log_density(distribution, x + step) - log_density(distribution, x - step)
            return rise / (2 * step)

        def integrand(noise):
            return (
                q.pdf(noise)
                * (differentiate(q, noise) / scale - differentiate(p, loc + scale * noise)) ** 2
            )

        return integrate_over_support(
            integrand, q, loc, scale, limit=1e4 if q.dist.name == "cauchy" else 200
        )
    terms = [
        integrate_powers(order, 0, q, p, loc, scale),
        integrate_powers(order, 0, p, p),
        integrate_powers(1, order - 1, q, p, loc, scale),
    ]
    posterior, prior, cross = terms if kind == "beta" else map(math.log, terms)
    return posterior / (order * (order - 1)) + prior / order - cross / (order - 1)


@pytest.mark.parametrize(("kind", "order"), KINDS)
def test_every_finite_case_is_the_integral_of_its_definition(kind, order):
    finite = [pair for pair in FINITE_PAIRS if get_scale_limit(kind, order, *pair)]
    assert len(finite) >= 8
    for q, p in finite:
        for loc, scale in [(0.5, 0.4), (0.8, 0.05)]:
            loc = 0.0 if q == "exponential" else loc
            scale = 0.6 if (kind, q) == ("jeffreys", "gumbel") else scale  # or float32 overflows
            value, *gradients = compute_actual(kind, order, q, p, loc, scale)
            expected = compute_expected(kind, order, q, p, loc, scale)
            assert value == pytest.approx(expected, rel=2e-3, abs=2e-4), (q, p, loc, scale)
            assert all(map(math.isfinite, gradients)), (q, p)


@pytest.mark.parametrize(("kind", "order"), [("renyi", 0.5), ("fisher", 1), ("gamma", 1.5)])
@pytest.mark.parametrize("pair", [("laplace", "laplace"), ("logistic", "normal")])
def test_gradients_are_those_of_the_integral(kind, order, pair):
    def compute_shifted(loc, scale):
        return compute_expected(kind, order, *pair, 0.5 + loc, 0.4 + scale)

    expected = [
        (compute_shifted(*step) - compute_shifted(*-step)) / 2e-3 for step in 1e-3 * np.eye(2)
    ]
    assert compute_actual(kind, order, *pair, 0.5, 0.4)[1:] == pytest.approx(
        expected, rel=1e-2, abs=1e-3
    )


def test_the_special_orders_of_table_iv():
    q, p, z = stats.logistic(0.5, 0.4), stats.laplace(), np.linspace(-40, 40, 800_001)

    def compute_renyi(order, posterior="logistic"):
        return compute_actual("renyi", order, posterior, "laplace", 0.5, 0.4)[0]

    hellinger = integrate.trapezoid((q.pdf(z) ** 0.5 - p.pdf(z) ** 0.5) ** 2, z) / 2
    chi_square = integrate.trapezoid((q.pdf(z) - p.pdf(z)) ** 2 / p.pdf(z), z)
    regret = -optimize.minimize_scalar(lambda x: p.logpdf(x) - q.logpdf(x), (0.2, 1)).fun
    assert compute_renyi(0) == 0
    assert compute_renyi(0, "uniform") == pytest.approx(
        -math.log(p.cdf(0.9) - p.cdf(0.1)), abs=1e-5
    )
    assert compute_renyi(0.5) == pytest.approx(-2 * math.log(1 - hellinger), abs=1e-5)
    assert compute_renyi(1) == pytest.approx(integrate_kl(stats.logistic(), p, 0.5, 0.4), abs=1e-5)
    assert compute_renyi(2) == pytest.approx(math.log(1 + chi_square), abs=1e-5)
    assert compute_renyi(math.inf) == pytest.approx(regret, abs=1e-5)


@pytest.mark.parametrize(("q", "p"), [pair for pair in FINITE_PAIRS if "uniform" not in pair])
def test_the_scale_limit_at_order_2_is_where_the_integral_diverges(q, p):
    """∫ q²/p is finite if and only if its integrand decays faster than 1/z on both sides."""
    limit = get_scale_limit("renyi", 2, q, p)

    def is_finite_at(scale):
        base, prior = SCIPY[q](), SCIPY[p]()
        sides = [side for side, end in zip((-1, 1), base.support(), strict=True) if math.isinf(end)]
        z = np.array(sides) * 150.0 * min(scale, 1) * np.array([[1], [2]])
        with np.errstate(over="ignore"):
            near, far = 2 * log_density(base, z / scale) - log_density(prior, z)
        return bool((far < near - math.log(2)).all())

    if limit == 0:
        assert not is_finite_at(0.5)
    elif math.isinf(limit):
        assert is_finite_at(3)
    else:
        assert is_finite_at(0.95 * limit)
        assert not is_finite_at(1.05 * limit)


@pytest.mark.parametrize(
    "case",
    [
        ("jeffreys", 1, "normal", "cauchy"),
        ("jeffreys", 1, "uniform", "normal"),
        ("fisher", 1, "uniform", "normal"),
        ("fisher", 1, "exponential", "gumbel"),
        ("beta", 0.5, "cauchy", "cauchy"),
        ("gamma", 0.75, "laplace", "normal"),
        ("renyi", math.inf, "logistic", "normal"),
        ("renyi", 0.5, "multivariate_t", "normal"),
    ],
)
def test_infinite_cases_are_refused(case):
    assert get_scale_limit(*case) == 0


@pytest.mark.parametrize(("kind", "order"), [("renyi", 0.5), ("gamma", 1.5), ("jeffreys", 1)])
def test_student_t_nodes_each_have_their_own_degrees_of_freedom(kind, order, monkeypatch):
    family, dfs = FAMILIES["student_t"], [3.0, 20.0]
    q, p = family(torch.tensor([dfs])), family(torch.tensor(5.0))
    loc, scale = torch.full((1, 2), 0.5), torch.full((1, 2), 0.4)
    actual = compute_divergence(kind, order, q, p, loc, scale)
    for value, df in zip(actual[0].tolist(), dfs, strict=True):
        monkeypatch.setitem(SCIPY, "q", partial(stats.t, df))
        monkeypatch.setitem(SCIPY, "p", partial(stats.t, 5))
        assert value == pytest.approx(compute_expected(kind, order, "q", "p", 0.5, 0.4), rel=1e-3)
