"""Functions of the importance weights w = p(x, z) / q(z | x), with K samples in dimension 0."""

import math

import torch
from torch import Tensor


def compute_renyi_bound(log_weights: Tensor, alpha: float) -> Tensor:
    """The variational Rényi bound (AutoVAE, eq. 7):  L = log( (1/K) Σ w^(1-α) ) / (1-α)

    α = 1 is the ELBO, α = 0 the IWAE bound and α = -∞ the largest weight.
    """
    if alpha == 1:
        return log_weights.mean(0)
    dominant = log_weights.amax(0) if alpha < 1 else log_weights.amin(0)
    if math.isinf(alpha):
        return dominant
    # expm1 and log1p keep the digits that logsumexp would lose next to α = 1.
    excess = ((1 - alpha) * (log_weights - dominant.detach())).expm1().mean(0)
    return dominant.detach() + excess.log1p() / (1 - alpha)


def normalize_weights(log_weights: Tensor, alpha: float) -> Tensor:
    """w̄ = ∂L/∂ log w = w^(1-α) / Σ w^(1-α)"""
    excess = log_weights - (log_weights.amax(0) if alpha < 1 else log_weights.amin(0))
    powers = (excess == 0).to(excess.dtype) if math.isinf(alpha) else ((1 - alpha) * excess).exp()
    return powers / powers.sum(0)


def compute_dreg_factors(normalized_weights: Tensor, alpha: float, warmup_weight: Tensor) -> Tensor:
    """The factor of each sample's gradient, once log q's own parameters are held constant.

    The omitted term has the same mean as a multiple of the gradient through z, by a second
    reparameterisation (Tucker et al., 2019). After warm-up the factor is α + (1-α) w̄. So at α = 0 a
    sample has the coefficient w̄², and at α = 1 the term is only omitted.
    """
    return 1 - warmup_weight * (1 - alpha) * (1 - normalized_weights)


def resample_weights(normalized_weights: Tensor, count: int) -> tuple[Tensor, Tensor]:
    """Return the indices of `count` of the K samples, and their new, unbiased weights.

    A trained model gives most samples almost no weight. Sample k is chosen with probability
    min(1, w̄ / τ) and then has the weight max(w̄, τ), where τ makes the probabilities sum to `count`.
    So the largest weights are always kept unchanged (Fearnhead and Clifford, 2003).
    """
    weights = normalized_weights.T.contiguous()  # (examples, K)
    largest = weights.topk(count).values
    remaining = weights.sum(1, keepdim=True) - largest.cumsum(1) + largest
    ranks = torch.arange(count, device=weights.device)
    threshold = (remaining / (count - ranks)).amin(1, keepdim=True).clamp(min=1e-6)
    edges = (weights / threshold).clamp(max=1).cumsum(1)
    indices = torch.searchsorted(edges, ranks + torch.rand_like(threshold), right=True)
    # With fewer than `count` positive weights, the last indices are out of range and get weight 0.
    valid_mask, indices = indices < weights.shape[1], indices.clamp(max=weights.shape[1] - 1)
    return indices.T, (weights.gather(1, indices).maximum(threshold) * valid_mask).T
