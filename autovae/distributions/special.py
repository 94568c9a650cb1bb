"""Special functions out of `log`, `exp` and arithmetic, which compile to fast vector code.

torch's own `log1p`, `lgamma` and `digamma` are up to ten times slower on a CPU, and a
difference of two `lgamma` values loses most of float32's digits at large ν. The Γ functions here
use Γ(x + 1) = x Γ(x) to reach Stirling's series.
"""

import math

import torch
from torch import Tensor

SHIFT = 4  # from x ≥ ½, the series' error is then below 3e-8


def log1p(x: Tensor) -> Tensor:
    """Return log(1 + x), with a correction for the rounding error of the sum."""
    rounded = 1 + x
    return rounded.log() + ((x - (rounded - 1)) / rounded).detach()


def log1p_of_fraction(x: Tensor) -> Tensor:
    """log(1 + x) for x in [0, 1]:  2 (s + s³/3 + s⁵/5 + …),  s = x / (2 + x).

    Compiled for a CPU, seven terms reach float32's last digit in a third of the time of `log`.
    """
    if not (torch.compiler.is_compiling() and x.is_cpu):
        return (1 + x).log()
    value = x.detach()
    s = value / (2 + value)
    q = s * s
    series = 1 + q * (1 / 3 + q * (1 / 5 + q * (1 / 7 + q * (1 / 9 + q * (1 / 11 + q * (1 / 13))))))
    return 2 * s * series + (x - value) / (1 + value)  # the last term is 0, with the exact gradient


def log_gamma_ratio(x: Tensor, a: float) -> Tensor:
    """log Γ(x + a) - log Γ(x) - a log x, which tends to 0 as x grows."""
    y, product = x + SHIFT, 1 + a / x
    for step in range(1, SHIFT):
        product = product * (1 + a / (x + step))
    leading = (y + a - 0.5) * log1p(a / y) - a + a * log1p(SHIFT / x) - product.log()
    return leading + _log_gamma_series(y + a) - _log_gamma_series(y)


def digamma_difference(x: Tensor, a: float) -> Tensor:
    """ψ(x + a) - ψ(x)"""
    y = x + SHIFT
    result = log1p(a / y) + a / (2 * y * (y + a)) + _digamma_series(y) - _digamma_series(y + a)
    for step in range(SHIFT):
        result = result + a / ((x + step) * (x + step + a))
    return result


def _log_gamma_series(x: Tensor) -> Tensor:
    inverse = 1 / x
    square = inverse * inverse
    return inverse * (1 / 12 - square * (1 / 360 - square * (1 / 1260)))


def _digamma_series(x: Tensor) -> Tensor:
    square = 1 / (x * x)
    return square * (1 / 12 - square * (1 / 120 - square * (1 / 252)))


def log_beta(a: Tensor, b: Tensor) -> Tensor:
    """log Γ(a) + log Γ(b) - log Γ(a + b), with four logarithms, for a and b from 1e-6 to 1e6."""
    (log_a, factor_a), (log_b, factor_b), (log_sum, factor_sum) = map(_shift_gamma, (a, b, a + b))
    return log_a + log_b - log_sum - (factor_a / factor_sum * factor_b).log()


def _shift_gamma(x: Tensor) -> tuple[Tensor, Tensor]:
    """Return log Γ(x + 3) and the factor x (x + 1) (x + 2) = Γ(x + 3) / Γ(x)."""
    y = x + 3
    series = (y - 0.5) * y.log() - y + math.log(2 * math.pi) / 2 + _log_gamma_series(y)
    return series, x * (x + 1) * (x + 2)
