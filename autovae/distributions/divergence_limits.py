"""The conditions under which each divergence is finite, for a pair that has a finite KL."""

import math

from autovae.distributions.family import Family
from autovae.distributions.pairs import Pair
from autovae.distributions.student_t import StudentT
from autovae.runtime.errors import InfiniteKLError

NEVER_FINITE = 0.0
MAX_ORDER = 1e6  # replaces α = ∞, whose conditions are the limit of those at finite α


def compute_divergence_scale_limit(kind: str, order: float, pair: Pair) -> float:
    """Return the σ below which the divergence is finite, or raise `InfiniteKLError` if none."""
    q, p = pair.posterior, pair.prior
    if q.joint:
        raise InfiniteKLError(f"This divergence needs independent nodes, and {q.name} has none.")
    if kind == "jeffreys":
        reverse = Pair(p, q)
        too_heavy = issubclass(p, StudentT) and q.growth > 0  # the prior's ν may be as low as 1
        is_infinite = too_heavy or reverse.rejection_reason or math.isfinite(reverse.scale_limit)
        limit = NEVER_FINITE if is_infinite else math.inf
    elif kind == "fisher":  # a discontinuous density has no finite derivative
        if math.isinf(p.growth):
            limit = q.left_decay / 2
        else:
            limit = math.inf if q.moments > 2 * (p.growth - 1) else NEVER_FINITE
        limit = limit if all(map(math.isinf, q.support)) else NEVER_FINITE
    elif kind == "renyi":
        order = min(order, MAX_ORDER)
        limit = _compute_integral_limit(order, 1 - order, q, p) if order > 1 else math.inf
    else:
        terms = (order, 0, q, q), (order, 0, p, p), (1, order - 1, q, p)
        limit = min(_compute_integral_limit(*term) for term in terms)
    if limit == NEVER_FINITE:
        description = kind if kind in ("jeffreys", "fisher") else f"{kind} (alpha {order:g})"
        raise InfiniteKLError(
            f"Cannot use {q.name}/{p.name}: its {description} divergence is infinite, or can "
            "become so. Rényi's is finite for every pair at alpha below 1."
        )
    return limit


def _compute_integral_limit(a: float, b: float, q: type[Family], p: type[Family]) -> float:
    """Return the σ below which ∫ qᵃ pᵇ is finite, for a > 0: qᵃ must decay faster than p⁻ᵇ."""
    limits = [math.inf]
    for side in (side for side in (0, 1) if math.isinf(q.support[side])):
        q_growth, p_growth = _get_tail_growth(q, side), _get_tail_growth(p, side)
        if b >= 0:
            if b == 0 and q_growth == 0 and a * _get_exponent(q, lightest=False) <= 1:
                return NEVER_FINITE
        elif q_growth < p_growth or not q.built_in or (q_growth == p_growth and not p.built_in):
            return NEVER_FINITE
        elif q_growth == p_growth == 0:
            if a * _get_exponent(q, lightest=False) + b * _get_exponent(p, lightest=True) <= 1:
                return NEVER_FINITE
        elif q_growth == p_growth:
            limits.append((a / -b) ** (1 / q_growth))
    return min(limits)


def _get_tail_growth(family: type[Family], side: int) -> float:
    """Return `family.growth` for one tail. Gumbel's right tail is exponential."""
    return 1 if family.name == "gumbel" and side == 1 else family.growth


def _get_exponent(family: type[Family], lightest: bool) -> float:
    """Return the k of a tail that decays like |x|⁻ᵏ. For Student's t it is ν + 1, with ν ≥ 1."""
    if issubclass(family, StudentT):
        return math.inf if lightest else 2
    return family.moments + 1
