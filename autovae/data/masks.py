"""Seeded masks of observed values. NumPy draws them, so they are the same on every device."""

from functools import cache

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from autovae.data.examples import Shape

COUPLING = 0.8
SWEEP_COUNT = 5
SITES_PER_CHUNK = 1 << 19
CALIBRATION_SITES = 1 << 21


def draw_masks(kind: str, rate: float, count: int, shape: Shape, seed: list[int]) -> Tensor:
    """Return (count, values) bytes, 0 with probability `rate`. Channels share a mask."""
    channels, height, width = shape
    generator = np.random.default_rng(seed)
    observed_mask = np.empty((count, channels, height, width), np.uint8)
    chunk_size = max(1, SITES_PER_CHUNK // (height * width))
    for start in range(0, count, chunk_size):
        size = (min(chunk_size, count - start), height, width)
        if kind == "ising":
            missing_mask = _sample_ising(size, _calibrate_field(rate, height, width), generator)
        else:
            missing_mask = (generator.random(size, np.float32) < rate).view(np.uint8)
        observed_mask[start : start + chunk_size] = 1 - missing_mask[:, None]
    return torch.from_numpy(observed_mask).flatten(1)


def _sample_ising(
    size: tuple[int, int, int], field: float, generator: np.random.Generator
) -> NDArray[np.uint8]:
    """Periodic lattices quenched from fair coins by a few Gibbs sweeps; spin up (1) is missing.

    A sweep redraws the even sites, then the odd, each up with probability
    sigmoid(2 (J · the sum of its four neighbours' spins + h)).
    """
    probabilities = 1 / (1 + np.exp(-2 * (COUPLING * (2 * np.arange(5) - 4) + field)))
    thresholds = (probabilities * 65535).astype(np.uint16)  # for 0 to 4 neighbours up
    odd = (np.indices(size[1:]).sum(0) % 2).astype(np.uint8)
    up = generator.integers(2, size=size, dtype=np.uint8)
    for _ in range(SWEEP_COUNT):
        draws = generator.integers(65536, size=size, dtype=np.uint16)
        min_up_counts = sum((draws >= threshold).view(np.uint8) for threshold in thresholds)
        for update_mask in (1 - odd, odd):
            up_counts = sum(np.roll(up, shift, axis) for shift in (-1, 1) for axis in (1, 2))
            up ^= update_mask & (up ^ (up_counts >= min_up_counts))
    return up


@cache
def _calibrate_field(rate: float, height: int, width: int) -> float:
    """Return the field h that masks the fraction `rate`, by bisection on fixed draws."""
    size = (max(1, CALIBRATION_SITES // (height * width)), height, width)
    low, high = -2.0, 2.0
    for _ in range(12):
        field = (low + high) / 2
        is_below_rate = _sample_ising(size, field, np.random.default_rng(0)).mean() < rate
        low, high = (field, high) if is_below_rate else (low, field)
    return (low + high) / 2
