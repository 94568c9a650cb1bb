"""What a choice of `model` has to provide."""

from abc import ABC, abstractmethod

from torch import nn

from autovae.data.examples import Shape
from autovae.data.schema import Schema
from autovae.runtime.errors import UserError

MAX_WEIGHTS = 500_000_000
ACTIVATIONS: dict[str, type[nn.Module]] = {
    "relu": nn.ReLU,
    "tanh": nn.Tanh,
    "elu": nn.ELU,
    "gelu": nn.GELU,
    "silu": nn.SiLU,
}


class Network(ABC):
    """Creates the encoder and the decoder. Its constructor takes the settings under `model`.

    A shape is (channels, height, width), or (features,) for a table.
    """

    @abstractmethod
    def make_encoder(self, shape: Shape, outputs: int) -> nn.Module:
        """(batch, *shape) → (batch, outputs)"""

    @abstractmethod
    def make_decoder(self, latent_dim: int, shape: Shape) -> nn.Module:
        """(batch, latent_dim) → (batch, *shape), or the same flattened. No last activation."""

    def activations(self, shape: Shape) -> int:
        """The size of one example's largest layer, if that is far larger than the example."""
        return 0

    def count_activations(self, schema: Schema) -> int:
        """Return `activations` for the examples of `schema`."""
        return self.activations(schema.shape)

    def validate_schema(self, schema: Schema) -> None:  # noqa: B027
        """Raise `UserError` if this network does not apply to the examples of `schema`."""


def validate_weight_count(
    weight_count: int,
    remedy: str = "Narrow model.encoder and model.decoder, or lower dataset.size.",
) -> None:
    if weight_count > MAX_WEIGHTS:
        raise UserError(
            f"This network would have {weight_count:,} weights, and the limit is {MAX_WEIGHTS:,}. "
            + remedy
        )
