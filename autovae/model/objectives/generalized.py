"""Generalised variational inference: another divergence in place of the KL."""

import math
from typing import TYPE_CHECKING

from torch import Tensor

from autovae.distributions.divergence_limits import compute_divergence_scale_limit
from autovae.distributions.divergences import compute_divergence
from autovae.model.objectives.objective import PenalizedObjective
from autovae.model.posterior import Draws, sum_terms
from autovae.runtime.errors import UserError

if TYPE_CHECKING:
    from autovae.model.vae import VAE

KINDS = ("renyi", "jeffreys", "fisher", "beta", "gamma")
# Near its limit a divergence comes from ever further out in the tails, past any quadrature.
SCALE_LIMIT_FRACTION = 0.9


class GeneralizedVI(PenalizedObjective):
    """E log p(x | z) - β Σⱼ D(qⱼ ‖ pⱼ),  where D is the divergence `kind` of order `alpha`."""

    name = "gvi"

    def __init__(self, kind: str, alpha: float, beta: float) -> None:
        if kind not in KINDS:
            raise UserError(f"There is no divergence.kind={kind}. Choose from {', '.join(KINDS)}.")
        alpha = 1.0 if kind in ("jeffreys", "fisher") else alpha  # these have no order
        if not (alpha >= 0 if kind == "renyi" else 0 < alpha < math.inf):
            raise UserError(f"The {kind} divergence has no order divergence.alpha={alpha}.")
        self.kind, self.alpha, self.beta = kind, alpha, beta

    def prepare(self, model: "VAE") -> None:
        if not model.has_factorized_kl:
            raise UserError(
                "divergence=gvi sums over independent nodes: drop the flow or the learned prior."
            )
        for group in model.latent.groups:
            limit = compute_divergence_scale_limit(self.kind, self.alpha, group.pair)
            group.scale_limit = min(group.scale_limit, SCALE_LIMIT_FRACTION * limit)

    def compute_penalty(self, model: "VAE", draws: Draws, kl: Tensor) -> Tensor:
        groups = draws.posterior.groups
        terms = [
            compute_divergence(self.kind, self.alpha, g.q, g.p, g.loc, g.scale) for g in groups
        ]
        return self.beta * sum_terms([term.sum(-1) for term in terms])
