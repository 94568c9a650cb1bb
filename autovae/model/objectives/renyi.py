"""The variational Rényi bound as an objective (AutoVAE, eq. 7)."""

import math
from dataclasses import dataclass
from typing import TYPE_CHECKING

import torch
from torch import Tensor

from autovae.data.examples import Examples
from autovae.model.objectives.importance_weights import (
    compute_dreg_factors,
    compute_renyi_bound,
    normalize_weights,
    resample_weights,
)
from autovae.model.objectives.objective import Objective, ObjectiveTerms
from autovae.model.posterior import Posterior
from autovae.runtime.errors import UserError

if TYPE_CHECKING:
    from autovae.model.vae import VAE


@dataclass
class RenyiBound(Objective):
    """log( (1/K) Σ w^(1-α) ) / (1-α),  with  log w = log p(x | z) - warmup_weight · log q/p."""

    name = "renyi"
    supports_dreg = True
    alpha: float
    samples: int
    gradient_samples: int | None = None
    dreg: bool = False

    @property
    def bound_alpha(self) -> float:
        return self.alpha

    @property
    def differentiated_samples(self) -> int:
        """Resampling costs a forward pass, so it is used only if it omits half of the samples."""
        count = self.gradient_samples
        return count if count and 2 * count <= self.samples else self.samples

    def prepare(self, model: "VAE") -> None:
        if not self.dreg:
            return
        if math.isinf(self.alpha):
            raise UserError("divergence.dreg needs a finite divergence.alpha.")
        families = (group.pair.posterior for group in model.latent.groups)
        if not (model.latent.is_factorized and any(q.has_fixed_support() for q in families)):
            raise UserError(
                "divergence.dreg needs a posterior without a flow, whose support does not move "
                "with its parameters as a uniform's does."
            )

    def compute_terms(
        self, model: "VAE", posterior: Posterior, batch: Examples, warmup_weight: Tensor
    ) -> ObjectiveTerms:
        # At α = 1 all samples have one weight, so training draws only those that it differentiates.
        training = torch.is_grad_enabled()
        sample_count = self.differentiated_samples if training and self.alpha == 1 else self.samples
        draws = posterior.draw(sample_count)
        resamples = self.differentiated_samples < sample_count
        needs_weights = resamples or (self.dreg and self.alpha != 1 and sample_count > 1)
        with torch.set_grad_enabled(training and not needs_weights):
            log_likelihood = model.compute_log_likelihood(draws.z, batch)
            log_ratio = model.compute_log_ratio(draws, through_z=self.dreg)
            log_weights = log_likelihood - warmup_weight * log_ratio
            surrogate = bound = compute_renyi_bound(log_weights, self.alpha)
        if training and needs_weights:
            # The bound's gradient is Σ w̄ ∇ log w, with the normalised weights w̄ held constant.
            coefficients = weights = normalize_weights(log_weights, self.alpha)
            if resamples:
                indices, coefficients = resample_weights(weights, self.differentiated_samples)
                draws, weights = draws.select(indices), weights.gather(0, indices)
            if self.dreg:
                factors = compute_dreg_factors(weights, self.alpha, warmup_weight)
                draws = draws.scale_gradients(factors)
            log_weights = model.compute_log_likelihood(draws.z, batch)
            log_weights = log_weights - warmup_weight * model.compute_log_ratio(draws, self.dreg)
            surrogate = (coefficients * log_weights).sum(0)
        return ObjectiveTerms(surrogate, bound, -log_likelihood.mean(0), log_ratio.mean(0))


class IWAEBound(RenyiBound):
    """α = 0:  log (1/K) Σ w"""

    name = "iwae"
    alpha = 0.0

    def __init__(
        self, samples: int, gradient_samples: int | None = None, dreg: bool = False
    ) -> None:
        super().__init__(self.alpha, samples, gradient_samples, dreg)


class MaxWeight(IWAEBound):
    """α = -∞:  max log w. It is not a lower bound on the evidence."""

    name = "vr_max"
    supports_dreg = False
    alpha = -math.inf
