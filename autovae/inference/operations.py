"""The computations that the methods of a trained model and the subcommands share."""

from collections.abc import Iterator
from contextlib import contextmanager, nullcontext

import torch
from torch import Tensor

from autovae.data.examples import Examples
from autovae.evaluation.bounds import compute_bounds
from autovae.inference.inputs import InputChunk
from autovae.model.vae import VAE
from autovae.runtime.devices import retain_freed_memory, use_precision
from autovae.runtime.seeding import use_seed

TAIL_SCALE = 0.1  # a value outside the training range costs 1 nat for each tenth of its width


@contextmanager
def use_inference_mode(vae: VAE, seed: int | None = None) -> Iterator[None]:
    """Run the block in float32 without gradients, and seeded unless `seed` is None."""
    retain_freed_memory()
    seeding = nullcontext() if seed is None else use_seed(vae.device, seed)
    with torch.no_grad(), use_precision("float32", vae.device), seeding:
        yield


def choose_noise_seed(seed: int | None) -> int:
    """Return the seed of the base noise that all examples of one call share."""
    return int(torch.randint(2**62, ())) if seed is None else seed


def encode_examples(vae: VAE, examples: Examples) -> Tensor:
    chunks = examples.iterate_chunks(vae.rows_per_slice)
    return torch.cat([vae.encode(chunk).center for chunk in chunks])


def decode_latents(vae: VAE, latents: Tensor) -> Tensor:
    return torch.cat([vae.decode(z) for z in latents.split(vae.rows_per_slice)])


def reconstruct_chunk(vae: VAE, chunk: InputChunk) -> Tensor:
    return decode_latents(vae, encode_examples(vae, chunk.clipped_examples))


def score_chunk(vae: VAE, chunk: InputChunk, sample_count: int, noise_seed: int) -> Tensor:
    """Return the bound on the clipped values, minus an exponential tail for their `excess`."""
    bound = compute_bounds(
        vae, chunk.examples, 0, sample_count, min_draw_count=1, noise_seed=noise_seed
    ).vr_bound
    return bound if chunk.excess is None else bound - chunk.excess / TAIL_SCALE
