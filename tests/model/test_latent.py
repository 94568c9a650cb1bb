import doctest

import pytest
import torch

from autovae import Latent, UserError
from autovae.distributions import kl
from autovae.model import latent
from tests.factories import compose_design, compute_log_ratio, create_small_model
from tests.references import FINITE_PAIRS, STUDENT_T_PAIRS


@pytest.mark.parametrize(("posterior", "prior"), FINITE_PAIRS + STUDENT_T_PAIRS)
def test_any_encoder_output_gives_a_finite_kl_weights_and_gradient(posterior, prior, device):
    layer = Latent(f"{posterior}/{prior}:1").to(device)
    extremes = torch.cartesian_prod(*[torch.tensor([-100.0, -5, 0, 5, 100])] * 3)
    raw = torch.cat([extremes, 10 * torch.randn(200, 3)])[:, : layer.in_features]
    raw = raw.to(device).requires_grad_()
    actual = layer.create_posterior(raw)
    (group,) = actual.groups
    assert layer.groups[0].pair.is_finite_at(group.loc, group.scale).all()
    loss = actual.compute_standard_kl() + compute_log_ratio(actual.draw(20)).mean(0)
    loss.sum().backward()
    assert loss.isfinite().all()
    assert raw.grad.isfinite().all()


@pytest.mark.parametrize(("posterior", "prior"), FINITE_PAIRS + STUDENT_T_PAIRS)
def test_sampled_log_ratios_average_to_the_kl(posterior, prior):
    layer = Latent(f"{posterior}/{prior}:3")
    actual = layer.create_posterior(0.5 * torch.randn(1, layer.in_features) + 0.5)
    ratios = compute_log_ratio(actual.draw(40_000))
    five_errors = 5 * ratios.std().item() / 200
    assert ratios.mean().item() == pytest.approx(
        actual.compute_standard_kl().item(), abs=five_errors + 1e-5
    )


def test_a_mixture_is_its_groups_side_by_side():
    names = ["logistic/normal:3", "exponential/laplace:2", "cauchy/cauchy:1"]
    mixed, chunks = Latent("+".join(names)), [Latent(name) for name in names]
    assert (mixed.in_features, mixed.out_features) == (10, 6)
    raw = torch.randn(5, 10)
    columns = [0, 1, 2, 6, 7, 8], [3, 4], [5, 9]  # all the scales come first
    separate = [
        chunk.create_posterior(raw[:, indices])
        for chunk, indices in zip(chunks, columns, strict=True)
    ]
    torch.testing.assert_close(
        mixed.create_posterior(raw).compute_standard_kl(),
        sum(chunk.compute_standard_kl() for chunk in separate),
    )
    torch.testing.assert_close(
        mixed.create_posterior(raw).center, torch.cat([p.center for p in separate], 1)
    )


def test_nodes_of_one_pair_form_one_group_however_they_are_written():
    assert len(Latent("+".join(["normal/normal:1", "laplace/normal:1"] * 10)).groups) == 2


def test_samples_come_from_each_nodes_own_prior():
    model = create_small_model(pairs="uniform/uniform:1+uniform/exponential:1+uniform/cauchy:1")
    z = model.prior.sample(5000, model)
    assert z[:, 0].abs().max() <= 1
    assert z[:, 1].min() >= 0
    assert z[:, 1].mean() == pytest.approx(1, abs=0.05)
    assert z[:, 2].abs().max() > 100


def test_only_nodes_with_a_cauchy_are_compressed():
    z = torch.full((1, 3), 50.0)
    actual = Latent("normal/normal:1+normal/cauchy:1+cauchy/cauchy:1").compress(z)
    assert actual[0].tolist() == pytest.approx([50, 4.6053, 4.6053], abs=1e-4)


def test_the_layer_alone_has_the_limits_of_a_run():
    assert compose_design().latent == latent.DEFAULT_LIMITS
    assert compose_design("prior=student_t").df == latent.DEFAULT_DF


@pytest.mark.parametrize("pairs", ["", "normal/normal", "normal:3", "normal/normal:0", "a/b:-1"])
def test_unreadable_pairs_are_refused(pairs):
    with pytest.raises(UserError):
        Latent(pairs)


@pytest.mark.parametrize("module", [latent, kl])
def test_documented_examples(module):
    failed, attempted = doctest.testmod(module)
    assert attempted > 0
    assert failed == 0
