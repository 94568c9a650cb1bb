"""Bounds on log p(x), for each example."""

import math
from collections.abc import Iterator
from dataclasses import dataclass

import torch
from torch import Tensor

from autovae.data.examples import Examples
from autovae.model.objectives.importance_weights import compute_renyi_bound
from autovae.model.posterior import Draws, Posterior
from autovae.model.vae import VAE

# Noise is drawn a block of examples at a time. The block's size follows from the model and the
# number of samples alone, so no score depends on how many rows are decoded at once.
NOISE_PER_BLOCK = 1 << 19
EXAMPLES_PER_BLOCK = 1000

# With 10,000 test images, this puts the ELBO's sampling error near 0.01 nat.
MIN_DRAW_COUNT = 8
# Small data sets need more draws per example, or that error would decide a search.
TOTAL_DRAW_COUNT, MAX_DRAW_COUNT = 8000, 200


def iterate_posteriors(
    model: VAE, examples: Examples, samples: int
) -> Iterator[tuple[Examples, Posterior]]:
    """Yield blocks of examples with their posteriors, sized for `samples` draws from each."""
    block_size = NOISE_PER_BLOCK // (samples * model.latent.out_features)
    for block in examples.iterate_chunks(max(1, min(block_size, EXAMPLES_PER_BLOCK))):
        yield block, model.encode(block)


def draw_samples(posterior: Posterior, count: int, noise_seed: int | None) -> Draws:
    """Draw shared noise from `noise_seed` for repeatability, or independent noise if it is None."""
    return posterior.draw(count) if noise_seed is None else posterior.draw_shared(count, noise_seed)


@dataclass(frozen=True)
class Bounds:
    """Values for each example, in nats."""

    nll: Tensor
    kl: Tensor
    vr_bound: Tensor

    def compute_means(self) -> dict[str, float]:
        nll, kl, vr_bound = (t.double().mean().item() for t in (self.nll, self.kl, self.vr_bound))
        return {"elbo": -(nll + kl), "nll": nll, "kl": kl, "vr_bound": vr_bound}


@torch.no_grad()
def compute_bounds(
    model: VAE,
    examples: Examples,
    alpha: float,
    samples: int,
    min_draw_count: int | None = None,
    slice_row_count: int | None = None,
    noise_seed: int | None = None,
) -> Bounds:
    """Return the NLL, the KL and eq. 7 with K = `samples`, from at least `min_draw_count` draws."""
    default_count = min(max(MIN_DRAW_COUNT, TOTAL_DRAW_COUNT // len(examples)), MAX_DRAW_COUNT)
    repeat_count = math.ceil((min_draw_count or default_count) / samples)
    block_results = []
    for block, posterior in iterate_posteriors(model, examples, samples * repeat_count):
        draws = draw_samples(posterior, samples * repeat_count, noise_seed)
        log_likelihood = model.compute_log_likelihood(draws.z, block, slice_row_count)
        log_ratio = model.compute_log_ratio(draws)
        log_weights = (log_likelihood - log_ratio).unflatten(0, (samples, repeat_count))
        vr_bound = compute_renyi_bound(log_weights, alpha).mean(0)
        kl = model.compute_kl(draws, log_ratio)
        block_results.append(torch.stack([-log_likelihood.mean(0), kl, vr_bound]))
    return Bounds(*torch.cat(block_results, 1))
