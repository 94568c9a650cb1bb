"""The interface of an objective, and the base of those that penalise a reconstruction term."""

from abc import ABC, abstractmethod
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import TYPE_CHECKING

from torch import Tensor

from autovae.data.examples import Examples
from autovae.model.posterior import Draws, Posterior

if TYPE_CHECKING:
    from autovae.model.vae import VAE


@dataclass(frozen=True)
class ObjectiveTerms:
    """One value for each example, in nats."""

    surrogate: Tensor  # training ascends its gradient; its value is not used
    objective: Tensor
    nll: Tensor
    kl: Tensor
    # After each step, the batch mean of each tensor is added to the model's buffer of that name.
    buffer_increments: Mapping[str, Tensor] = field(default_factory=dict)


class Objective(ABC):
    """What training maximises. The constructor receives the options in its YAML file."""

    samples: int  # set from `divergence.samples`, whether or not the constructor takes it
    # If an example's term depends on other examples: how many `compute_terms` receives at once.
    group_size: int | None = None
    supports_dreg = False  # whether the constructor takes `dreg=True`

    @property
    def bound_alpha(self) -> float:
        """The order of the Rényi bound that is reported as `vr_bound`."""
        return 1

    @property
    def differentiated_samples(self) -> int:
        """How many samples of each example are decoded with gradients."""
        return self.samples

    def prepare(self, model: "VAE") -> None:  # noqa: B027
        """Raise `UserError` if the objective is undefined for `model`'s posterior or prior."""

    @abstractmethod
    def compute_terms(
        self, model: "VAE", posterior: Posterior, batch: Examples, warmup_weight: Tensor
    ) -> ObjectiveTerms:
        """`warmup_weight` rises to 1 during `train.warmup`. This method must change no state."""


class PenalizedObjective(Objective):
    """E log p(x | z) / temperature - warmup_weight · penalty"""

    temperature: float = 1

    @abstractmethod
    def compute_penalty(self, model: "VAE", draws: Draws, kl: Tensor) -> Tensor:
        """One value for each example, or one for all. `kl` is each example's KL to the prior."""

    def compute_terms(
        self, model: "VAE", posterior: Posterior, batch: Examples, warmup_weight: Tensor
    ) -> ObjectiveTerms:
        draws = posterior.draw(self.samples)
        nll = -model.compute_log_likelihood(draws.z, batch).mean(0)
        kl = model.compute_kl(draws)
        loss = nll if self.temperature == 1 else nll / self.temperature
        objective = -(loss + warmup_weight * self.compute_penalty(model, draws, kl))
        return ObjectiveTerms(objective, objective, nll, kl)
