"""The degrees of freedom ν of Student-t nodes."""

import math

import torch
from torch import Tensor, nn

from autovae.config.design import DegreesOfFreedom
from autovae.distributions.bounded import squash_to_interval

MOVING_AVERAGE_RATE = 0.05


def constrain_df(raw: Tensor, settings: DegreesOfFreedom) -> Tensor:
    return squash_to_interval(raw, settings.floor, settings.cap, settings.initial)


class PriorDf(nn.Module):
    """The one ν₀ of a model's Student-t priors, as `df.prior` sets it.

    With `shared`, training uses each example's own ν in the prior, as the paper does. That
    objective is not a lower bound and has no single prior to sample. Scoring and sampling therefore
    use ν₀, the moving geometric mean of the ν in training.
    """

    def __init__(self, settings: DegreesOfFreedom) -> None:
        super().__init__()
        self.settings = settings
        self.value: Tensor
        if settings.prior == "learned":
            self.value = nn.Parameter(torch.zeros(()))
        elif settings.prior == "shared":
            self.log_value = nn.Buffer(torch.tensor(math.log(settings.initial)))
        else:
            self.value = nn.Buffer(torch.tensor(settings.prior))

    def forward(self) -> Tensor:
        if self.settings.prior == "learned":
            return constrain_df(self.value, self.settings)
        return self.log_value.exp() if self.settings.prior == "shared" else self.value

    def compute_increment(self, df: Tensor) -> Tensor:
        """Each example's term of  Δ log ν₀ = MOVING_AVERAGE_RATE · mean(log ν - log ν₀)."""
        return MOVING_AVERAGE_RATE * (df.detach().log().mean(-1) - self.log_value)
