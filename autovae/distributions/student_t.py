"""Student's t with ν degrees of freedom: one for each node, or one for all of them."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import torch
from torch import Tensor
from torch.distributions import Gamma

from autovae.distributions.family import Family, draw_open_uniform
from autovae.distributions.special import digamma_difference, log_gamma_ratio


class Rule(NamedTuple):
    """A trapezoid rule for `integrate_log1p_square_norm`."""

    point_count: int
    start: float
    log_cutoff: float  # the grid ends where the weight has fallen to exp(-log_cutoff)
    dtype: torch.dtype


# The training rule's error in the KL is typically 2e-5 nat for each node, and up to 3e-3.
PRECISE_RULE = Rule(point_count=64, start=-3.0, log_cutoff=20, dtype=torch.float64)
TRAINING_RULE = Rule(point_count=12, start=-2.1, log_cutoff=10, dtype=torch.float32)


class StudentT(Family):
    """p(x) ∝ (1 + x²/ν)^(-(ν+1)/2), independently for each node. `df` broadcasts against x."""

    name = "student_t"
    bulk = (-1e12, 1e12)
    left_decay = 0
    growth = 0
    # `moments` is ν itself, so `Pair.min_df` makes it a condition on the parameters.

    def __init__(self, df: Tensor) -> None:
        self.df = df

    def detach(self) -> "StudentT":
        return type(self)(self.df.detach())

    @property
    def variance(self) -> Tensor:  # type: ignore[override]
        return self.df / (self.df - 2)

    @property
    def entropy(self) -> Tensor:  # type: ignore[override]
        return self.compute_entropy(1)

    def compute_entropy(self, p: int) -> Tensor:
        difference = digamma_difference(self.df / 2, p / 2)
        return (self.df + p) / 2 * difference - self.compute_log_normalizer(p)

    def compute_log_normalizer(self, p: int) -> Tensor:
        """log Γ((ν+p)/2) - log Γ(ν/2) - (p/2) log πν"""
        return log_gamma_ratio(self.df / 2, p / 2) - p / 2 * math.log(2 * math.pi)

    def compute_log_density(self, square_norm: Tensor, p: int) -> Tensor:
        return self.compute_log_normalizer(p) - (self.df + p) / 2 * (square_norm / self.df).log1p()

    def log_prob(self, x: Tensor) -> Tensor:
        return self.compute_log_density(x * x, 1)

    def noise(self, shape: Sequence[int], device: torch.device) -> Tensor:
        # Bailey's polar method: exact, differentiable in ν, and far cheaper than a Gamma draw.
        radial = -2 * draw_open_uniform(shape, device).log()
        angle = 2 * math.pi * torch.rand(shape, device=device)
        return (self.df * (radial / self.df).expm1()).sqrt() * angle.cos()


class MultivariateT(StudentT):
    """p(x) ∝ (1 + ‖x‖²/ν)^(-(ν+p)/2) over p nodes. `df` has size 1 where x has its nodes.

    Each node alone is a `StudentT`, which `log_prob`, `variance` and `entropy` describe.
    """

    name = "multivariate_t"
    joint = True

    def joint_log_prob(self, x: Tensor) -> Tensor:
        return self.compute_log_density((x * x).sum(-1, keepdim=True), x.shape[-1]).squeeze(-1)

    def noise(self, shape: Sequence[int], device: torch.device) -> Tensor:
        # One Gamma draw for all nodes; its gradient in ν is by implicit reparameterization.
        df = self.df.expand(*shape[:-1], 1)
        half = torch.full_like(df, 0.5)  # a plain number would be copied to a GPU at every step
        chi_square = Gamma(df * half, half, validate_args=False).rsample().clamp(min=1e-20)
        return torch.randn(shape, device=device) * (df / chi_square).sqrt()

    def draw_shared_noise(self, shape: Sequence[int], device: torch.device) -> Tensor:
        """Invert the CDF of χ²(ν), because rejection sampling consumes other numbers for each ν."""
        from scipy.special import gammaincinv

        probabilities = draw_open_uniform((*shape[:-1], 1), device).cpu().numpy()
        gamma_samples = gammaincinv(self.df.detach().cpu().numpy() / 2, probabilities)
        chi_square = 2 * torch.from_numpy(gamma_samples).to(self.df).clamp(min=1e-20)
        return torch.randn(shape, device=device) * (self.df / chi_square).sqrt()


def compute_t_kl(loc: Tensor, scale: Tensor, df: Tensor, prior_df: Tensor, rule: Rule) -> Tensor:
    """Return KL(t(μ, σ, ν) ‖ t(0, I, ν₀)) in p dimensions. Shapes are (p, n) and (n,).

    KL = (ν₀+p)/2 · E log(1 + ‖z‖²/ν₀) - log c(ν₀) - H(ε) - Σ log σ,   with c the normalizer
    """
    input_dtype = loc.dtype
    loc, scale, df, prior_df = (tensor.to(rule.dtype) for tensor in (loc, scale, df, prior_df))
    p, inverse_scale = len(loc), prior_df.rsqrt()
    expectation = integrate_log1p_square_norm(loc * inverse_scale, scale * inverse_scale, df, rule)
    cross_entropy = (prior_df + p) / 2 * expectation - StudentT(prior_df).compute_log_normalizer(p)
    return (cross_entropy - StudentT(df).compute_entropy(p) - scale.log().sum(0)).to(input_dtype)


def integrate_log1p_square_norm(loc: Tensor, scale: Tensor, df: Tensor, rule: Rule) -> Tensor:
    """E log(1 + ‖z‖²) for z = μ + σε with ε multivariate t. Shapes are (p, n) and (n,).

    Write 1 + ‖z‖² = Y/g with g ~ χ²(ν). Both Y and g have closed Laplace transforms, and
    log y = ∫ (exp(-s) - exp(-sy)) ds/s, so the expectation is one integral whatever p is:

        ∫₀^∞ (1+s)^(-ν/2) (1 - exp(-R)) ds/s
        R = ½ Σ log(1 + sνσ²) + (ν/2) log(1 + s/(1+s) Σ μ²/(1 + sνσ²))

    It is a trapezoid sum over k, with s ∝ exp(k - exp(-k)).
    """
    loc_square, scale_square = loc * loc, df * scale * scale
    with torch.no_grad():
        s_scale = 1 / (df + (df * loc_square + scale_square).sum(0))
        stop = ((2 * rule.log_cutoff / df).expm1() / s_scale).log()
        step = (stop - rule.start) / (rule.point_count - 1)
        k = rule.start + step * torch.arange(rule.point_count, device=df.device)[:, None]
        decay = (-k).exp()
        s, weight = s_scale * (k - decay).exp(), step * (1 + decay)
    scale_terms = s * scale_square.unsqueeze(1)  # (p, points, n)
    loc_term = (loc_square.unsqueeze(1) / (1 + scale_terms)).sum(0) * s / (1 + s)
    # The naive forms are several times faster, and inaccurate only at ν far above training's.
    log1p, expm1 = (torch.log1p, torch.expm1) if rule.dtype == torch.float64 else (_log1p, _expm1)
    exponent = (log1p(scale_terms).sum(0) + df * log1p(loc_term)) / 2
    return -(weight * (-df / 2 * log1p(s)).exp() * expm1(-exponent)).sum(0)


def _log1p(x: Tensor) -> Tensor:
    return (1 + x).log()


def _expm1(x: Tensor) -> Tensor:
    return x.exp() - 1
