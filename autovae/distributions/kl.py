"""The Kullback-Leibler divergence from a posterior to a standard prior."""

import math
from collections.abc import Iterable
from functools import partial

import torch
from torch import Tensor

from autovae.distributions.cross_entropy import compute_cross_entropy
from autovae.distributions.family import Family
from autovae.distributions.pairs import Pair
from autovae.distributions.student_t import (
    PRECISE_RULE,
    MultivariateT,
    Rule,
    StudentT,
    compute_t_kl,
)
from autovae.runtime.compilation import apply_columnwise
from autovae.runtime.errors import UserError

# With an exponential-tailed prior the KL diverges at ν = 1, and quadrature is inaccurate near it.
MIN_ACCURATE_DF = {0: 1.0, 1: 1.5}


def compute_node_kl(
    q: Family, p: Family, loc: Tensor, scale: Tensor, rule: Rule = PRECISE_RULE
) -> Tensor:
    """Return KL = X - H(ε) - log σ for each node, with X the cross-entropy. Validates nothing."""
    if isinstance(q, StudentT) and isinstance(p, StudentT):
        return _compute_student_t_kls(q, p, loc, scale, 1, rule).view(loc.shape)
    return compute_cross_entropy(q, p, loc, scale) - q.entropy - scale.log()


def compute_joint_kl(
    q: Family, p: Family, loc: Tensor, scale: Tensor, rule: Rule = PRECISE_RULE
) -> Tensor:
    """Return the KL of all the nodes, which are the last dimension."""
    if not isinstance(q, MultivariateT):
        return compute_node_kl(q, p, loc, scale, rule).sum(-1)
    node_count = loc.shape[-1]
    if isinstance(p, MultivariateT):
        return _compute_student_t_kls(q, p, loc, scale, node_count, rule).view(loc.shape[:-1])
    dependence = node_count * q.entropy - q.compute_entropy(node_count)
    return compute_node_kl(q, p, loc, scale, rule).sum(-1) + dependence.squeeze(-1)


def _compute_student_t_kls(
    q: StudentT, p: StudentT, loc: Tensor, scale: Tensor, node_count: int, rule: Rule
) -> Tensor:
    """Return a flat tensor of KLs, one for each `node_count` consecutive nodes."""
    shape = loc.shape if node_count == 1 else (*loc.shape[:-1], 1)
    df, prior_df = (family.df.expand(shape).reshape(-1).contiguous() for family in (q, p))
    # Examples are the last dimension, which a CPU vectorizes.
    loc, scale = (values.reshape(-1, node_count).T.contiguous() for values in (loc, scale))
    return apply_columnwise(compute_t_kl, rule, loc, scale, df, prior_df)


def kl_divergence(
    posterior: str,
    prior: str,
    loc: Tensor | float,
    scale: Tensor | float,
    posterior_df: Tensor | float | None = None,
    prior_df: Tensor | float | None = None,
) -> Tensor:
    """KL(posterior(loc, scale) ‖ standard prior) in nats: elementwise and differentiable.

    A pair that is never finite raises `UserError`. One that is finite on a condition gives `inf`
    wherever the condition fails. Student-t families need their degrees of freedom. With a
    `multivariate_t` posterior, the last dimension holds the nodes and is summed away.

    >>> kl_divergence("logistic", "normal", loc=0.0, scale=0.5)
    tensor(0.0233)
    """
    pair = Pair.from_names(posterior, prior)
    locs, scales = _convert_to_tensors(loc, scale, (posterior_df, prior_df))
    if (scales <= 0).any():
        raise UserError("scale must be positive.")
    if not pair.posterior.has_location and (locs != 0).any():
        raise UserError(f"The {pair.posterior.name} family has no location: pass loc=0.")
    if joint := pair.posterior.joint:
        locs, scales = torch.atleast_1d(locs, scales)
    q = _create_family(pair.posterior, posterior_df, "posterior_df", locs, joint)
    p = _create_family(pair.prior, prior_df, "prior_df", locs, joint)
    dfs = [family.df for family in (q, p) if isinstance(family, StudentT)]
    locs, scales, *_ = torch.broadcast_tensors(locs, scales, *dfs)

    # An infinite branch would put NaN in every gradient, so its inputs are replaced too.
    infinite = ~pair.is_finite_at(locs, scales) & ~(locs + scales).isnan()
    if isinstance(q, StudentT):
        too_heavy = q.df <= pair.min_df
        infinite, q = infinite | too_heavy, type(q)(q.df.masked_fill(too_heavy, pair.min_df + 1))
        if (q.df < (minimum := MIN_ACCURATE_DF.get(int(pair.min_df), 0))).any():
            raise UserError(f"This KL is computed accurately only for posterior_df >= {minimum}.")
    scales = scales.masked_fill(infinite, 0.5)
    if joint:
        return compute_joint_kl(q, p, locs, scales).masked_fill(infinite.any(-1), math.inf)
    return compute_node_kl(q, p, locs, scales).masked_fill(infinite, math.inf)


def _create_family(
    family: type[Family], df: Tensor | float | None, argument: str, like: Tensor, joint: bool
) -> Family:
    if not issubclass(family, StudentT):
        if df is not None:
            raise UserError(f"The {family.name} family takes no {argument}.")
        return family()
    if df is None:
        raise UserError(f"The {family.name} family needs {argument}.")
    df = torch.as_tensor(df, dtype=like.dtype, device=like.device)
    if not ((df > 0) & df.isfinite()).all():
        raise UserError(f"{argument} must be positive and finite.")
    return family(df.unsqueeze(-1) if joint else df)


def _convert_to_tensors(
    loc: Tensor | float, scale: Tensor | float, dfs: Iterable[Tensor | float | None]
) -> tuple[Tensor, Tensor]:
    """Move both to the GPU of any argument, as float64 if either is and otherwise as float32."""
    tensors = [value for value in (loc, scale) if isinstance(value, Tensor)]
    dtype = torch.float64 if any(t.dtype == torch.float64 for t in tensors) else torch.float32
    device = next(
        (t.device for t in (*tensors, *dfs) if isinstance(t, Tensor) and not t.is_cpu), None
    )
    convert = partial(torch.as_tensor, dtype=dtype, device=device)
    return convert(loc), convert(scale)
