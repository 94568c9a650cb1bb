"""Training and evaluation against a linear-Gaussian model, whose evidence is known."""

import math

import pytest
import torch
from scipy import stats

from autovae.data.examples import Examples
from autovae.data.schema import create_identity_schema
from autovae.distributions.likelihoods import Likelihood
from autovae.evaluation.bounds import compute_bounds
from autovae.evaluation.imputation import impute
from autovae.inference.serialization import create_model
from tests.factories import compose_design, compute_terms, create_small_model, load_small_examples

NOISE = 0.5
LOADINGS = torch.tensor([[1.0, 0.5], [1.0, -0.5], [0.0, 0.7]])  # orthogonal columns
X = Examples(torch.tensor([[0.1, 0.9, 0.4], [0.8, 0.2, 0.0], [1.0, 1.0, 0.6]]))
COVARIANCE = LOADINGS @ LOADINGS.T + NOISE**2 * torch.eye(3)
EVIDENCE = torch.tensor(stats.multivariate_normal(cov=COVARIANCE).logpdf(X.values)).float()


class FixedNoise(Likelihood):
    def log_prob(self, raw, x):
        return torch.distributions.Normal(raw, NOISE).log_prob(x)

    def moments(self, raw):
        return raw, NOISE**2


def create_linear_gaussian(*overrides, scale_factor=1.0):
    """x = Wz + noise, with the exact posterior as its encoder unless that is widened."""
    layers = ["model.encoder=[]", "model.decoder=[]", "model.latent=2", "latent.loc_cap=1e4"]
    model = create_model(compose_design(*layers, *overrides), create_identity_schema((3,)))
    model.likelihood = FixedNoise()
    variance = 1 / (1 + (LOADINGS**2).sum(0) / NOISE**2)
    fraction = (scale_factor * variance.sqrt() - 1e-3) / (10 - 1e-3)
    raw_scale = fraction.logit() - math.log((0.1 - 1e-3) / (10 - 0.1))
    gain = variance[:, None] * LOADINGS.T / NOISE**2
    weights = {
        "encoder.0.weight": torch.cat([torch.zeros(2, 3), gain]),
        "encoder.0.bias": torch.cat([raw_scale, torch.zeros(2)]),
        "decoder.0.weight": LOADINGS,
        "decoder.0.bias": torch.zeros(3),
    }
    model.residual_covariance = None
    model.load_state_dict(weights | {"fill": torch.zeros(3), "is_binary": torch.tensor(False)})
    return model


@pytest.mark.parametrize("samples", [1, 7, 200])
@pytest.mark.parametrize("alpha", ["-inf", 0, 0.5, 1 - 1e-6, 1, 1 + 1e-6, 2])
def test_the_exact_posterior_gives_the_evidence_for_every_alpha_and_k(alpha, samples):
    model = create_linear_gaussian(
        "divergence=renyi", f"divergence.alpha={alpha}", f"divergence.samples={samples}"
    )
    torch.testing.assert_close(compute_terms(model, X).objective, EVIDENCE)
    torch.testing.assert_close(compute_bounds(model, X, float(alpha), samples).vr_bound, EVIDENCE)


def test_with_a_wrong_posterior_the_elbo_has_the_known_gap_and_iwae_closes_it():
    model, gap = create_linear_gaussian(scale_factor=2), 2 * ((4 - 1) / 2 - math.log(2))
    actual = compute_bounds(model, X, alpha=0, samples=10_000, min_draw_count=50_000)
    torch.testing.assert_close(-(actual.nll + actual.kl), EVIDENCE - gap, atol=0.06, rtol=0)
    torch.testing.assert_close(actual.vr_bound, EVIDENCE, atol=0.02, rtol=0)


def test_beta_weights_the_kl_in_training_but_not_in_the_elbo():
    model = create_linear_gaussian("divergence=beta", "divergence.beta=4")
    terms = compute_terms(model, X)
    torch.testing.assert_close(terms.objective, -(terms.nll + 4 * terms.kl))
    actual = compute_bounds(model, X, 1, 1, min_draw_count=20_000).compute_means()
    assert actual["elbo"] == pytest.approx(EVIDENCE.mean().item(), abs=0.02)


@pytest.mark.parametrize("samples", [1, 5])
def test_bounds_do_not_depend_on_the_batch_size(samples):
    model, actual = create_small_model(pairs="logistic/normal:2+uniform/cauchy:2"), []
    for rows in (1, 7, 1000):
        torch.manual_seed(0)
        actual.append(
            compute_bounds(
                model, load_small_examples(30), 0.5, samples, slice_row_count=rows
            ).compute_means()
        )
    assert actual[0] == pytest.approx(actual[1], abs=1e-4)
    assert actual[0] == pytest.approx(actual[2], abs=1e-4)
    assert actual[0]["elbo"] == -(actual[0]["nll"] + actual[0]["kl"])


def test_imputation_gives_the_conditional_mean_and_spread():
    """The encoder is wrong once a pixel is hidden; the importance weights must put that right."""
    observed_mask = torch.tensor([[0, 1, 1]] * 3, dtype=torch.uint8)
    images, uncertainty, _ = impute(
        create_linear_gaussian(scale_factor=3), X.apply_mask(observed_mask), samples=200_000
    )
    gain = torch.linalg.solve(COVARIANCE[1:, 1:], COVARIANCE[1:, 0])
    std = (COVARIANCE[0, 0] - gain @ COVARIANCE[1:, 0]).sqrt()
    torch.testing.assert_close(
        images[:, 0], (X.values[:, 1:] @ gain).clamp(0, 1), atol=0.02, rtol=0
    )
    torch.testing.assert_close(uncertainty[:, 0], std.expand(3), atol=0.02, rtol=0)
