"""Means over seeds, with 95% intervals."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

from scipy.special import stdtrit


@dataclass(frozen=True)
class Estimate:
    mean: float
    variance: float | None  # of the mean; None for a single value
    df: float

    @classmethod
    def from_values(cls, values: Sequence[float]) -> "Estimate":
        mean, df = math.fsum(values) / len(values), len(values) - 1
        sum_of_squares = math.fsum((value - mean) ** 2 for value in values)
        return cls(mean, sum_of_squares / df / len(values) if df else None, df)

    @property
    def margin(self) -> float | None:
        """Half the width of Student's 95% interval."""
        if self.variance is None:
            return None
        return float(stdtrit(self.df, 0.975)) * math.sqrt(self.variance)

    def __sub__(self, other: "Estimate") -> "Estimate":
        """The difference of two independent means, with Welch's degrees of freedom."""
        if self.variance is None or other.variance is None:
            return Estimate(self.mean - other.mean, None, 0)
        variance = self.variance + other.variance
        divisor = self.variance**2 / self.df + other.variance**2 / other.df
        return Estimate(self.mean - other.mean, variance, variance**2 / divisor if divisor else 1)

    @property
    def is_significant_gain(self) -> bool:
        return self.margin is not None and self.mean > self.margin

    def __format__(self, spec: str) -> str:
        margin = "" if self.margin is None else f" ± {self.margin:{spec.lstrip('+')}}"
        return f"{self.mean:{spec}}{margin}"
