"""Every built-in component passes the conformance checks, and each kind of defect fails them."""

import pytest
import torch

from autovae import UserError
from autovae.distributions import families
from autovae.distributions.likelihoods import LIKELIHOODS, Bernoulli
from autovae.distributions.pairs import FAMILIES
from autovae.inference.conformance import check_design
from autovae.model.components import list_built_in_classes
from autovae.model.objectives.elbo import BetaELBO
from autovae.model.objectives.objective import Objective
from autovae.model.priors.mixture import MixturePrior
from autovae.model.priors.prior import Prior
from autovae.training.step import train_step
from tests.factories import (
    compose_design,
    create_small_model,
    create_step_state,
    load_small_examples,
)

NETWORK = "model.encoder=[8]", "model.decoder=[8]", "model.latent=3"


@pytest.mark.parametrize(
    "design",
    [
        *(f"posterior={name} prior={name}" for name in FAMILIES),
        *(f"likelihood={name}" for name in LIKELIHOODS),
        *(f"prior={name}" for name in list_built_in_classes(Prior)),
        *(f"divergence={name}" for name in list_built_in_classes(Objective)),
        "posterior=iaf",
    ],
)
def test_a_built_in_component_conforms(design):
    check_design(compose_design(*NETWORK, *design.split()))


def count_calls(self, model, draws, kl):
    model.fill.add_(1)
    return kl


@pytest.mark.parametrize(
    ("owner", "attribute", "defect", "message"),
    [
        (families.Normal, "log_prob", lambda self, x: -x * x / 2, "integrates to 2.5"),
        (families.Normal, "noise", lambda self, shape, device: torch.rand(shape), "do not follow"),
        (families.Normal, "entropy", 1.0, "entropy"),
        (MixturePrior, "sample", lambda self, count, model: torch.ones(count, 1), "prior gives"),
        (Bernoulli, "log_prob", lambda self, raw, x: (1 - raw.sigmoid()).log() * x, "not finite"),
        (Bernoulli, "log_prob", lambda self, raw, x: (raw * x).sum(-1), "for each value"),
        (Bernoulli, "log_prob", lambda self, raw, x: raw - raw.mean(), "other examples"),
        (Bernoulli, "reconstruction", lambda self, raw: raw, r"in \[0, 1\]"),
        (BetaELBO, "compute_penalty", lambda self, model, draws, kl: kl.mean(), "group_size"),
        (BetaELBO, "compute_penalty", lambda self, model, draws, kl: kl[0].item(), "calls item"),
        (BetaELBO, "compute_penalty", count_calls, "changes state"),
    ],
)
def test_a_defect_is_named(monkeypatch, owner, attribute, defect, message):
    monkeypatch.setattr(owner, attribute, defect)
    with pytest.raises(UserError, match=message):
        check_design(compose_design(*NETWORK, "prior=mixture", "mixture.components=2"))


@pytest.mark.parametrize(
    "method", ["prior=vamp", "divergence=beta_tc", "divergence=mmd", "divergence=free_bits"]
)
def test_a_method_trains_with_every_family_that_it_accepts(method, device):
    batch = load_small_examples(16).to(device)
    for family in FAMILIES:
        if family == "uniform" and method in ("prior=vamp", "divergence=beta_tc"):
            continue
        model = create_small_model(method, pairs=f"{family}/{family}:4").to(device)
        model.fit_data_statistics(batch)
        state = create_step_state(model, batch, lr=1e-2, clip_norm=10)
        objectives = [train_step(state, torch.arange(16, device=device))[0] for _ in range(15)]
        assert objectives[-1] > objectives[0], family
