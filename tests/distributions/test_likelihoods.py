import mpmath
import numpy as np
import pytest
import torch
from scipy import special, stats

from autovae.distributions.likelihoods import LIKELIHOODS, create_likelihood
from tests.factories import compose_design

RAW = [-100, -20, -3, -0.2, 0, 1e-4, 0.7, 6, 20, 100]
PIXELS = [0, 1 / 255, 0.3, 0.5, 1]


def create_default(name):
    settings = compose_design(f"likelihood={name}").likelihood
    return create_likelihood(name, settings.options)


def create_grid(likelihood):
    """Return every combination of raw outputs and a pixel, as rows of one pixel each."""
    axes = [torch.tensor(RAW)] * likelihood.outputs + [torch.tensor(PIXELS)]
    rows = torch.cartesian_prod(*axes)
    return rows[:, :-1].clone().requires_grad_(), rows[:, -1:]


def compute_expected(name, raw, x):
    first, last, x = raw[:, 0], raw[:, -1], x[:, 0]
    loc, scale = special.expit(first), 0.01 + 0.99 * special.expit(last)
    a, b = (0.01 + 99.99 * special.expit(r + np.log(0.99 / 99)) for r in (first, last))
    return {
        "bernoulli": x * special.log_expit(first) + (1 - x) * special.log_expit(-first),
        "mse": stats.norm.logpdf(x, loc) + np.log(2 * np.pi) / 2,
        "mae": stats.laplace.logpdf(x, loc) + np.log(2),
        "normal": stats.norm.logpdf(x, loc, scale),
        "laplace": stats.laplace.logpdf(x, loc, scale),
        "beta": stats.beta.logpdf((255 * x + 0.5) / 256, a, b),
    }[name]


@pytest.mark.parametrize("name", sorted(set(LIKELIHOODS) - {"continuous_bernoulli"}))
def test_values_match_scipy_far_into_the_tails(name, device):
    raw, x = create_grid(likelihood := create_default(name))
    actual = likelihood.log_prob(raw.to(device), x.to(device))[:, 0].detach().cpu()
    expected = compute_expected(name, raw.detach().double().numpy(), x.double().numpy())
    np.testing.assert_allclose(actual, expected, rtol=1e-5, atol=2e-4 if name == "beta" else 2e-6)


@pytest.mark.parametrize("name", ["bernoulli", "mse", "normal", "beta"])
def test_gradients_match_differences_of_scipy(name):
    raw, x = create_grid(create_default(name))
    create_default(name).log_prob(raw, x).sum().backward()
    point, x = raw.detach().double().numpy(), x.double().numpy()
    for column, step in enumerate(1e-5 * np.eye(raw.shape[1])):
        delta = compute_expected(name, point + step, x) - compute_expected(name, point - step, x)
        np.testing.assert_allclose(raw.grad[:, column], delta / 2e-5, rtol=1e-4, atol=2e-4)


@pytest.mark.parametrize("name", LIKELIHOODS)
def test_everything_is_finite_at_the_edges_of_the_support(name):
    raw, x = create_grid(likelihood := create_default(name))
    log_prob, image = likelihood.log_prob(raw, x), likelihood.reconstruction(raw)
    log_prob.sum().backward()
    assert log_prob.isfinite().all()
    assert raw.grad.isfinite().all()
    assert ((image >= 0) & (image <= 1)).all()


@pytest.mark.parametrize("sign", [-1, 1])
@pytest.mark.parametrize("size", [0, 1e-4, 0.1, 0.4999, 0.5001, 2, 20, 100])
def test_continuous_bernoulli_matches_high_precision_quadrature(sign, size):
    likelihood = create_likelihood("continuous_bernoulli", {"logit_bound": 1000})
    raw = torch.tensor([sign * float(size)], requires_grad=True)
    with mpmath.workdps(30):
        mass, moment = (
            mpmath.quad(lambda x, n=n: x**n * mpmath.exp(raw.item() * x), [0, 0.5, 1])
            for n in (0, 1)
        )
        mean, expected = float(moment / mass), float(0.3 * raw.item() - mpmath.log(mass))
    log_prob = likelihood.log_prob(raw, torch.tensor([0.3]))
    log_prob.backward()
    assert log_prob.item() == pytest.approx(expected, rel=1e-6, abs=1e-6)
    assert raw.grad.item() == pytest.approx(0.3 - mean, abs=1e-6)
    assert likelihood.reconstruction(raw).item() == pytest.approx(mean, abs=1e-6)


def test_the_logit_bound_caps_the_continuous_bernoulli():
    likelihood = create_default("continuous_bernoulli")
    actual = likelihood.log_prob(torch.tensor([-100.0]), torch.zeros(1))
    assert actual.item() == pytest.approx(np.log(15.94), abs=1e-5)


@pytest.mark.parametrize("name", ["mse", "mae", "normal", "laplace", "beta"])
def test_reconstruction_is_the_mode(name):
    likelihood, x = create_default(name), torch.linspace(0, 1, 1001).double()[:, None, None]
    raw = 2 * torch.randn(200, likelihood.outputs).double()
    mode = likelihood.log_prob(raw, x).argmax(0) / 1000
    torch.testing.assert_close(likelihood.reconstruction(raw).float(), mode, atol=1e-3, rtol=0)


@pytest.mark.parametrize("name", ["continuous_bernoulli", "normal", "laplace", "beta"])
def test_moments_are_those_of_the_density(name):
    likelihood = create_default(name)
    raw = {"beta": [[2.0, 1.0]], "continuous_bernoulli": [[0.0], [-4.0]]}.get(name, [[1.0, -3.0]])
    raw = torch.tensor(raw).double()
    value_range = (-2, 3) if name in ("normal", "laplace") else (0, 1)
    x = torch.linspace(*value_range, 20_001).double()[:, None, None]
    mass = likelihood.log_prob(raw, x).softmax(0)
    mean = (mass * x).sum(0)
    expected = mean, (mass * (x - mean) ** 2).sum(0)
    torch.testing.assert_close(likelihood.moments(raw), expected, rtol=0.01, atol=0)


@pytest.mark.parametrize("logit", [-20, -3, 0, 0.01, 4])
def test_continuous_bernoulli_draws_follow_a_truncated_exponential(logit, device):
    likelihood = create_default("continuous_bernoulli")
    draws = likelihood.draw(torch.full((20_000,), float(logit), device=device))
    rate = min(abs(logit), likelihood.logit_bound)
    expected = stats.truncexpon(rate, scale=1 / rate) if rate else stats.uniform()
    assert stats.kstest((1 - draws if logit > 0 else draws).cpu(), expected.cdf).statistic < 0.015


@pytest.mark.parametrize("raw", [(0, 0), (1.5, 0.5), (-1, 2), (-8, -9), (6, 6)])
def test_beta_draws_follow_scipys_beta(raw, device):
    likelihood, raw = (
        create_default("beta"),
        torch.tensor([raw], dtype=torch.float32, device=device),
    )
    expected = stats.beta(*(value.item() for value in likelihood.compute_parameters(raw)))
    draws, levels = likelihood.draw(raw.expand(20_000, 2)).cpu().numpy(), np.linspace(0, 0.999, 50)
    expected_cdf = expected.cdf((255 * levels + 0.5) / 256)  # the tails lie on 0 and 1
    np.testing.assert_allclose((draws <= levels).mean(0), expected_cdf, atol=0.015)
