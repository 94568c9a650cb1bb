"""Free bits (Kingma et al., 2016)."""

from dataclasses import dataclass
from typing import TYPE_CHECKING

from torch import Tensor

from autovae.distributions.kl import compute_node_kl
from autovae.model.objectives.objective import PenalizedObjective
from autovae.model.posterior import Draws, sum_terms
from autovae.runtime.errors import UserError

if TYPE_CHECKING:
    from autovae.model.vae import VAE


@dataclass
class FreeBits(PenalizedObjective):
    """E log p(x | z) - Σⱼ max(nats, KLⱼ),  where KLⱼ is node j's mean over a group of examples.

    Nodes that have only a joint KL (a multivariate t, a flow, a learned prior) pool their `nats`.
    """

    name = "free_bits"
    nats: float
    group_size: int

    def __post_init__(self) -> None:
        if not (isinstance(self.nats, int | float) and self.nats >= 0):
            raise UserError(f"divergence.nats={self.nats}: give a number of at least 0.")

    def compute_penalty(self, model: "VAE", draws: Draws, kl: Tensor) -> Tensor:
        if not model.has_factorized_kl:
            return kl.mean().clamp(min=self.nats * model.latent.out_features)
        terms = [
            g.compute_kl().mean().clamp(min=self.nats * g.scale.shape[-1])
            if g.q.joint
            else compute_node_kl(g.q, g.p, g.loc, g.scale, g.rule)
            .mean(0)
            .clamp(min=self.nats)
            .sum()
            for g in draws.posterior.groups
        ]
        return sum_terms(terms)
