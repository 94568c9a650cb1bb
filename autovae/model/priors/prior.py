"""The interface of a prior, and the standard prior."""

from abc import ABC, abstractmethod
from typing import TYPE_CHECKING, ClassVar

from torch import Tensor, nn

from autovae.model.posterior import Draws, concatenate_nodes, sum_terms

if TYPE_CHECKING:
    from autovae.model.vae import VAE


class Prior(nn.Module, ABC):
    """p(z) over all latent nodes. The constructor receives the options in its YAML file."""

    # Whether it is built from the standard families in `pairs`, so that their ν₀ has a meaning.
    uses_standard_families: ClassVar[bool] = False
    # About how many numbers `log_prob` holds for one z, so that a run too large is refused early.
    values_per_sample = 0
    size_keys = "the prior's size"

    def build(self, model: "VAE") -> None:
        """Create the parameters, or raise `UserError` if the KL from `model.latent` is infinite.

        `model.encoder` and `model.decoder` do not exist yet.
        """

    @abstractmethod
    def log_prob(self, z: Tensor, model: "VAE") -> Tensor:
        """log p(z), normalised: (..., nodes) → (...)."""

    @abstractmethod
    def sample(self, count: int, model: "VAE") -> Tensor:
        """Samples of shape (count, nodes), from torch's global generator."""

    def log_prob_of_draws(self, draws: Draws, model: "VAE") -> Tensor:
        return self.log_prob(draws.z, model)


class StandardPrior(Prior):
    """Each node has the standard member of its pair's prior family."""

    uses_standard_families = True

    def log_prob(self, z: Tensor, model: "VAE") -> Tensor:
        latent = model.latent
        groups = zip(latent.create_standard_priors(), z.split(latent.node_counts, -1), strict=True)
        return sum_terms([family.joint_log_prob(chunk) for family, chunk in groups])

    def sample(self, count: int, model: "VAE") -> Tensor:
        groups = zip(model.latent.create_standard_priors(), model.latent.node_counts, strict=True)
        return concatenate_nodes([p.noise((count, width), model.device) for p, width in groups])

    def log_prob_of_draws(self, draws: Draws, model: "VAE") -> Tensor:
        """With `df.prior=shared`, the posterior's groups hold a prior for each example."""
        groups = zip(draws.posterior.groups, draws.group_samples, strict=True)
        return sum_terms([group.p.joint_log_prob(z) for group, z in groups])
