"""β-TCVAE, InfoVAE and free bits against quadrature, scikit-learn and torch.distributions."""

import numpy as np
import pytest
import torch
from scipy import special, stats
from sklearn.metrics import pairwise_distances

from autovae import UserError
from tests.factories import create_small_model
from tests.references import SCIPY


def compute_penalty(model, raw, sample_count=1):
    draws = model.latent.create_posterior(raw).draw(sample_count)
    return model.objective.compute_penalty(model, draws, model.compute_kl(draws)), draws


@pytest.mark.parametrize("family", ["normal", "logistic", "gumbel"])
def test_total_correlation_of_a_whole_data_set_is_its_integral(family):
    model = create_small_model(
        "divergence=beta_tc", "divergence.beta=3", pairs=f"{family}/normal:2"
    )
    raw = torch.tensor([[1.0, 1, -1, -1], [1.5, 1, 1, 1], [1, 0.5, 0, 0.5]])
    model.training_example_count = len(raw)
    penalty, draws = compute_penalty(model, raw, sample_count=100_000)
    (group,) = draws.posterior.groups
    grid, step = np.linspace(-8, 10, 1500, retstep=True)
    densities = SCIPY[family](group.loc.numpy(), group.scale.numpy()).pdf(grid[:, None, None])
    joint = densities[..., 0] @ densities[..., 1].T / len(raw)
    marginal_entropy = special.entr(densities.mean(1)).sum() * step
    expected = marginal_entropy - special.entr(joint).sum() * step**2
    assert expected > 0.2
    assert (penalty - model.compute_kl(draws)).mean().item() / 2 == pytest.approx(
        expected, abs=0.005
    )


def test_total_correlation_weights_a_group_as_a_sample_of_the_data_set():
    model, raw = (
        create_small_model("divergence=beta_tc", "divergence.beta=2"),
        torch.randn(3, 8) / 4,
    )
    model.training_example_count = 11
    penalty, draws = compute_penalty(model, raw)
    (group,) = draws.posterior.groups
    densities = stats.norm.pdf(draws.z[0, 0].double(), group.loc, group.scale)
    weights = np.array([1, 5, 5]) / 11  # each of the other two stands for five examples
    expected = np.log(weights @ densities.prod(1) / (weights @ densities).prod())
    assert (penalty - model.compute_kl(draws))[0].item() == pytest.approx(expected, abs=1e-4)


@pytest.mark.parametrize("posterior", ["iaf", "uniform"])
def test_total_correlation_refuses_a_posterior_without_smooth_marginals(posterior):
    with pytest.raises(UserError, match="divergence=beta_tc"):
        create_small_model("divergence=beta_tc", f"posterior={posterior}")


def test_mmd_is_the_unbiased_estimate_between_posterior_and_prior_samples(monkeypatch):
    model = create_small_model("divergence=mmd", "divergence.beta=0.5", "divergence.weight=7")
    prior_z = torch.randn(40, 4)
    monkeypatch.setattr(model.prior, "sample", lambda count, model: prior_z)
    penalty, draws = compute_penalty(model, 2 * torch.randn(40, 8))

    def compute_mean_kernel(first, second):
        kernel = 8 / (8 + pairwise_distances(first, second, metric="sqeuclidean"))
        return kernel[~np.eye(40, dtype=bool)].mean()

    z = draws.z[0]
    mmd = (
        compute_mean_kernel(z, z)
        + compute_mean_kernel(prior_z, prior_z)
        - 2 * compute_mean_kernel(z, prior_z)
    )
    expected = 0.5 * model.compute_kl(draws).mean().item() + 7 * mmd
    assert mmd > 0.02
    assert penalty.mean().item() == pytest.approx(expected, rel=1e-5)


def test_free_bits_give_no_gradient_to_a_node_below_the_threshold():
    model = create_small_model(
        "divergence=free_bits", "divergence.nats=1", pairs="laplace/laplace:2"
    )
    raw = (torch.tensor([2.4, 0, 0, 2]) + torch.randn(30, 4) / 5).requires_grad_()
    penalty, draws = compute_penalty(model, raw)
    (group,) = draws.posterior.groups
    laplace = torch.distributions.Laplace
    kls = torch.distributions.kl_divergence(laplace(group.loc, group.scale), laplace(0, 1)).mean(0)
    assert kls[0] < 1 < kls[1]
    torch.testing.assert_close(penalty, 1 + kls[1])
    assert torch.autograd.grad(penalty, raw)[0].any(0).tolist() == [False, True, False, True]


@pytest.mark.parametrize("design", ["posterior=multivariate_t", "posterior=iaf", "prior=mixture"])
def test_free_bits_are_pooled_over_nodes_that_have_only_a_joint_kl(design):
    model = create_small_model("divergence=free_bits", "divergence.nats=50", design)
    assert compute_penalty(model, torch.zeros(5, model.latent.in_features))[0] == 4 * 50
