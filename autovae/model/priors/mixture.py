"""A learned mixture as the prior."""

import math
from collections.abc import Sequence
from typing import TYPE_CHECKING

import torch
from torch import Tensor, nn

from autovae.distributions.bounded import squash_to_interval
from autovae.distributions.family import Family
from autovae.model.priors.prior import Prior, StandardPrior
from autovae.runtime.compilation import compilable
from autovae.runtime.devices import choose_rows_per_slice
from autovae.runtime.errors import InfiniteKLError, UserError

if TYPE_CHECKING:
    from autovae.model.vae import VAE

SCALE_RANGE = (0.05, 10.0)
# Adam moves a weight by about one learning rate a step, too slowly to track the encoder.
LEARNING_RATE_FACTOR = 5.0


class MixturePrior(Prior):
    """p(z) = Σ πₘ p₀((z - μₘ) / σₘ) / Π σₘ,  with p₀ the standard prior."""

    name = "mixture"
    uses_standard_families = True
    size_keys = "mixture.components, model.latent"

    def __init__(self, components: int) -> None:
        super().__init__()
        self.component_count = components

    def build(self, model: "VAE") -> None:
        model.latent.require_full_support("A mixture")
        for group in model.latent.groups:
            if math.isinf((family := group.pair.prior).growth):
                raise InfiniteKLError(f"A narrow {family.name} component can make the KL infinite.")
            if group.shares_df:
                raise UserError("A mixture is one prior for all: use df.prior=learned or a number.")
        self.node_counts = model.latent.node_counts
        # Components are the last dimension, which a CPU vectorises.
        shape = model.latent.out_features, self.component_count
        self.raw_loc = nn.Parameter(torch.randn(shape) / (2 * LEARNING_RATE_FACTOR))
        self.raw_scale = nn.Parameter(torch.zeros(shape))
        self.logits = nn.Parameter(torch.zeros(self.component_count))
        self.values_per_sample = 2 * math.prod(shape)

    def compute_components(self) -> tuple[Tensor, Tensor, Tensor]:
        """μ and σ of shape (components, nodes), and log π."""
        scale = squash_to_interval(LEARNING_RATE_FACTOR * self.raw_scale, *SCALE_RANGE, start=1)
        return (LEARNING_RATE_FACTOR * self.raw_loc).T, scale.T, self.logits.log_softmax(0)

    def log_prob(self, z: Tensor, model: "VAE") -> Tensor:
        families = model.latent.create_standard_priors()
        chunks = z.reshape(-1, z.shape[-1]).split(
            choose_rows_per_slice(self.raw_loc.numel(), z.device)
        )
        return torch.cat([_log_prob(self, chunk, families) for chunk in chunks]).view(z.shape[:-1])

    def sample(self, count: int, model: "VAE") -> Tensor:
        noise = StandardPrior().sample(count, model)
        loc, scale, log_weights = self.compute_components()
        indices = log_weights.exp().multinomial(count, replacement=True)
        return loc[indices] + scale[indices] * noise


@compilable
def _log_prob(mixture: MixturePrior, z: Tensor, families: Sequence[Family]) -> Tensor:
    loc, scale, log_weights = mixture.compute_components()
    noises = ((z[:, None] - loc) * (1 / scale)).split(mixture.node_counts, -1)
    log_terms = log_weights - scale.log().sum(-1)
    for family, noise in zip(families, noises, strict=True):
        log_terms = log_terms + family.joint_log_prob(noise)
    return log_terms.logsumexp(-1)
