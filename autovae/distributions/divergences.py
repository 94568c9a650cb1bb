"""Divergences other than the KL from a posterior to its prior, for each node.

Rényi's, the beta and the gamma divergence all follow from  I(a, b) = ∫ qᵃ pᵇ dz.
`divergence_limits` determines where each is finite.
"""

import math

import torch
from torch import Tensor

from autovae.distributions.family import Family
from autovae.distributions.kl import compute_node_kl
from autovae.distributions.quadrature import compute_edges, compute_points, get_legendre_rule
from autovae.distributions.student_t import StudentT
from autovae.runtime.compilation import compilable

RANGE_FACTOR = 10  # a power below 1, or a division by p, spreads q's mass beyond `q.bulk`
MAX_NOISE, GUMBEL_FLOOR = 1e12, -40.0  # beyond these, float32 overflows
REFINEMENT_COUNT, GRID_SIZE = 4, 64


def compute_divergence(
    kind: str, order: float, q: Family, p: Family, loc: Tensor, scale: Tensor
) -> Tensor:
    """Return D(μ + σε ‖ prior) elementwise. At order 1, renyi, beta and gamma equal the KL.

    renyi      log I(α, 1-α) / (α-1)
    jeffreys   KL(q ‖ p) + KL(p ‖ q)
    fisher     E (∂ log q/∂z - ∂ log p/∂z)²
    beta       I(α, 0) / α(α-1) + I(0, α) / α - I(1, α-1) / (α-1)
    gamma      the same, of the logarithms of the three integrals
    """
    if kind == "jeffreys":
        return compute_node_kl(q, p, loc, scale) + compute_node_kl(p, q, -loc / scale, 1 / scale)
    if kind == "fisher":
        return _compute_fisher(q, p, loc, scale)
    if order == 1:
        return compute_node_kl(q, p, loc, scale)
    if kind == "renyi":
        return _compute_renyi(order, q, p, loc, scale)
    logs = (
        _compute_log_power(q, order, loc) + (1 - order) * scale.log(),
        _compute_log_power(p, order, loc),
        _compute_log_integral(1, order - 1, q, p, loc, scale),
    )
    posterior, prior, cross = (term.exp() for term in logs) if kind == "beta" else logs
    return posterior / (order * (order - 1)) + prior / order - cross / (order - 1)


def _compute_renyi(order: float, q: Family, p: Family, loc: Tensor, scale: Tensor) -> Tensor:
    if math.isinf(order):
        return _maximize_log_ratio(q, p, loc, scale)
    if order == 0 and all(map(math.isinf, q.support)):
        return 0 * scale  # q covers all of the prior's mass
    return _compute_log_integral(order, 1 - order, q, p, loc, scale) / (order - 1)


def _compute_log_power(family: Family, power: float, like: Tensor) -> Tensor:
    """Return log ∫ pᵃ of a standard density, with a = `power`."""
    zero = torch.zeros_like(family.df) if isinstance(family, StudentT) else like.new_zeros(())
    return _compute_log_integral(power, 0, family, family, zero, zero + 1)


def _compute_log_integral(
    a: float, b: float, q: Family, p: Family, loc: Tensor, scale: Tensor
) -> Tensor:
    if q.name == p.name == "normal":
        precision = a + b * scale * scale
        constant = (1 - a - b) * math.log(2 * math.pi)
        log_integral = (constant - precision.log() - a * b * loc * loc / precision) / 2
    else:
        edges = compute_edges(loc.detach(), scale.detach(), _get_range(q, a))
        rule = get_legendre_rule(loc.dtype, loc.device)
        log_integral = _sum_integrand(a, b, q, p, loc, scale, edges, *rule)
    return log_integral + (1 - a) * scale.log()


@compilable
def _sum_integrand(
    a: float, b: float, q: Family, p: Family, loc: Tensor, scale: Tensor, *rule: Tensor
) -> Tensor:
    noise, weight = compute_points(*rule)
    log_q, log_p = q.log_prob(_clamp(q, noise)), p.log_prob(_clamp(p, loc + scale * noise))
    return (weight.log() + a * log_q + b * log_p).logsumexp((0, 1))


def _compute_fisher(q: Family, p: Family, loc: Tensor, scale: Tensor) -> Tensor:
    if q.name == p.name == "normal":
        return loc * loc + (scale - 1 / scale) ** 2

    def compute_score(family: Family, x: Tensor) -> Tensor:
        score: Tensor = torch.func.grad(lambda y: family.log_prob(y).sum())(_clamp(family, x))
        return score

    # The edges keep their gradient: a Laplace score is discontinuous at one, which moves with μ.
    edges = compute_edges(loc, scale, _get_range(q, 1))
    noise, weight = compute_points(edges, *get_legendre_rule(loc.dtype, loc.device))
    difference = compute_score(q, noise) / scale - compute_score(p, loc + scale * noise)
    return (weight * (difference * (q.log_prob(noise) / 2).exp()) ** 2).sum((0, 1))


def _maximize_log_ratio(q: Family, p: Family, loc: Tensor, scale: Tensor) -> Tensor:
    """Return max log q/p by iterative grid refinement. The argmax needs no gradient."""

    def compute_log_ratio(t: Tensor) -> Tensor:
        noise = _clamp(q, t.sinh().sinh())
        return q.log_prob(noise) - p.log_prob(_clamp(p, loc + scale * noise))

    with torch.no_grad():
        low, *_, high = compute_edges(loc, scale, _get_range(q, 1))
        fractions = torch.linspace(0, 1, GRID_SIZE, dtype=loc.dtype, device=loc.device)
        fractions = fractions.view(-1, *[1] * low.dim())
        for _ in range(REFINEMENT_COUNT):
            grid, step = low + (high - low) * fractions, (high - low) / (GRID_SIZE - 1)
            best = grid.take_along_dim(compute_log_ratio(grid).argmax(0, keepdim=True), 0)[0]
            low, high = (best - step).maximum(low), (best + step).minimum(high)
    return compute_log_ratio(best) - scale.log()


def _get_range(q: Family, power: float) -> tuple[float, float]:
    low, high = (end * RANGE_FACTOR / min(max(power, 1e-3), 1) for end in q.bulk)
    floor = GUMBEL_FLOOR if math.isinf(q.growth) else -MAX_NOISE
    return max(low, floor, q.support[0]), min(high, MAX_NOISE, q.support[1])


def _clamp(family: Family, x: Tensor) -> Tensor:
    """Clamp `x` to the family's support, which rounding could otherwise leave."""
    low, high = family.support
    return x.clamp(max(low, GUMBEL_FLOOR) if math.isinf(family.growth) else low, high)
