import math

import mpmath
import numpy as np
import pytest
import torch
from scipy import integrate, special, stats

from autovae import Latent, UserError, kl_divergence
from autovae.distributions.special import digamma_difference, log_gamma_ratio
from autovae.distributions.student_t import (
    PRECISE_RULE,
    TRAINING_RULE,
    MultivariateT,
    StudentT,
    compute_t_kl,
)
from autovae.model.latent import DEFAULT_DF
from tests.factories import compute_log_ratio
from tests.references import SCIPY, integrate_kl

PAIRS = [
    *((name, "student_t") for name in [*SCIPY, "student_t"]),
    *(("student_t", name) for name in ["normal", "laplace", "cauchy", "logistic"]),
]


def compute_node_kls(posterior, prior, loc, scale, df, prior_df):
    """Return autovae's KL and SciPy's, ignoring the parameters that do not apply."""
    dfs = {"posterior_df": df} if posterior == "student_t" else {}
    dfs |= {"prior_df": prior_df} if prior == "student_t" else {}
    loc = loc * (posterior != "exponential")
    actual = kl_divergence(posterior, prior, loc, scale, **dfs)
    loc, scale, df, prior_df = (x.item() for x in (loc, scale, df, prior_df))
    q = stats.t(df) if posterior == "student_t" else SCIPY[posterior]()
    p = stats.t(prior_df) if prior == "student_t" else SCIPY[prior]()
    return actual, integrate_kl(q, p, loc, scale)


def integrate_isotropic_kl(loc, scale, df, prior_df, node_count):
    """Integrate the joint KL. With equal scales, z depends only on a radius and an angle."""

    def compute_log_t(square, df):
        constant = special.gammaln((df + node_count) / 2) - special.gammaln(df / 2)
        return (
            constant
            - node_count / 2 * np.log(np.pi * df)
            - (df + node_count) / 2 * np.log1p(square / df)
        )

    cosine, weights = special.roots_gegenbauer(300, (node_count - 2) / 2)

    def integrand(radius):
        square = loc**2 + 2 * loc * scale * radius * cosine + (scale * radius) ** 2
        log_p = np.average(compute_log_t(square, prior_df), weights=weights)
        density = stats.f.pdf(radius**2 / node_count, node_count, df) * 2 * radius / node_count
        return density * (compute_log_t(radius**2, df) - node_count * math.log(scale) - log_p)

    return sum(
        integrate.quad(integrand, *limits, epsabs=1e-11)[0] for limits in [(0, 9), (9, np.inf)]
    )


def compute_joint_kls(point, node_count):
    loc, scale, df, prior_df = point
    name = "multivariate_t"
    actual = kl_divergence(
        name, name, loc.expand(node_count) / node_count**0.5, scale, df, prior_df
    )
    return actual, integrate_isotropic_kl(*point.tolist(), node_count)


def assert_value_and_gradient_match(compute_kls, point):
    point = torch.tensor(point, requires_grad=True)
    actual, expected = compute_kls(point)
    assert actual.item() == pytest.approx(expected, rel=2e-5, abs=2e-5)
    actual.backward()
    for index, step in enumerate(1e-3 * point.detach().double().diag()):
        delta = compute_kls(point.double() + step)[1] - compute_kls(point.double() - step)[1]
        derivative = delta / (2 * step[index].item())
        assert point.grad[index].item() == pytest.approx(derivative, rel=1e-3, abs=1e-4), index


@pytest.mark.parametrize("point", [(0.7, 0.5, 5.0, 3.0), (-8, 0.01, 2.5, 30.0), (2, 6, 80.0, 1.2)])
@pytest.mark.parametrize(("posterior", "prior"), PAIRS)
def test_per_node_kl_and_all_its_gradients_match_integration(posterior, prior, point):
    assert_value_and_gradient_match(lambda x: compute_node_kls(posterior, prior, *x), point)


@pytest.mark.parametrize("point", [(1.5, 0.5, 5.0, 5.0), (6, 0.02, 2.2, 40.0), (0.3, 2, 150, 3.0)])
@pytest.mark.parametrize("node_count", [3, 42])
def test_joint_kl_and_all_its_gradients_match_integration(node_count, point):
    assert_value_and_gradient_match(lambda x: compute_joint_kls(x, node_count), point)


@pytest.mark.parametrize("prior", ["multivariate_t", "student_t", "normal", "laplace"])
def test_joint_kl_with_unequal_scales_matches_scipys_monte_carlo(prior):
    loc, scale = torch.randn(6), 0.05 + 1.5 * torch.rand(6)
    q = stats.multivariate_t(loc, np.diag(scale**2), df=7, seed=0)
    z = q.rvs(300_000)
    if prior == "multivariate_t":
        log_p = stats.multivariate_t(np.zeros(6), df=4).logpdf(z)
    else:
        log_p = (stats.t(4) if prior == "student_t" else SCIPY[prior]()).logpdf(z).sum(1)
    ratios = q.logpdf(z) - log_p
    actual = kl_divergence("multivariate_t", prior, loc, scale, 7, 4 if "_t" in prior else None)
    assert actual.item() == pytest.approx(ratios.mean(), abs=4 * stats.sem(ratios))


@pytest.mark.parametrize("name", ["student_t", "multivariate_t"])
def test_gradients_through_the_samples_reach_all_three_parameters(name, device):
    layer = Latent(f"{name}/{name}:4").to(device).eval()
    raw = 0.7 * torch.randn(layer.in_features, device=device) + 0.8
    raw[8:] = -1.5  # few degrees of freedom, where their gradient is large
    copies = raw.expand(200_000, -1).clone().requires_grad_()
    compute_log_ratio(layer.create_posterior(copies).draw(1)).sum().backward()
    kl = layer.create_posterior(raw.requires_grad_()).compute_standard_kl()
    (exact,) = torch.autograd.grad(kl, raw)
    error = copies.grad.std(0) / 200_000**0.5
    assert ((copies.grad.mean(0) - exact).abs() < 4 * error).all()
    assert (exact[8:].abs() > 8 * error[8:]).all()


@pytest.mark.parametrize("name", ["student_t", "multivariate_t"])
def test_kl_approaches_the_gaussian_kl_as_the_degrees_of_freedom_grow(name):
    loc, scale = torch.randn(8), 0.2 + torch.rand(8)
    gaussian = kl_divergence("normal", "normal", loc, scale).sum()
    differences = [
        (kl_divergence(name, name, loc, scale, df, df).sum() - gaussian).abs().item()
        for df in (10, 100, 1e3, 1e4, 1e9)
    ]
    assert differences == sorted(differences, reverse=True)
    assert differences[-1] < 1e-4


@pytest.mark.parametrize("node_count", [1, 42])
def test_the_training_rule_is_close_to_the_precise_one(node_count):
    df, prior_df = 2.1 * (200 / 2.1) ** torch.rand(2, 2000)
    loc, scale = torch.randn(node_count, 2000), 10 ** -(2 * torch.rand(node_count, 2000))
    coarse, precise = (
        compute_t_kl(loc, scale, df, prior_df, r) for r in (TRAINING_RULE, PRECISE_RULE)
    )
    assert (coarse - precise).abs().max() < 5e-3 * node_count
    assert (coarse - precise).abs().median() < 5e-5 * node_count


@pytest.mark.parametrize("df", [2.1, 30])
def test_noise_and_density_are_scipys(df, device):
    df_tensor = torch.tensor([float(df)], device=device)
    independent = StudentT(df_tensor).noise((20_000, 5), device).cpu()
    assert stats.kstest(independent.flatten(), stats.t(df).cdf).pvalue > 1e-3
    joint = MultivariateT(df_tensor).noise((20_000, 5), device).cpu()
    # Only with one Gamma draw for all nodes does the squared norm follow this F distribution.
    assert stats.kstest(joint.square().mean(1), stats.f(5, df).cdf).pvalue > 1e-3
    actual = MultivariateT(df_tensor).joint_log_prob(joint.to(device)).cpu()
    np.testing.assert_allclose(actual, stats.multivariate_t([0] * 5, df=df).logpdf(joint), 1e-5)


@pytest.mark.parametrize("a", [0.5, 21, 500])
@pytest.mark.parametrize("x", [0.5, 1.05, 7, 500, 1e6])
def test_gamma_differences_have_no_cancellation_error(x, a):
    with mpmath.workdps(30):
        ratio = float(mpmath.loggamma(x + a) - mpmath.loggamma(x) - a * mpmath.log(x))
        difference = float(mpmath.digamma(x + a) - mpmath.digamma(x))
    x = torch.tensor(float(x))
    assert log_gamma_ratio(x, a).item() == pytest.approx(ratio, rel=1e-6, abs=5e-7 * a)
    assert digamma_difference(x, a).item() == pytest.approx(difference, rel=1e-6)


def test_too_few_degrees_of_freedom_give_an_infinite_kl():
    actual = kl_divergence("student_t", "normal", 0, 1, posterior_df=torch.tensor([1.5, 2, 3]))
    assert actual.isinf().tolist() == [True, True, False]
    assert kl_divergence("student_t", "laplace", 0, 1, posterior_df=1) == math.inf


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (("student_t", "gumbel", 0, 1, 5), "tails"),
        (("normal", "multivariate_t", 0, 1, None, 5), "only from a multivariate_t posterior"),
        (("student_t", "normal", 0, 1), "needs posterior_df"),
        (("normal", "normal", 0, 1, 5), "takes no posterior_df"),
        (("student_t", "laplace", 0, 1, 1.2), "accurately only"),
    ],
)
def test_invalid_arguments_are_refused(arguments, message):
    with pytest.raises(UserError, match=message):
        kl_divergence(*arguments)


def test_shared_degrees_of_freedom_train_as_in_the_paper_but_score_under_one_prior():
    shared = DEFAULT_DF.model_copy(update={"prior": "shared"})
    layer, raw = Latent("multivariate_t/multivariate_t:3", df=shared), torch.randn(50, 7)
    for _ in range(300):
        (group,) = (trained := layer.create_posterior(raw)).groups
        (increments,) = layer.compute_buffer_increments(trained).values()
        layer.prior_df.log_value += increments.mean()
    names, df, prior_df = ["multivariate_t"] * 2, group.q.df[:, 0], layer.prior_df()
    assert prior_df.item() == pytest.approx(stats.gmean(df), rel=1e-4)
    paper_kl = kl_divergence(*names, group.loc, group.scale, df, df)
    torch.testing.assert_close(trained.compute_standard_kl(), paper_kl, atol=3e-3, rtol=0)
    exact_kl = kl_divergence(*names, group.loc, group.scale, df, prior_df)
    torch.testing.assert_close(layer.eval().create_posterior(raw).compute_standard_kl(), exact_kl)
    samples = layer.create_standard_priors()[0].noise((20_000, 3), "cpu").square().mean(1)
    assert stats.kstest(samples, stats.f(3, prior_df.item()).cdf).pvalue > 1e-3
    with pytest.raises(UserError, match="same Student-t family"):
        Latent("normal/student_t:3", df=shared)
