"""Fully connected networks."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise

from torch import Tensor, nn

from autovae.data.examples import Shape
from autovae.data.schema import Schema
from autovae.model.networks.dense import Dense
from autovae.model.networks.network import ACTIVATIONS, Network, validate_weight_count


@dataclass(frozen=True)
class MLP(Network):
    """`encoder` and `decoder` are the widths of the hidden layers. With none, a side is linear."""

    name = "mlp"
    encoder: Sequence[int]
    decoder: Sequence[int]
    activation: str

    def make_encoder(self, shape: Shape, outputs: int) -> nn.Module:
        return self._create_layers([math.prod(shape), *self.encoder, outputs])

    def make_decoder(self, latent_dim: int, shape: Shape) -> nn.Module:
        return self._create_layers([latent_dim, *self.decoder, math.prod(shape)])

    def count_activations(self, schema: Schema) -> int:
        return 0 if schema.is_image else max([0, *self.encoder, *self.decoder])

    def _create_layers(self, widths: Sequence[int]) -> nn.Module:
        validate_weight_count(sum(inputs * outputs for inputs, outputs in pairwise(widths)))
        layers: list[nn.Module] = []
        for inputs, outputs in pairwise(widths):
            layers += [Dense(inputs, outputs), ACTIVATIONS[self.activation]()]
        return _FlatSequential(*layers[:-1])


class _FlatSequential(nn.Sequential):
    def forward(self, input: Tensor) -> Tensor:
        x = input.flatten(1)
        for layer in self:
            x = layer(x)
        return x
