"""The interface of a location-scale family."""

import math
from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import ClassVar

import torch
from torch import Tensor


class Family(ABC):
    """The standard member ε of a family: the prior is ε itself, a posterior is z = μ + σε.

    The class attributes describe the tails. They decide which pairs have a finite KL. A user's
    own family needs only `noise` and `log_prob`: attributes that it omits are estimated.
    """

    name: ClassVar[str]
    built_in: ClassVar[bool] = True
    has_location: ClassVar[bool] = True
    joint: ClassVar[bool] = False  # whether the nodes depend on one another
    support: ClassVar[tuple[float, float]] = (-math.inf, math.inf)

    # The interval outside which the mass is negligible for quadrature.
    bulk: ClassVar[tuple[float, float]]
    # E|ε|^k is finite for k below this.
    moments: ClassVar[float] = math.inf
    # E exp(-σε) is finite for σ below this.
    left_decay: ClassVar[float] = math.inf
    # -log p(ε) grows like |ε|^growth: 0 means logarithmically, ∞ like exp(-ε).
    growth: ClassVar[float]

    mean: float = 0.0
    variance: float | Tensor
    entropy: float | Tensor

    @abstractmethod
    def noise(self, shape: Sequence[int], device: torch.device) -> Tensor:
        """Draw ε from torch's global generator."""

    @abstractmethod
    def log_prob(self, x: Tensor) -> Tensor:
        """Return log p(x) elementwise: normalized, and -inf outside the support."""

    def draw_shared_noise(self, shape: Sequence[int], device: torch.device) -> Tensor:
        """Draw `noise` from random numbers of `shape` alone, however the parameters broadcast."""
        return self.noise(shape, device)

    def detach(self) -> "Family":
        """Return this family with its parameters detached from the autograd graph."""
        return self

    @classmethod
    def has_fixed_support(cls) -> bool:
        """Return True if the support of z does not depend on μ or σ."""
        return all(math.isinf(end) or (end == 0 and not cls.has_location) for end in cls.support)

    def joint_log_prob(self, x: Tensor) -> Tensor:
        """Return log p(x) of all the nodes, which are the last dimension."""
        return self.log_prob(x).sum(-1)


def draw_open_uniform(shape: Sequence[int], device: torch.device) -> Tensor:
    """Draw uniformly from (0, 1), excluding the endpoints, where inverse CDFs are infinite.

    `torch.rand` gives an exact 0 several times in one training run.
    """
    levels = torch.randint(2**23, tuple(shape), device=device, dtype=torch.float32)
    return (levels + 0.5) / 2**23
