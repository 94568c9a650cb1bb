"""Imputation of missing values."""

from typing import NamedTuple

import torch
from torch import Tensor

from autovae.data.examples import Examples
from autovae.evaluation.bounds import draw_samples, iterate_posteriors
from autovae.model.residuals import condition_on_observed
from autovae.model.vae import VAE

SAMPLES = 100
REFINEMENT_COUNT = 10


class ImputedValues(NamedTuple):
    """Observed values are unchanged, and have an uncertainty of 0."""

    images: Tensor
    uncertainty: Tensor  # a standard deviation
    draws: Tensor  # (examples, draws, pixels)


@torch.no_grad()
def impute(
    model: VAE,
    examples: Examples,
    samples: int = SAMPLES,
    correct: bool = True,
    draws: int = 0,
    noise_seed: int | None = None,
) -> ImputedValues:
    """Estimate each missing value's mean and standard deviation by importance sampling.

        E[x | xₒ] ≈ Σ w E[x | z] / Σ w,    w = p(xₒ | z) p(z) / q(z | xₒ),    z ~ q,    xₒ observed

    With `correct`, a model that has a residual covariance first conditions each E[x | z] on xₒ.
    Each of the `draws` selects one z by its weight, and adds the residual noise.
    """
    if draws and noise_seed is not None:  # shared noise would correlate the examples' draws
        means = impute(model, examples, samples, correct, noise_seed=noise_seed)
        return means._replace(draws=impute(model, examples, samples, correct, draws).draws)
    covariance = model.residual_covariance if correct else None
    size = max(1, model.rows_per_slice // max(samples, draws))
    results = []
    for block, posterior in iterate_posteriors(model, examples, samples):
        if block.observed_mask is not None and not model.design.mask:
            # The encoder was trained on complete data, so refine its missing inputs iteratively.
            for _ in range(REFINEMENT_COUNT):
                posterior = model.encode(block, fill=model.decode(posterior.center))
        latents = draw_samples(posterior, samples, noise_seed)
        log_ratios = model.compute_log_ratio(latents).split(size, 1)
        chunks = zip(latents.z.split(size, 1), log_ratios, block.iterate_chunks(size), strict=True)
        results += [_impute_chunk(model, *arguments, covariance, draws) for arguments in chunks]
    return ImputedValues(*map(torch.cat, zip(*results, strict=True)))


def _impute_chunk(
    model: VAE, z: Tensor, log_ratio: Tensor, chunk: Examples, covariance: Tensor | None, draws: int
) -> ImputedValues:
    x, likelihood = chunk.to_floats(), model.likelihood
    sampled = x.expand(draws, -1, -1)
    if chunk.observed_mask is None:
        return ImputedValues(x, torch.zeros_like(x), sampled.transpose(0, 1))

    def clamp(values: Tensor) -> Tensor:
        return values if likelihood.unbounded else values.clamp(0, 1)

    raw = model.run_decoder(z)  # (samples, examples, outputs)
    weights = (chunk.sum_observed(likelihood.log_prob(raw, x)) - log_ratio).softmax(0).unsqueeze(-1)
    means, variances = likelihood.moments(raw)
    if draws:
        indices = weights[..., 0].T.multinomial(draws, replacement=True).T
        sampled = _draw_values(model, raw.take_along_dim(indices[..., None], 0), chunk, covariance)
    if covariance is not None:
        means, variances = condition_on_observed(covariance, means, x, chunk.observed_mask)
        means = clamp(means)
    if model.draws_binary_values:
        variances = means * (1 - means)
    mean = (weights * means).sum(0)
    std = (weights * ((means - mean) ** 2 + variances)).sum(0).sqrt()
    sampled = chunk.fill_missing(clamp(sampled)).transpose(0, 1)
    return ImputedValues(chunk.fill_missing(clamp(mean)), std * (1 - chunk.observed_mask), sampled)


def _draw_values(model: VAE, raw: Tensor, chunk: Examples, covariance: Tensor | None) -> Tensor:
    if covariance is None or model.likelihood.has_exact_draws:
        return model.draw_values(raw)
    means, _ = model.likelihood.moments(raw)
    x, mask = chunk.to_floats(), chunk.get_mask()
    if model.draws_binary_values:
        return condition_on_observed(covariance, means, x, mask)[0].clamp(0, 1).bernoulli()
    # Conditioning a draw of the residuals, as if it were their mean, draws from their conditional.
    noise = torch.randn_like(means) @ torch.linalg.cholesky(covariance).T
    return condition_on_observed(covariance, means + noise, x, mask)[0]
