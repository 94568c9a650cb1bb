"""A trained model's Python interface."""

import math
from collections.abc import Iterator
from os import PathLike
from pathlib import Path
from typing import NamedTuple

import psutil
import torch
from torch import Tensor, nn

from autovae.data.arrays import LazyArray, Values
from autovae.evaluation.images import generate_examples
from autovae.evaluation.imputation import SAMPLES, impute
from autovae.inference.inputs import ArrayInput, InputChunk
from autovae.inference.latents import LatentInput
from autovae.inference.operations import (
    choose_noise_seed,
    decode_latents,
    encode_examples,
    reconstruct_chunk,
    score_chunk,
    use_inference_mode,
)
from autovae.inference.serialization import MODEL_FILE_NAME, export_model, load_model
from autovae.model.vae import VAE
from autovae.runtime.devices import choose_device
from autovae.runtime.errors import UserError
from autovae.runtime.plugins import use_plugins


class Imputation(NamedTuple):
    """Observed values are unchanged, and have an uncertainty of 0."""

    images: Tensor
    uncertainty: Tensor  # a standard deviation


class TrainedModel(nn.Module):
    """Takes batches shaped like the training data, in which NaN or a mask means missing.

    Results are in the units of the input or, for bytes, in those of the training data,
    which for image files and the named data sets is [0, 1]. Methods that draw take a `seed`; with
    None they use torch's global generator.
    """

    def __init__(self, vae: VAE) -> None:
        super().__init__()
        self.vae = vae

    def sample(self, n: int, seed: int | None = None) -> Tensor:
        """Return `n` new examples, decoded from the model's own prior."""
        _require_positive("n", n)
        vae, schema = self.vae, self.vae.schema
        # The chunks and their concatenation are both in memory.
        byte_count = 2 * n * math.prod(schema.layout) * schema.value_size
        if byte_count > (memory_bytes := psutil.virtual_memory().total):
            raise UserError(
                f"n={n} needs {byte_count / 1e9:,.1f} GB of memory, and this machine has "
                f"{memory_bytes / 1e9:,.1f} GB. Lower n, or use `autovae sample` to write a file."
            )
        with use_inference_mode(vae, seed):
            return torch.cat([schema.inverse_transform(rows) for rows in generate_examples(vae, n)])

    def encode(self, images: Values) -> Tensor:
        """Return each example's posterior mean (its median for Cauchy nodes)."""
        vae, chunks = self.vae, self._iterate_chunks(images)
        with use_inference_mode(vae):
            return torch.cat([encode_examples(vae, chunk.clipped_examples) for chunk in chunks])

    def decode(self, latents: Values) -> Tensor:
        """Return the example for each latent vector, in the training data's shape and units."""
        vae = self.vae
        chunks = LatentInput(LazyArray.from_values(latents), vae).iterate_chunks()
        with use_inference_mode(vae):
            results = (decode_latents(vae, z) for _, z in chunks)
            return torch.cat([vae.schema.inverse_transform(rows) for rows in results])

    def reconstruct(self, images: Values) -> Tensor:
        """Return each example decoded from `encode`, in the input's shape."""
        vae, chunks = self.vae, self._iterate_chunks(images)
        with use_inference_mode(vae):
            return torch.cat(
                [chunk.schema.inverse_transform(reconstruct_chunk(vae, chunk)) for chunk in chunks]
            )

    def forward(self, images: Values) -> Tensor:
        return self.reconstruct(images)

    def score(self, images: Values, samples: int = SAMPLES, seed: int | None = 0) -> Tensor:
        """Return each example's importance-sampled log-likelihood, in nats. Outliers score low."""
        _require_positive("samples", samples)
        vae, chunks, noise_seed = self.vae, self._iterate_chunks(images), choose_noise_seed(seed)
        with use_inference_mode(vae, seed):
            return torch.cat([score_chunk(vae, chunk, samples, noise_seed) for chunk in chunks])

    def impute(
        self, images: Values, samples: int = SAMPLES, seed: int | None = 0, draws: int | None = None
    ) -> Imputation:
        """Return the examples with each NaN imputed, and the uncertainty of each value.

        With `draws`, that many random imputations are stacked in place of their mean.
        """
        _require_positive("samples", samples)
        _require_positive("draws", 1 if draws is None else draws)
        vae, noise_seed = self.vae, choose_noise_seed(seed)
        imputed, uncertainty = [], []
        with use_inference_mode(vae, seed):
            for chunk in self._iterate_chunks(images):
                result = impute(
                    vae, chunk.clipped_examples, samples, draws=draws or 0, noise_seed=noise_seed
                )
                imputations = result.draws.unbind(1) if draws else [result.images]
                imputed.append(torch.stack([chunk.restore_imputed(rows) for rows in imputations]))
                uncertainty.append(chunk.restore_uncertainty(result.uncertainty))
        stacked = torch.cat(imputed, 1)
        return Imputation(stacked if draws else stacked[0], torch.cat(uncertainty))

    def save(self, directory: str | PathLike[str]) -> None:
        """Write the model into `directory`, for `autovae.load` and `run=<directory>`."""
        export_model(self.vae, Path(directory).expanduser())

    def _iterate_chunks(self, values: Values) -> Iterator[InputChunk]:
        array = LazyArray.from_values(values)
        return ArrayInput(array, self.vae, converts_bytes=True).iterate_chunks()


def _require_positive(name: str, count: int) -> None:
    if count < 1:
        raise UserError(f"{name} must be at least 1, not {count}.")


def load(
    run: str | PathLike[str], device: str = "cpu", plugins: str | PathLike[str] | None = None
) -> TrainedModel:
    """Return the model in the directory `run`, of a run or of `TrainedModel.save`.

    No code from that directory is executed: a user's own classes come from `plugins`.
    """
    use_plugins(plugins)
    if not (path := Path(run).expanduser() / MODEL_FILE_NAME).is_file():
        raise UserError(f"{run} is not a finished run or a saved model: it has no {path.name}.")
    return TrainedModel(load_model(path)).to(choose_device(device)).eval()
