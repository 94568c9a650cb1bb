"""Generated and reconstructed examples, as flat rows."""

from collections.abc import Iterator

import torch
from torch import Tensor

from autovae.data.examples import Examples
from autovae.model.vae import VAE


@torch.no_grad()
def generate_examples(model: VAE, count: int) -> Iterator[Tensor]:
    """Yield `count` decoded samples from the model's prior, in slices.

    Images are shown without the likelihood's noise, as is usual. A table's rows need it for
    their variance.
    """
    finish = (
        model.draw_values if model.schema.samples_include_noise else model.likelihood.reconstruction
    )
    for start in range(0, count, size := model.rows_per_slice):
        z = model.prior.sample(min(size, count - start), model)
        yield finish(model.run_decoder(z))


@torch.no_grad()
def reconstruct_examples(model: VAE, examples: Examples) -> Tensor:
    """Decode each example from one posterior sample, as in both papers."""
    chunks = examples.iterate_chunks(model.rows_per_slice)
    return torch.cat([model.decode(model.encode(chunk).draw(1).z[0]) for chunk in chunks])
