"""A Gaussian model of the decoder's residuals, which predicts missing values from observed ones.

A VAE treats values as independent given z, and its few latent nodes cannot carry local detail. So
imputation models the residual x - E[x | z] as one Gaussian over all values, and conditions on it.
"""

from collections.abc import Iterable

import torch
from torch import Tensor

# The covariance has values² entries, and conditioning an example costs observed³.
MAX_VALUE_COUNT = 4096
ENTRIES_PER_CHUNK = 1 << 20
SHRINKAGES = (0.03, 0.06, 0.12, 0.25, 0.4, 0.55, 0.7, 0.85, 1.0)

Residuals = tuple[Tensor, Tensor]  # (examples, values), and 1 where each is observed


def estimate_residual_covariance(batches: Iterable[Residuals], holdout: Residuals) -> Tensor:
    """Each entry is a mean over the examples in which both of its values are observed.

    From few examples that is mostly noise. So it is shrunk towards independent values, by the
    amount that maximises the likelihood of the `holdout` residuals.
    """
    products = counts = holdout[0].new_zeros(holdout[0].shape[1], holdout[0].shape[1])
    for residual, observed_mask in batches:
        residual = residual * observed_mask
        products = products + residual.T @ residual
        counts = counts + observed_mask.T @ observed_mask
    empirical = (products / counts.clamp(min=1)).double()
    # Entries that come from different examples need not form a covariance. Take the nearest one.
    eigenvalues, vectors = torch.linalg.eigh(empirical)
    nearest: Tensor = ((vectors * eigenvalues.clamp(min=0)) @ vectors.T).float()
    independent = torch.eye(len(nearest)).to(nearest) * (empirical.diagonal().mean().item() + 1e-8)
    candidates = (nearest.lerp(independent, shrinkage) for shrinkage in SHRINKAGES)
    return min(candidates, key=lambda covariance: _compute_gaussian_nll(covariance, *holdout))


def _compute_gaussian_nll(covariance: Tensor, residuals: Tensor, observed_mask: Tensor) -> float:
    """The Gaussian negative log-likelihood of the observed residuals, up to a constant."""
    total = 0.0
    masks, mask_indices = observed_mask.unique(dim=0, return_inverse=True)
    for index, mask in enumerate(masks.bool()):
        group_residuals = residuals[mask_indices == index][:, mask]
        cholesky_factor = torch.linalg.cholesky(covariance[mask][:, mask])
        whitened = torch.linalg.solve_triangular(cholesky_factor, group_residuals.T, upper=False)
        half_log_determinant = cholesky_factor.diagonal().log().sum()
        total += (whitened.square().sum() / 2 + len(group_residuals) * half_log_determinant).item()
    return total


def condition_on_observed(
    covariance: Tensor, means: Tensor, x: Tensor, observed_mask: Tensor
) -> tuple[Tensor, Tensor]:
    """Return conditional means (samples, examples, values) and variances (examples, values).

    mean + (x - mean)ₖ Cₖₖ⁻¹ Cₖ.    and    diag(C - C.ₖ Cₖₖ⁻¹ Cₖ.)
    """
    size = max(1, ENTRIES_PER_CHUNK // covariance.numel())
    chunks = zip(means.split(size, 1), x.split(size), observed_mask.split(size), strict=True)
    results = (_condition_chunk(covariance, *chunk) for chunk in chunks)
    chunk_means, variances = zip(*results, strict=True)
    return torch.cat(chunk_means, 1), torch.cat(variances)


def _condition_chunk(
    covariance: Tensor, means: Tensor, x: Tensor, observed_mask: Tensor
) -> tuple[Tensor, Tensor]:
    # Each example's observed values, padded to one length with entries of zero weight.
    is_observed, index = observed_mask.to(x).topk(int(observed_mask.sum(1).max()))
    rows = covariance[index] * is_observed[..., None]
    block = rows.gather(2, index[:, None].expand(-1, index.shape[1], -1)) * is_observed[:, None]
    cholesky_factor = torch.linalg.cholesky(block + torch.diag_embed(1 - is_observed))
    gain = torch.linalg.solve_triangular(cholesky_factor, rows, upper=False)
    errors = (x - means).gather(2, index.expand(len(means), -1, -1)).permute(1, 2, 0)
    whitened_errors = torch.linalg.solve_triangular(cholesky_factor, errors, upper=False)
    variances = (covariance.diagonal() - (gain * gain).sum(1)).clamp(min=0)
    return means + (whitened_errors.mT @ gain).transpose(0, 1), variances
