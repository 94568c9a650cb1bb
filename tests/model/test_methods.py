"""Table I's other methods, each on a model small enough to have a known answer."""

import numpy as np
import pytest
import torch
from scipy import optimize, special, stats

from autovae.data.examples import Examples
from autovae.data.schema import create_identity_schema
from autovae.evaluation.log_likelihood import estimate_log_likelihood
from autovae.evaluation.score_types import LikelihoodProtocol
from autovae.evaluation.scores import count_active_nodes
from autovae.inference.serialization import create_model
from tests.factories import compose_design, compute_terms
from tests.model.test_bounds import EVIDENCE, LOADINGS, NOISE, FixedNoise, X, create_linear_gaussian


def repeat_first_example(count):
    return Examples(X.values[:1].expand(count, -1))


def compute_encoder_gradient(model, count, weight=1.0):
    model.zero_grad()
    compute_terms(model, repeat_first_example(count), float(weight)).surrogate.mean().backward()
    return model.encoder[0].bias.grad.clone()


def fit_posterior(*overrides):
    """For the first example, with the decoder held fixed."""
    model = create_linear_gaussian(*overrides)
    optimizer = torch.optim.Adam([model.encoder[0].bias], 0.05)
    for step in range(300):
        optimizer.param_groups[0]["lr"] = 0.05 * 0.99**step
        model.encoder[0].bias.grad = -compute_encoder_gradient(model, 2000)
        optimizer.step()
    (group,) = model.encode(repeat_first_example(1)).groups
    return group.loc[0].tolist(), group.scale[0].tolist()


def test_gibbs_vi_finds_the_gibbs_posterior():
    loc, scale = fit_posterior("divergence=gibbs", "divergence.temperature=4")
    variance = 1 / (1 + (LOADINGS**2).sum(0) / (4 * NOISE**2))
    assert scale == pytest.approx(variance.sqrt().tolist(), abs=0.01)
    mean = variance * (X.values[0] @ LOADINGS) / (4 * NOISE**2)
    assert loc == pytest.approx(mean.tolist(), abs=0.01)


def test_generalised_vi_finds_the_minimum_that_scipy_does():
    z, x, loadings = np.linspace(-12, 12, 4001), X.values[0].numpy(), LOADINGS.numpy()

    def objective(parameters):
        loc, scale = parameters[:2], np.exp(parameters[2:])
        squares = ((x - loadings @ loc) ** 2).sum() + (loadings**2 * scale**2).sum()
        overlap = np.sqrt(stats.norm.pdf(z[:, None], loc, scale) * stats.norm.pdf(z[:, None]))
        return squares / (2 * NOISE**2) - 3 * 2 * np.log(overlap.sum(0) * (z[1] - z[0])).sum()

    best = optimize.minimize(objective, np.zeros(4)).x
    loc, scale = fit_posterior("divergence=gvi", "divergence.beta=3")
    assert [*loc, *scale] == pytest.approx([*best[:2], *np.exp(best[2:])], abs=0.01)


def test_the_sparse_vae_has_the_evidence_of_overcomplete_sparse_coding():
    design = compose_design("preset=sparse_vae", "model.latent=2", "latent.initial_scale=1.2")
    model = create_model(design, create_identity_schema((1,)))
    model.likelihood = FixedNoise()
    (layer,) = model.decoder
    weights, bias = layer.weight.detach().numpy()[0], layer.bias.item()
    grid = np.stack(np.meshgrid(*[np.linspace(-12, 12, 1201)] * 2), -1)
    joint = stats.laplace.logpdf(grid).sum(-1) + stats.norm.logpdf(
        0.7, grid @ weights + bias, NOISE
    )
    protocol = LikelihoodProtocol(
        likelihood_samples=5000, likelihood_examples=20, likelihood_precision="float32"
    )
    actual = estimate_log_likelihood(
        model, Examples(torch.full((20, 1), 0.7)), protocol
    ).log_likelihood
    assert actual == pytest.approx(special.logsumexp(joint) + 2 * np.log(0.02), abs=0.02)


@pytest.mark.parametrize("precision", ["float32", "bfloat16"])
def test_5000_samples_reach_the_evidence_from_a_poor_posterior(precision):
    protocol = LikelihoodProtocol(
        likelihood_samples=5000, likelihood_examples=3, likelihood_precision=precision
    )
    actual = estimate_log_likelihood(
        create_linear_gaussian(scale_factor=2), X, protocol
    ).log_likelihood
    assert actual == pytest.approx(EVIDENCE.mean().item(), abs=0.04)


def test_a_node_that_ignores_the_data_is_not_active():
    model, data = create_linear_gaussian(), Examples(torch.randn(500, 3))
    assert count_active_nodes(model, data) == 2
    model.encoder[0].weight.data[3] *= 0.01
    assert count_active_nodes(model, data) == 1


@pytest.mark.parametrize("alpha", [0, 0.5, 1])
def test_dreg_has_no_noise_at_the_exact_posterior(alpha):
    bound = "divergence=renyi", f"divergence.alpha={alpha}", "divergence.samples=4"
    assert compute_encoder_gradient(create_linear_gaussian(*bound), 1).abs().max() > 0.01
    assert (
        compute_encoder_gradient(create_linear_gaussian(*bound, "divergence.dreg=true"), 1)
        .abs()
        .max()
        < 1e-4
    )


@pytest.mark.parametrize(
    ("pairs", "alpha", "kept", "weight"),
    [
        ("normal/normal:2", 0, "null", 1),
        ("normal/normal:2", 0, 2, 0.5),
        ("laplace/normal:1+uniform/normal:1", 0.5, "null", 1),
        ("exponential/laplace:1+student_t/student_t:1", 0.5, 2, 1),
    ],
)
def test_dreg_has_the_mean_of_the_plain_gradient(pairs, alpha, kept, weight):
    def gradient(dreg):
        bound = f"divergence.alpha={alpha}", f"divergence.gradient_samples={kept}"
        shape = "model.encoder=[]", "model.decoder=[]", "latent.initial_scale=0.6"
        choice = "divergence=renyi", "divergence.samples=4", f"divergence.dreg={dreg}"
        model = create_model(
            compose_design(*choice, *bound, *shape, f"pairs={pairs}"), create_identity_schema((3,))
        )
        model.likelihood = FixedNoise()
        return compute_encoder_gradient(model, 200_000, weight)

    eager = gradient(False)
    assert eager.abs().max() > 0.1
    torch.testing.assert_close(gradient(True), eager, atol=0.012, rtol=0)
