"""The ELBO and its reweighted forms."""

from dataclasses import dataclass
from typing import TYPE_CHECKING

from torch import Tensor

from autovae.data.examples import Examples
from autovae.model.objectives.objective import ObjectiveTerms, PenalizedObjective
from autovae.model.objectives.renyi import RenyiBound
from autovae.model.posterior import Draws, Posterior

if TYPE_CHECKING:
    from autovae.model.vae import VAE


@dataclass
class BetaELBO(PenalizedObjective):
    """E log p(x | z) - β KL(q ‖ p)"""

    name = "beta"
    beta: float = 1

    def compute_penalty(self, model: "VAE", draws: Draws, kl: Tensor) -> Tensor:
        return kl if self.beta == 1 else self.beta * kl


class GibbsELBO(BetaELBO):
    """E log p(x | z) / temperature - KL(q ‖ p)"""

    name = "gibbs"

    def __init__(self, temperature: float) -> None:
        self.temperature = temperature


class ELBO(BetaELBO):
    """E log p(x | z) - KL(q ‖ p). With `dreg` the KL is sampled: the Rényi bound at α = 1."""

    name = "kl"
    supports_dreg = True

    def __init__(self, samples: int = 1, dreg: bool = False) -> None:
        self.sampled_bound = RenyiBound(1, samples, dreg=True) if dreg else None

    def prepare(self, model: "VAE") -> None:
        if self.sampled_bound:
            self.sampled_bound.prepare(model)

    def compute_terms(
        self, model: "VAE", posterior: Posterior, batch: Examples, warmup_weight: Tensor
    ) -> ObjectiveTerms:
        if self.sampled_bound:
            return self.sampled_bound.compute_terms(model, posterior, batch, warmup_weight)
        return super().compute_terms(model, posterior, batch, warmup_weight)
