"""The variational mixture of posteriors (Tomczak and Welling, 2018)."""

import math
from typing import TYPE_CHECKING

import torch
from torch import Tensor, nn

from autovae.data.examples import Examples
from autovae.model.posterior import Posterior, sum_terms
from autovae.model.priors.prior import Prior
from autovae.runtime.devices import choose_rows_per_slice
from autovae.runtime.errors import InfiniteKLError, UserError

if TYPE_CHECKING:
    from autovae.model.vae import VAE

INITIAL_STD = 0.05


class VampPrior(Prior):
    """p(z) = (1/M) Σ q(z | uₘ),  for M learned pseudo-inputs u. A flow is left out of q here.

    Each u starts as the data's mean plus noise, so no training example is copied into the model.
    """

    name = "vamp"
    size_keys = "prior.pseudo_inputs, model.latent"

    def __init__(self, pseudo_inputs: int) -> None:
        super().__init__()
        if type(pseudo_inputs) is not int or not 1 <= pseudo_inputs <= 10_000:
            raise UserError(
                f"prior.pseudo_inputs={pseudo_inputs}: give an integer from 1 to 10,000."
            )
        self.component_count = pseudo_inputs

    def build(self, model: "VAE") -> None:
        for group in model.latent.groups:
            if not (family := group.pair.posterior).has_fixed_support():
                raise InfiniteKLError(
                    f"prior=vamp cannot be used with a {family.name} posterior, which can leave "
                    "the support of every component. The KL is then infinite."
                )
            if group.shares_df:
                raise UserError(
                    "prior=vamp has no ν of its own, so df.prior=shared does not apply."
                )
        shape = self.component_count, math.prod(model.shape)
        self.offsets = nn.Parameter(INITIAL_STD * torch.randn(shape))
        self.values_per_sample = 2 * self.component_count * model.latent.out_features

    def encode_pseudo_inputs(self, offsets: Tensor, model: "VAE") -> Posterior:
        values = model.fill + offsets
        values = values if model.likelihood.unbounded else values.clamp(0, 1)
        return Posterior(model.encode(Examples(values)).groups)

    def log_prob(self, z: Tensor, model: "VAE") -> Tensor:
        components = self.encode_pseudo_inputs(self.offsets, model)

        def sum_components(chunk: Tensor) -> Tensor:
            groups = zip(components.groups, components.split_groups(chunk[:, None]), strict=True)
            terms = [
                g.q.joint_log_prob(g.standardize(x)) - g.scale.log().sum(-1) for g, x in groups
            ]
            return sum_terms(terms).logsumexp(-1)

        chunks = z.reshape(-1, z.shape[-1]).split(
            choose_rows_per_slice(self.values_per_sample, z.device)
        )
        log_sums = torch.cat([sum_components(chunk) for chunk in chunks])
        return log_sums.view(z.shape[:-1]) - math.log(self.component_count)

    def sample(self, count: int, model: "VAE") -> Tensor:
        indices = torch.randint(self.component_count, (count,), device=model.device)
        return self.encode_pseudo_inputs(self.offsets[indices], model).draw(1).z[0]
