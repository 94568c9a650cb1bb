"""Differentiable maps from a network's unbounded output to a bounded parameter."""

import math

from torch import Tensor


def squash_to_interval(raw: Tensor, floor: float, cap: float, start: float | None = None) -> Tensor:
    """Return a sigmoid from `floor` to `cap`, equal to `start` (or the midpoint) at raw = 0.

    Well inside the limits it grows like exp(raw), the usual form for a scale, and unlike a clamp
    it has a nonzero gradient everywhere.
    """
    shift = 0.0 if start is None else math.log((start - floor) / (cap - start))
    return floor + (cap - floor) * (raw + shift).sigmoid()


def apply_soft_cap(x: Tensor, cap: float) -> Tensor:
    """Return cap · tanh(x / cap), which is close to x for small x and bounded by ±cap."""
    return cap * (x / cap).tanh()
