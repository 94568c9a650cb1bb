"""Numerical integration for the pairs whose divergence has no closed form."""

from functools import cache

import numpy as np
import torch
from torch import Tensor

from autovae.distributions.family import Family
from autovae.runtime.compilation import compilable

NODES_PER_PANEL = 48


def integrate_cross_entropy(q: Family, p: Family, loc: Tensor, scale: Tensor) -> Tensor:
    """Return -E log p(μ + σε) for ε ~ q, differentiable in every parameter.

    The rule is Gauss-Legendre in t = asinh(asinh ε), which compresses even Cauchy tails. Its three
    panels meet at the two modes, where either density may be non-differentiable.
    """
    edges = compute_edges(loc.detach(), scale.detach(), q.bulk)
    return _integrate(q, p, loc, scale, edges, *get_legendre_rule(loc.dtype, loc.device))


def compute_edges(loc: Tensor, scale: Tensor, limits: tuple[float, float]) -> Tensor:
    """Return the four panel edges in t, for ε within `limits`."""
    prior_mode = (-loc / scale).clamp(*limits)
    low, high = (torch.full_like(prior_mode, end) for end in limits)
    edges = torch.stack([low, prior_mode.clamp(max=0), prior_mode.clamp(min=0), high])
    return edges.asinh().asinh()


def compute_points(edges: Tensor, nodes: Tensor, weights: Tensor) -> tuple[Tensor, Tensor]:
    """Return the values of ε and their quadrature weights, of shape (node, panel, ...)."""
    # Nodes go first, so that a family's own parameters broadcast as they do against `loc`.
    nodes, weights = (column.view(-1, *[1] * edges.dim()) for column in (nodes, weights))
    widths = edges.diff(dim=0)
    inner = _sinh(edges[:-1] + widths * nodes)
    noise = _sinh(inner)
    jacobian = (1 + inner * inner).sqrt() * (1 + noise * noise).sqrt()
    return noise, widths * weights * jacobian


@compilable
def _integrate(q: Family, p: Family, loc: Tensor, scale: Tensor, *rule: Tensor) -> Tensor:
    noise, weight = compute_points(*rule)
    mass = weight * q.log_prob(noise).exp()
    return -(mass * p.log_prob(loc + scale * noise)).sum((0, 1)) / mass.sum((0, 1))


def _sinh(x: Tensor) -> Tensor:
    """Several times faster than `torch.sinh`; only absolute precision is needed here."""
    exponential = x.exp()
    return (exponential - 1 / exponential) / 2


@cache
def get_legendre_rule(dtype: torch.dtype, device: torch.device) -> tuple[Tensor, Tensor]:
    """Return the Gauss-Legendre nodes on [0, 1] and their weights."""
    nodes, weights = np.polynomial.legendre.leggauss(NODES_PER_PANEL)
    with torch.inference_mode(False):  # they outlive the call, and training may use them next
        rule = torch.tensor(np.stack([1 + nodes, weights]) / 2).to(device, dtype)
        return rule[0].clone(), rule[1].clone()
