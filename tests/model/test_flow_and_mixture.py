import numpy as np
import pytest
import torch
from scipy import integrate, special, stats

from autovae.data.schema import create_identity_schema
from autovae.inference.serialization import create_model
from tests.factories import compose_design

BASES = {"normal": stats.norm(), "gumbel": stats.gumbel_r(), "exponential": stats.expon()}


def create_random_model(*overrides):
    model = create_model(
        compose_design(*overrides, "model.encoder=[]", "model.decoder=[]"),
        create_identity_schema((3,)),
    )
    for weight in model.parameters():
        weight.data.normal_(0, 0.15)
    return model


@pytest.mark.parametrize("base", BASES)
@pytest.mark.parametrize("nodes", [1, 5])
def test_a_flows_density_follows_from_its_jacobian(base, nodes):
    flow = "posterior=iaf", f"posterior.base={base}", "flow.steps=3", "flow.hidden=16"
    model = create_random_model(*flow, "prior=laplace", f"model.latent={nodes}")
    posterior = model.latent.create_posterior(torch.randn(1, model.latent.in_features))
    draws = posterior.draw(1)
    (noise,) = draws.noises
    jacobian = torch.autograd.functional.jacobian(lambda e: posterior.reparameterize([e]).z, noise)
    jacobian = jacobian.view(nodes, nodes)
    assert (jacobian != 0).all()  # the order is reversed, so each node informs every other
    log_q = BASES[base].logpdf(noise).sum() - jacobian.slogdet()[1].item()
    expected = log_q - stats.laplace.logpdf(draws.z.detach()).sum()
    assert model.compute_log_ratio(draws).item() == pytest.approx(expected, abs=1e-4)


def test_importance_weights_of_a_flow_and_a_mixture_average_to_one():
    pairs = "pairs=logistic/normal:1+student_t/laplace:1"
    model = create_random_model(pairs, "posterior=iaf", "prior=mixture", "latent.initial_scale=2.5")
    draws = model.latent.create_posterior(torch.zeros(1, model.latent.in_features)).draw(200_000)
    assert (-model.compute_log_ratio(draws)).exp().mean().item() == pytest.approx(1, abs=0.02)


def test_a_mixture_has_scipys_density_and_its_samples_follow_it():
    model = create_random_model(
        "prior=mixture", "prior.base=laplace", "mixture.components=3", "model.latent=2"
    )
    loc, scale, log_weights = (chunk.detach().numpy() for chunk in model.prior.compute_components())
    z = torch.randn(4, 7, 2)
    each = stats.laplace.logpdf(z[..., None, :], loc, scale).sum(-1)
    actual = model.prior.log_prob(z, model).detach()
    np.testing.assert_allclose(actual, special.logsumexp(each + log_weights, -1), atol=1e-5)

    def cdf(x):
        return stats.laplace.cdf(x[:, None], loc[:, 1], scale[:, 1]) @ np.exp(log_weights)

    assert stats.kstest(model.prior.sample(20_000, model).detach()[:, 1], cdf).pvalue > 0.01


def test_the_sampled_kl_to_a_mixture_is_the_integral():
    model = create_random_model("prior=mixture", "model.latent=1", "latent.initial_scale=0.5")
    loc, scale, log_weights = (chunk.detach().numpy() for chunk in model.prior.compute_components())
    z, q = np.linspace(-6, 6, 2001), stats.norm(0, 0.5)
    prior = stats.norm.pdf(z[:, None], loc[:, 0], scale[:, 0]) @ np.exp(log_weights)
    expected = integrate.trapezoid(q.pdf(z) * np.log(q.pdf(z) / prior), z)
    actual = model.compute_kl(model.latent.create_posterior(torch.zeros(1, 2)).draw(100_000))
    assert actual.item() == pytest.approx(expected, abs=0.01)
