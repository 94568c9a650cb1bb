"""The InfoVAE objective (Zhao et al., 2019)."""

from dataclasses import dataclass
from typing import TYPE_CHECKING

import torch
from torch import Tensor

from autovae.model.objectives.objective import PenalizedObjective
from autovae.model.posterior import Draws
from autovae.runtime.errors import UserError

if TYPE_CHECKING:
    from autovae.model.vae import VAE


@dataclass
class MaximumMeanDiscrepancy(PenalizedObjective):
    """E log p(x | z) - β KL(q(z | x) ‖ p) - weight · MMD²(q(z), p)

    MMD² is the unbiased estimate within a group of examples. Its kernel is the inverse
    multiquadric  k(a, b) = c / (c + ‖a - b‖²),  with c twice the number of nodes.
    """

    name = "mmd"
    beta: float
    weight: float
    group_size: int

    def __post_init__(self) -> None:
        if not (isinstance(self.weight, int | float) and self.weight >= 0):
            raise UserError(f"divergence.weight={self.weight}: give a number of at least 0.")

    def compute_penalty(self, model: "VAE", draws: Draws, kl: Tensor) -> Tensor:
        z, count = draws.z[0], len(kl)
        prior_z = model.prior.sample(count, model)
        kernels = _kernel(z, z) + _kernel(prior_z, prior_z) - 2 * _kernel(z, prior_z)
        off_diagonal_sums = kernels.sum(-1) - kernels.diagonal()
        return self.beta * kl + self.weight * off_diagonal_sums / max(count - 1, 1)


def _kernel(first: Tensor, second: Tensor) -> Tensor:
    # Differences, not a matrix product: a Cauchy's huge samples would cancel in one.
    square_distances = torch.square(first.unsqueeze(1) - second).sum(-1)
    return 1 / (1 + square_distances / (2 * first.shape[-1]))
