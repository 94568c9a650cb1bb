"""The seven latent families of AutoVAE's Table II, in their standard forms."""

import math
from collections.abc import Sequence

import torch
from torch import Tensor

from autovae.distributions.family import Family, draw_open_uniform
from autovae.distributions.special import log1p_of_fraction

EULER_GAMMA = 0.5772156649015329


class Normal(Family):
    """p(x) = exp(-x²/2) / √(2π)"""

    name = "normal"
    bulk = (-7, 7)
    growth = 2
    variance = 1.0
    entropy = math.log(2 * math.pi * math.e) / 2

    def noise(self, shape: Sequence[int], device: torch.device) -> Tensor:
        return torch.randn(shape, device=device)

    def log_prob(self, x: Tensor) -> Tensor:
        return -(x * x + math.log(2 * math.pi)) / 2


class Laplace(Family):
    """p(x) = exp(-|x|) / 2"""

    name = "laplace"
    bulk = (-25, 25)
    left_decay = 1
    growth = 1
    variance = 2.0
    entropy = 1 + math.log(2)

    def noise(self, shape: Sequence[int], device: torch.device) -> Tensor:
        centered = 2 * draw_open_uniform(shape, device) - 1
        return (1 - centered.abs()).log().copysign(centered)

    def log_prob(self, x: Tensor) -> Tensor:
        return -x.abs() - math.log(2)


class Cauchy(Family):
    """p(x) = 1 / (π (1 + x²))"""

    name = "cauchy"
    bulk = (-1e12, 1e12)
    moments = 1
    left_decay = 0
    growth = 0
    entropy = math.log(4 * math.pi)

    def noise(self, shape: Sequence[int], device: torch.device) -> Tensor:
        return (math.pi * (draw_open_uniform(shape, device) - 0.5)).tan()

    def log_prob(self, x: Tensor) -> Tensor:
        return -(1 + x * x).log() - math.log(math.pi)


class Logistic(Family):
    """p(x) = 1 / (exp(x/2) + exp(-x/2))²"""

    name = "logistic"
    bulk = (-25, 25)
    left_decay = 1
    growth = 1
    variance = math.pi**2 / 3
    entropy = 2.0

    def noise(self, shape: Sequence[int], device: torch.device) -> Tensor:
        uniform = draw_open_uniform(shape, device)
        return (uniform / (1 - uniform)).log()

    def log_prob(self, x: Tensor) -> Tensor:
        return -x.abs() - 2 * log1p_of_fraction((-x.abs()).exp())


class Uniform(Family):
    """p(x) = 1/2 on [-1, 1]"""

    name = "uniform"
    support = bulk = (-1, 1)
    growth = 0
    variance = 1 / 3
    entropy = math.log(2)

    def noise(self, shape: Sequence[int], device: torch.device) -> Tensor:
        return 2 * draw_open_uniform(shape, device) - 1

    def log_prob(self, x: Tensor) -> Tensor:
        return torch.full_like(x, -math.log(2)).masked_fill(x.abs() > 1, -math.inf)


class Gumbel(Family):
    """p(x) = exp(-x - exp(-x))"""

    name = "gumbel"
    bulk = (-3.5, 25)
    growth = math.inf
    mean = EULER_GAMMA
    variance = math.pi**2 / 6
    entropy = 1 + EULER_GAMMA

    def noise(self, shape: Sequence[int], device: torch.device) -> Tensor:
        return -(-draw_open_uniform(shape, device).log()).log()

    def log_prob(self, x: Tensor) -> Tensor:
        return -x - (-x).exp()


class Exponential(Family):
    """p(x) = exp(-x) on x ≥ 0. A scale family: as a posterior its location is always 0."""

    name = "exponential"
    has_location = False
    support = (0, math.inf)
    bulk = (0, 25)
    growth = 1
    mean = 1.0
    variance = 1.0
    entropy = 1.0

    def noise(self, shape: Sequence[int], device: torch.device) -> Tensor:
        return -draw_open_uniform(shape, device).log()

    def log_prob(self, x: Tensor) -> Tensor:
        return (-x).masked_fill(x < 0, -math.inf)
