"""The seven likelihoods of AutoVAE's Table V, for pixels in [0, 1] and for tables.

Four of them have no upper bound on pixels that are exactly 0 or 1. Their floors and caps set the
level of the ELBO, so bounds compare only under the same likelihood and limits.
"""

import math
from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import Any, ClassVar

import torch
from torch import Tensor
from torch.distributions import Gamma

from autovae.distributions import families
from autovae.distributions.bounded import squash_to_interval
from autovae.distributions.family import draw_open_uniform
from autovae.distributions.special import log1p_of_fraction, log_beta
from autovae.runtime.errors import UserError
from autovae.runtime.plugins import find_class


class Likelihood(ABC):
    """p(x | z), given the decoder's raw output: `outputs` blocks of one value per pixel."""

    outputs: ClassVar[int] = 1
    # Whether it takes any real number. A table is then standardized, and `unbounded` is set.
    takes_reals: ClassVar[bool] = False
    unbounded = False

    def location(self, raw: Tensor) -> Tensor:
        return raw if self.unbounded else raw.sigmoid()

    @abstractmethod
    def log_prob(self, raw: Tensor, x: Tensor) -> Tensor:
        """Return log p(x | z) for each pixel."""

    def reconstruction(self, raw: Tensor) -> Tensor:
        """Return the point estimate: the mode, or the mean where the mode is only 0 or 1."""
        return self.location(raw.chunk(self.outputs, -1)[0])

    def moments(self, raw: Tensor) -> tuple[Tensor, Tensor | float]:
        """Return each pixel's mean and variance. An unnormalized loss has variance 0."""
        return self.reconstruction(raw), 0.0

    def draw(self, raw: Tensor) -> Tensor:
        """Draw values with the mean and variance that `moments` returns."""
        mean, variance = self.moments(raw)
        values = mean + variance**0.5 * self.draw_standard_noise(mean)
        return values if self.unbounded else values.clamp(0, 1)

    @property
    def has_exact_draws(self) -> bool:
        """True if the class overrides the default `draw`, which matches only two moments."""
        return type(self).draw is not Likelihood.draw

    def draw_standard_noise(self, like: Tensor) -> Tensor:
        return torch.randn_like(like)


@dataclass
class Bernoulli(Likelihood):
    """x log λ + (1 - x) log(1 - λ), with λ = sigmoid(raw). Reconstructs by the mean λ."""

    def log_prob(self, raw: Tensor, x: Tensor) -> Tensor:
        # Written around |raw| / 2 so that the gradient is right at raw = 0 too.
        return (x - 0.5) * raw - raw.abs() / 2 - log1p_of_fraction((-raw.abs()).exp())


@dataclass
class ContinuousBernoulli(Likelihood):
    """The Bernoulli formula, normalized over [0, 1] (Loaiza-Ganem and Cunningham, 2019).

    With logit l:  log p = (x - ½) l - log(sinh(l/2) / (l/2)).  Reconstructs by the mean.
    """

    logit_bound: float
    series_threshold: ClassVar[float] = 0.5

    def log_prob(self, raw: Tensor, x: Tensor) -> Tensor:
        logit = raw.clamp(-self.logit_bound, self.logit_bound)
        square, magnitude = logit * logit, logit.abs().clamp(min=self.series_threshold)
        series = square * (1 / 24 - square * (1 / 2880 - square / 181440))
        exact = magnitude / 2 + ((1 - (-magnitude).exp()) / magnitude).log()
        return (x - 0.5) * logit - torch.where(logit.abs() < self.series_threshold, series, exact)

    def reconstruction(self, raw: Tensor) -> Tensor:
        logit = raw.clamp(-self.logit_bound, self.logit_bound)
        square, magnitude = logit * logit, logit.abs().clamp(min=self.series_threshold)
        series = logit * (1 / 12 - square * (1 / 720 - square / 30240))
        exact = logit.sign() * (0.5 / (magnitude / 2).tanh() - 1 / magnitude)
        return 0.5 + torch.where(logit.abs() < self.series_threshold, series, exact)

    def moments(self, raw: Tensor) -> tuple[Tensor, Tensor]:
        # Below 0.1 the formula cancels, and the variance is constant to within 0.05%.
        magnitude = raw.abs().clamp(0.1, self.logit_bound)
        return self.reconstruction(raw), 1 / magnitude**2 - 1 / (2 * (magnitude / 2).sinh()) ** 2

    def draw(self, raw: Tensor) -> Tensor:
        """Invert the CDF:  x = log(1 + u (exp(l) - 1)) / l  for l < 0, mirrored for l > 0."""
        rate = raw.abs().clamp(1e-6, self.logit_bound)
        x = (draw_open_uniform(raw.shape, raw.device) * (-rate).expm1()).log1p() / -rate
        return torch.where(raw > 0, 1 - x, x).clamp(0, 1)


@dataclass
class SquaredError(Likelihood):
    """-(x - λ)² / 2: a normal of unit variance without its constant.

    Table V prints the loss without the half, but Table VI's values need it.
    """

    takes_reals = True

    def log_prob(self, raw: Tensor, x: Tensor) -> Tensor:
        return -((x - self.location(raw)) ** 2) / 2


@dataclass
class AbsoluteError(Likelihood):
    """-|x - λ|: a Laplace of unit scale without its constant."""

    takes_reals = True

    def log_prob(self, raw: Tensor, x: Tensor) -> Tensor:
        return -(x - self.location(raw)).abs()


@dataclass
class _LocationScale(Likelihood):
    scale_floor: float
    scale_cap: float
    outputs = 2
    takes_reals = True
    standard_variance: ClassVar[float]

    def compute_parameters(self, raw: Tensor) -> tuple[Tensor, Tensor]:
        loc, scale = raw.chunk(2, -1)
        return self.location(loc), squash_to_interval(scale, self.scale_floor, self.scale_cap)

    def moments(self, raw: Tensor) -> tuple[Tensor, Tensor]:
        loc, scale = self.compute_parameters(raw)
        return loc, self.standard_variance * scale**2


@dataclass
class Normal(_LocationScale):
    """-(x - λ)² / 2γ² - log(γ √(2π))"""

    standard_variance = 1

    def log_prob(self, raw: Tensor, x: Tensor) -> Tensor:
        loc, scale = self.compute_parameters(raw)
        return -(((x - loc) / scale) ** 2) / 2 - (scale * math.sqrt(2 * math.pi)).log()


@dataclass
class Laplace(_LocationScale):
    """-|x - λ| / γ - log 2γ"""

    standard_variance = 2

    def log_prob(self, raw: Tensor, x: Tensor) -> Tensor:
        loc, scale = self.compute_parameters(raw)
        return -(x - loc).abs() / scale - (2 * scale).log()

    def draw_standard_noise(self, like: Tensor) -> Tensor:
        return families.Laplace().noise(like.shape, like.device) / math.sqrt(2)


@dataclass
class Beta(Likelihood):
    """(λ - 1) log y + (γ - 1) log(1 - y) - log B(λ, γ), where y is x kept `margin` from 0 and 1."""

    concentration_floor: float
    concentration_cap: float
    margin: float
    outputs = 2

    def compute_parameters(self, raw: Tensor) -> tuple[Tensor, Tensor]:
        limits = self.concentration_floor, self.concentration_cap
        a, b = (squash_to_interval(chunk, *limits, start=1) for chunk in raw.chunk(2, -1))
        return a, b

    def log_prob(self, raw: Tensor, x: Tensor) -> Tensor:
        a, b = self.compute_parameters(raw)
        y = self.margin + (1 - 2 * self.margin) * x
        return (a - 1) * y.log() + (b - 1) * (1 - y).log() - log_beta(a, b)

    def reconstruction(self, raw: Tensor) -> Tensor:
        a, b = self.compute_parameters(raw)
        has_interior_mode = (a > 1) & (b > 1)
        # Otherwise the density is greatest at the end with the larger concentration.
        mode = torch.where(has_interior_mode, (a - 1) / (a + b - 2), (a > b).to(a.dtype))
        return self._remove_margin(mode)

    def moments(self, raw: Tensor) -> tuple[Tensor, Tensor]:
        a, b = self.compute_parameters(raw)
        mean = a / (a + b)
        return self._remove_margin(mean), mean * (1 - mean) / (a + b + 1)

    def draw(self, raw: Tensor) -> Tensor:
        """y = G₁ / (G₁ + G₂), with G ~ Gamma(c) drawn as Gamma(c + 1) U^(1/c).

        That form has a logarithm, whereas G itself underflows at small concentrations c.
        """
        concentrations = torch.stack(self.compute_parameters(raw))
        gammas = Gamma(concentrations + 1, 1.0, validate_args=False).sample()
        a, b = gammas.log() + draw_open_uniform(gammas.shape, raw.device).log() / concentrations
        return self._remove_margin((a - b).sigmoid())

    def _remove_margin(self, y: Tensor) -> Tensor:
        return ((y - self.margin) / (1 - 2 * self.margin)).clamp(0, 1)


LIKELIHOODS: dict[str, type[Likelihood]] = {
    "bernoulli": Bernoulli,
    "continuous_bernoulli": ContinuousBernoulli,
    "mse": SquaredError,
    "mae": AbsoluteError,
    "normal": Normal,
    "laplace": Laplace,
    "beta": Beta,
}


def takes_reals(name: str) -> bool:
    return name == "auto" or find_class("likelihood", name, LIKELIHOODS, Likelihood).takes_reals


def create_likelihood(name: str, options: dict[str, Any], unbounded: bool = False) -> Likelihood:
    likelihood_class = find_class("likelihood", name, LIKELIHOODS, Likelihood)
    try:
        likelihood = likelihood_class(**options)
    except TypeError as error:
        raise UserError(f"Invalid options for likelihood={name}: {error}.") from error
    object.__setattr__(likelihood, "unbounded", unbounded)  # a plugin may be a frozen dataclass
    return likelihood
