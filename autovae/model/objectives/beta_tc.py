"""The β-TCVAE objective (Chen et al., 2018)."""

import math
from dataclasses import dataclass
from typing import TYPE_CHECKING

import torch
from torch import Tensor

from autovae.model.objectives.objective import PenalizedObjective
from autovae.model.posterior import Draws, concatenate_nodes, sum_terms
from autovae.runtime.errors import UserError

if TYPE_CHECKING:
    from autovae.model.vae import VAE


@dataclass
class TotalCorrelation(PenalizedObjective):
    """E log p(x | z) - KL(q ‖ p) - (β - 1) KL(q(z) ‖ Π q(zⱼ))

    The aggregate posterior q(z) of N training examples is estimated from a group of M: a sample's
    own example has the weight 1/N, and each other one (N - 1) / (N (M - 1)). At M = N it is exact.
    """

    name = "beta_tc"
    beta: float
    group_size: int

    def prepare(self, model: "VAE") -> None:
        if not model.latent.is_factorized:
            raise UserError("divergence=beta_tc needs each node's density, which a flow lacks.")
        for family in (group.pair.posterior for group in model.latent.groups):
            if not family.has_fixed_support():
                raise UserError(
                    f"divergence=beta_tc has no unbiased gradient for a {family.name} posterior, "
                    "whose density jumps. Choose another posterior."
                )

    def compute_penalty(self, model: "VAE", draws: Draws, kl: Tensor) -> Tensor:
        group_size = len(kl)
        example_count = max(model.training_example_count, group_size, 2)
        other_weight = (example_count - 1) / (example_count * max(group_size - 1, 1))
        own_mask = torch.eye(group_size, device=kl.device)
        log_weights = math.log(other_weight) - own_mask * math.log(other_weight * example_count)
        marginals, joints = [], []  # of the shape (samples, sampled example, other example, ...)
        for group, z in zip(draws.posterior.groups, draws.group_samples, strict=True):
            noise, log_scale = group.standardize(z.unsqueeze(-2)), group.scale.log()
            marginals.append(group.q.log_prob(noise) - log_scale)
            joints.append(
                group.q.joint_log_prob(noise) - log_scale.sum(-1)
                if group.q.joint
                else marginals[-1].sum(-1)
            )
        log_joint = (sum_terms(joints) + log_weights).logsumexp(-1)
        log_marginals = (concatenate_nodes(marginals) + log_weights.unsqueeze(-1)).logsumexp(-2)
        return kl + (self.beta - 1) * (log_joint - log_marginals.sum(-1)).mean(0)
