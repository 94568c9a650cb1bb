"""The same network and batch, trained by Pythae and by a plain float32 PyTorch loop.

Run as a script, it trains with Pythae for the given number of epochs, to compare with a command.
"""

import io
import math
import sys
import tempfile
from contextlib import redirect_stderr

import torch
from measuring import DEVICE, Task, load_mnist
from torch import Tensor, nn
from torch.nn.functional import binary_cross_entropy_with_logits

from autovae.data.dataset import Dataset
from autovae.model.networks.dense import Dense

BATCH, HIDDEN, LATENT = 1000, 400, 20


def create_networks(pixel_count: int) -> tuple[nn.Sequential, nn.Sequential]:
    return (
        nn.Sequential(nn.Linear(pixel_count, HIDDEN), nn.ReLU(), nn.Linear(HIDDEN, 2 * LATENT)),
        nn.Sequential(nn.Linear(LATENT, HIDDEN), nn.ReLU(), nn.Linear(HIDDEN, pixel_count)),
    )


def create_pythae_epoch(data: Dataset, samples: int) -> Task:
    from pythae import models, trainers
    from pythae.data.datasets import BaseDataset
    from pythae.models.base.base_utils import ModelOutput
    from pythae.models.nn import BaseDecoder, BaseEncoder

    encoding, decoding = create_networks(math.prod(data.shape))

    class Encoder(BaseEncoder):
        def __init__(self) -> None:
            super().__init__()
            self.layers = encoding

        def forward(self, x: Tensor) -> ModelOutput:
            mean, log_variance = self.layers(x.flatten(1)).chunk(2, -1)
            return ModelOutput(embedding=mean, log_covariance=log_variance)

    class Decoder(BaseDecoder):
        def __init__(self) -> None:
            super().__init__()
            self.layers = decoding

        def forward(self, z: Tensor) -> ModelOutput:
            return ModelOutput(reconstruction=self.layers(z).sigmoid().view(-1, *data.shape))

    shared = {"input_dim": data.shape, "latent_dim": LATENT, "reconstruction_loss": "bce"}
    if samples == 1:
        model = models.VAE(models.VAEConfig(**shared), Encoder(), Decoder())
    else:
        config = models.IWAEConfig(number_samples=samples, **shared)
        model = models.IWAE(config, Encoder(), Decoder())
    images = data.train.to_floats().view(-1, *data.shape).cpu()
    with tempfile.TemporaryDirectory() as directory:
        config = trainers.BaseTrainerConfig(
            output_dir=directory, per_device_train_batch_size=BATCH, learning_rate=1e-3
        )
        dataset = BaseDataset(images, torch.zeros(len(images)))
        trainer = trainers.BaseTrainer(model, dataset, None, config)
        trainer.prepare_training()

    def run_epoch() -> None:
        with redirect_stderr(io.StringIO()):  # its progress bar
            trainer.train_step(1)

    return run_epoch


def create_plain_epoch(data: Dataset, samples: int) -> Task:
    images = data.train.to_floats()
    encoder, decoder = (network.to(DEVICE) for network in create_networks(images.shape[1]))
    optimizer = torch.optim.Adam([*encoder.parameters(), *decoder.parameters()], fused=True)

    def run_epoch() -> None:
        for indices in torch.randperm(len(images), device=DEVICE).split(BATCH):
            x = images[indices]
            mean, log_scale = encoder(x).chunk(2, -1)
            noise = torch.randn(samples, *mean.shape, device=DEVICE)
            logits = decoder(z := mean + log_scale.exp() * noise)
            nll = binary_cross_entropy_with_logits(logits, x.expand_as(logits), reduction="none")
            log_weights = (log_scale + (noise**2 - z**2) / 2).sum(-1) - nll.sum(-1)
            optimizer.zero_grad()
            (-log_weights.logsumexp(0).mean()).backward()
            optimizer.step()

    return run_epoch


def create_matmul_epoch(
    data: Dataset, samples: int, gradient_samples: int, dtype: torch.dtype
) -> Task:
    """Run only an epoch's matrix products, a lower bound on its duration."""
    pixel_count = math.prod(data.shape)
    forward_only = samples if gradient_samples < samples else 0
    # Inputs, outputs, and how many products of that size a step needs: y, dW and dx.
    layers = [(pixel_count, HIDDEN, 2), (HIDDEN, 2 * LATENT, 3)]
    layers += [
        (*sizes, 3 * gradient_samples + forward_only)
        for sizes in ((LATENT, HIDDEN), (HIDDEN, pixel_count))
    ]
    operands = [
        (torch.randn(BATCH, inputs).to(DEVICE, dtype), Dense(inputs, outputs).to(DEVICE, dtype))
        for inputs, outputs, _ in layers
    ]

    @torch.no_grad()
    def run_epoch() -> None:
        for _ in range(len(data.train) // BATCH):
            for (x, layer), (*_, repeat_count) in zip(operands, layers, strict=True):
                for _ in range(repeat_count):
                    layer(x) if dtype == torch.float32 else x @ layer.weight.T

    return run_epoch


if __name__ == "__main__":
    run_epoch = create_pythae_epoch(load_mnist(), 1)
    for _ in range(int(sys.argv[1])):
        run_epoch()
