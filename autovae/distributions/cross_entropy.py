"""X = -E log p(z) for z = μ + σε, ε ~ q: the part of a KL that depends on the pair.

The forms here cover AutoVAE's Table III and every other elementary pair. They are arranged not
to cancel or overflow in float32, so some look unlike the printed ones.
"""

import math
from collections.abc import Callable, Container

import torch
from torch import Tensor

from autovae.distributions.family import Family
from autovae.distributions.quadrature import integrate_cross_entropy
from autovae.distributions.student_t import StudentT

Expectation = Callable[[Tensor, Tensor], Tensor]

# E|z|, for the Laplace prior.
MEAN_ABSOLUTE: dict[str, Expectation] = {
    "normal": lambda loc, scale: (
        loc * (loc / (scale * math.sqrt(2))).erf()
        + scale * math.sqrt(2 / math.pi) * (-((loc / scale) ** 2) / 2).exp()
    ),
    "laplace": lambda loc, scale: loc.abs() + scale * (-loc.abs() / scale).exp(),
    "logistic": lambda loc, scale: loc.abs() + 2 * scale * (-loc.abs() / scale).exp().log1p(),
    "uniform": lambda loc, scale: loc.abs() + (scale - loc.abs()).relu() ** 2 / (2 * scale),
    "exponential": lambda loc, scale: loc + scale,
}

# log E exp(-σε), for the Gumbel prior.
LOG_LEFT_MOMENT: dict[str, Callable[[Tensor], Tensor]] = {
    "normal": lambda scale: scale**2 / 2,
    "laplace": lambda scale: -((1 - scale) * (1 + scale)).log(),
    "logistic": lambda scale: (1 + scale).lgamma() + (1 - scale).lgamma(),
    "uniform": lambda scale: scale + (-(-2 * scale).expm1() / (2 * scale)).log(),
    "gumbel": lambda scale: (1 + scale).lgamma(),
    "exponential": lambda scale: -scale.log1p(),
}


def _compute_uniform_mean_log1p_square(loc: Tensor, scale: Tensor) -> Tensor:
    lower, upper = loc.abs() - scale, loc.abs() + scale
    return (
        ((lower**2).log1p() + (upper**2).log1p()) / 2
        + loc.abs() / (2 * scale) * (4 * loc.abs() * scale / (1 + lower**2)).log1p()
        + torch.atan2(2 * scale, 1 + lower * upper) / scale
        - 2
    )


# E log(1 + z²), for the Cauchy and Student-t priors.
MEAN_LOG1P_SQUARE: dict[str, Expectation] = {
    "cauchy": lambda loc, scale: (loc**2 + (1 + scale) ** 2).log(),
    "uniform": _compute_uniform_mean_log1p_square,
}

_FORMULAS: dict[str, Container[str]] = {
    "laplace": MEAN_ABSOLUTE,
    "gumbel": LOG_LEFT_MOMENT,
    "cauchy": MEAN_LOG1P_SQUARE,
    "student_t": MEAN_LOG1P_SQUARE,
}


def has_closed_form(q: Family, p: Family) -> bool:
    return p.name in ("normal", "uniform", "exponential") or q.name in _FORMULAS.get(p.name, ())


def compute_cross_entropy(q: Family, p: Family, loc: Tensor, scale: Tensor) -> Tensor:
    """Return X elementwise. It is valid wherever the pair's KL is finite."""
    if not has_closed_form(q, p):
        return integrate_cross_entropy(q, p, loc, scale)
    mean = loc + scale * q.mean if q.mean else loc
    match p.name:
        case "normal":
            return (mean * mean + scale * scale * q.variance + math.log(2 * math.pi)) / 2
        case "uniform":
            return torch.full_like(mean, math.log(2))
        case "exponential":
            return mean
        case "laplace":
            return math.log(2) + MEAN_ABSOLUTE[q.name](loc, scale)
        case "gumbel":
            return mean + (LOG_LEFT_MOMENT[q.name](scale) - loc).exp()
        case "cauchy":
            return math.log(math.pi) + MEAN_LOG1P_SQUARE[q.name](loc, scale)
    assert isinstance(p, StudentT)
    expectation = MEAN_LOG1P_SQUARE[q.name](loc / p.df.sqrt(), scale / p.df.sqrt())
    return (p.df + 1) / 2 * expectation - p.compute_log_normalizer(1)
