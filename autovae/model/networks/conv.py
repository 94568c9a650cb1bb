"""Residual convolutional networks, for images of any size."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise

import torch
from torch import Tensor, nn

from autovae.data.examples import Shape
from autovae.data.schema import Schema
from autovae.model.networks.dense import Dense
from autovae.model.networks.network import ACTIVATIONS, Network, validate_weight_count
from autovae.runtime.errors import UserError

MAX_COARSE_SIDE = 8


@dataclass(frozen=True)
class Conv(Network):
    """Each stage halves or doubles the image, and has one residual block.

    `encoder` lists the stages' channels from fine to coarse, and `decoder` from coarse to fine.
    The coarsest is repeated until the image is down to 8 × 8, where a dense layer takes over.
    """

    name = "conv"
    encoder: Sequence[int]
    decoder: Sequence[int]
    activation: str
    hidden: int

    def make_encoder(self, shape: Shape, outputs: int) -> nn.Module:
        widths, coarse, (rows, columns) = self._plan_stages(self.encoder, shape)
        activation = ACTIVATIONS[self.activation]
        layers: list[nn.Module] = [nn.ZeroPad2d((0, columns, 0, rows)), _ChannelsLast()]
        for fine, width in pairwise(widths):
            downsampling = nn.Conv2d(fine, width, 4, 2, 1)
            layers += [downsampling, activation(), _ResidualBlock(width, activation())]
        dense = Dense(math.prod(coarse), self.hidden), activation(), Dense(self.hidden, outputs)
        return nn.Sequential(*layers, nn.Flatten(), *dense)

    def make_decoder(self, latent_dim: int, shape: Shape) -> nn.Module:
        widths, coarse, (rows, columns) = self._plan_stages(self.decoder[::-1], shape)
        activation = ACTIVATIONS[self.activation]
        dense = Dense(latent_dim, self.hidden), activation(), Dense(self.hidden, math.prod(coarse))
        layers = [*dense, nn.Unflatten(1, coarse), _ChannelsLast()]
        for width, fine in pairwise(widths[::-1]):
            upsampling = nn.ConvTranspose2d(width, fine, 4, 2, 1)
            layers += [activation(), _ResidualBlock(width, activation()), upsampling]
        return nn.Sequential(*layers, nn.ZeroPad2d((0, -columns, 0, -rows)))

    def activations(self, shape: Shape) -> int:
        return math.prod(shape[1:]) // 4 * max(self.encoder[0], self.decoder[-1])

    def validate_schema(self, schema: Schema) -> None:
        if not (schema.is_image and self.encoder and self.decoder):
            raise UserError(
                "model=conv needs images, and at least one stage in each of model.encoder and "
                "model.decoder. Use model=mlp."
            )

    def _plan_stages(self, stages: Sequence[int], shape: Shape) -> tuple[list[int], Shape, Shape]:
        """Return each stage's channels, the coarsest shape, and the padding of the image."""
        stage_count = max(len(stages), math.ceil(math.log2(max(shape[1:]) / MAX_COARSE_SIDE)))
        widths = [shape[0], *stages, *[stages[-1]] * (stage_count - len(stages))]
        coarse = (widths[-1], *(math.ceil(side / 2**stage_count) for side in shape[1:]))
        validate_weight_count(
            26 * sum(width**2 for width in widths) + math.prod(coarse) * self.hidden
        )
        return widths, coarse, tuple(-side % 2**stage_count for side in shape[1:])


class _ResidualBlock(nn.Module):
    def __init__(self, width: int, activation: nn.Module) -> None:
        super().__init__()
        self.branch = nn.Sequential(
            nn.Conv2d(width, width, 3, padding=1), activation, nn.Conv2d(width, width, 1)
        )

    def forward(self, x: Tensor) -> Tensor:
        residual: Tensor = self.branch(x)
        return x + residual


class _ChannelsLast(nn.Module):
    """The layout in which processors convolve without reordering."""

    def forward(self, x: Tensor) -> Tensor:
        return x.to(memory_format=torch.channels_last)
