"""Numerical estimation of a plugin family's support, tails and moments from its log-density."""

import json
import math
from functools import cache, partialmethod
from typing import NamedTuple

import torch
from torch import Tensor

from autovae.distributions.family import Family
from autovae.runtime.errors import UserError
from autovae.runtime.seeding import CPU, use_seed

DRAW_COUNT, GRID_SIZE = 20_000, 200_000
MAX_DISTANCE = 1e6
UNDERFLOW = -600  # a log-density that becomes -inf below this value has underflowed
MAX_GROWTH = 8  # a tail that falls faster than exp(-x⁸) counts as doubly exponential


class Tail(NamedTuple):
    """The properties of one tail, as defined in `Family`."""

    end: float
    bulk: float
    growth: float = 0
    moments: float = math.inf
    decay: float = math.inf


@cache
def estimate_properties(family: type[Family], name: str, options_json: str = "{}") -> type[Family]:
    """Return a subclass with its constructor's options bound and omitted attributes estimated."""
    options = json.loads(options_json)
    try:
        instance = family(**options)
    except (TypeError, ValueError) as error:
        raise UserError(f"Cannot construct the family {name} with {options}: {error}.") from error
    with use_seed(CPU, "measuring"):
        draws = instance.noise((DRAW_COUNT,), CPU).double().sort().values
    left, right = (_estimate_tail(instance, draws.median().item(), sign) for sign in (-1, 1))

    low, high = math.asinh(left.bulk), math.asinh(right.bulk)
    t = torch.linspace(low, high, GRID_SIZE + 1, dtype=torch.float64)
    x = ((t[1:] + t[:-1]) / 2).sinh()
    log_density = instance.log_prob(x).nan_to_num(UNDERFLOW, neginf=UNDERFLOW)
    mass = log_density.exp() * t.sinh().diff()
    if not abs((total := mass.sum().item()) - 1) < 2e-3:
        raise UserError(
            f"The density of {name} integrates to {total:.4g}. Normalize its log_prob, and make "
            "it -inf outside the support."
        )
    if (mass.cumsum(0) - torch.searchsorted(draws, x) / DRAW_COUNT).abs().max() > 0.02:
        raise UserError(f"The noise of {name} does not follow its log_prob.")

    moments = min(left.moments, right.moments)
    mean = (mass * x).sum().item() if moments > 1 else 0.0
    estimates: dict[str, object] = {
        "support": (left.end, right.end),
        "bulk": (left.bulk, right.bulk),
        "moments": moments,
        "left_decay": left.decay,
        "growth": max(left.growth, right.growth),
        "mean": mean,
        "variance": (mass * (x - mean) ** 2).sum().item() if moments > 2 else math.inf,
        "entropy": -(mass * log_density).sum().item(),
    }
    attributes = {key: value for key, value in estimates.items() if key not in vars(family)}
    if options:
        attributes["__init__"] = partialmethod(family.__init__, **options)
    return type(family.__name__, (family,), attributes | {"name": name, "built_in": False})


def _estimate_tail(family: Family, center: float, sign: int) -> Tail:
    def compute_log_prob(distance: Tensor | float) -> Tensor:
        return family.log_prob(center + sign * torch.as_tensor(distance, dtype=torch.float64))

    def compute_slope(distance: float) -> float:
        """Return -d log p / d log distance."""
        difference = compute_log_prob(0.99 * distance) - compute_log_prob(distance)
        return difference.item() / -math.log(0.99)

    inside, outside = 0.0, MAX_DISTANCE
    for _ in range(100):
        middle = (inside + outside) / 2
        is_finite = compute_log_prob(middle).isfinite()
        inside, outside = (middle, outside) if is_finite else (inside, middle)
    if outside < MAX_DISTANCE and compute_log_prob(inside) > UNDERFLOW:
        end = round(center + sign * inside, 9)
        return Tail(end, end)

    distances = torch.logspace(-3, 12, 1501, dtype=torch.float64)
    significant = distances[compute_log_prob(distances) + distances.log() > -25]
    bulk = center + sign * significant.max().item() if len(significant) else center
    probe = inside / 2
    ratio = compute_slope(probe) / compute_slope(probe / 4) if compute_slope(probe / 4) > 0 else 1
    growth = round(math.log(ratio, 4), 1) if ratio > 1 else 0
    if growth == 0:
        return Tail(sign * math.inf, bulk, moments=round(compute_slope(probe) - 1, 2), decay=0)
    decay = 0 if growth < 1 else math.inf
    if growth == 1:
        decay = round(compute_slope(probe) / probe / 0.995, 2)
    return Tail(sign * math.inf, bulk, growth if growth <= MAX_GROWTH else math.inf, decay=decay)
