"""q(z | x) for a batch. Latent tensors have the shape (samples, batch, nodes)."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace

import torch
from torch import Tensor

from autovae.distributions.cross_entropy import has_closed_form
from autovae.distributions.divergences import GUMBEL_FLOOR
from autovae.distributions.family import Family
from autovae.distributions.kl import compute_joint_kl
from autovae.distributions.student_t import Rule
from autovae.runtime.compilation import compilable
from autovae.runtime.seeding import use_seed

# Each combination of pairs is compiled separately, which pays only if there are many of them.
MIN_COMPILED_GROUP_COUNT = 6


@dataclass(frozen=True)
class GroupPosterior:
    """z = loc + scale · ε with ε ~ q, for the nodes whose standard prior is p."""

    q: Family
    p: Family
    loc: Tensor
    scale: Tensor
    rule: Rule

    def compute_kl(self) -> Tensor:
        return compute_joint_kl(self.q, self.p, self.loc, self.scale, self.rule)

    def compute_log_q(self, noise: Tensor, z: Tensor, through_z: bool) -> Tensor:
        """log q(z) of the group's own samples; with `through_z`, only z carries its gradient."""
        # Uses the noise, because standardising z again can round to outside a uniform's support.
        q, scale = self.q, self.scale
        if through_z and q.has_fixed_support():
            q, scale = q.detach(), scale.detach()
            noise = noise.detach() + (z - z.detach()) / scale
        return q.joint_log_prob(noise) - scale.log().sum(-1)

    def standardize(self, z: Tensor) -> Tensor:
        """The ε of any z, clamped where a doubly exponential tail would overflow."""
        noise = (z - self.loc) * (1 / self.scale)
        return noise.clamp(min=GUMBEL_FLOOR) if math.isinf(self.q.growth) else noise


@dataclass(frozen=True)
class Posterior:
    """Independent groups of nodes."""

    groups: Sequence[GroupPosterior]

    @property
    def center(self) -> Tensor:
        """z at the mean of ε, or at its median if it has no mean (Cauchy)."""
        return self.reparameterize([torch.full_like(g.scale, g.q.mean) for g in self.groups]).z

    def draw(self, sample_count: int) -> "Draws":
        shapes = ((g, (sample_count, *g.scale.shape)) for g in self.groups)
        return self.reparameterize([g.q.noise(shape, g.scale.device) for g, shape in shapes])

    def draw_shared(self, sample_count: int, seed: int) -> "Draws":
        """Every example gets the same base noise, so its samples do not depend on its batch."""
        device, noises = self.groups[0].scale.device, []
        with use_seed(device, seed):
            for group in self.groups:
                noise = group.q.draw_shared_noise((sample_count, 1, group.scale.shape[-1]), device)
                noises.append(noise.expand(-1, *group.scale.shape))
        return self.reparameterize(noises)

    def reparameterize(self, noises: Sequence[Tensor]) -> "Draws":
        return Draws(self, noises, self._shift_and_scale(noises))

    def _shift_and_scale(self, noises: Sequence[Tensor]) -> list[Tensor]:
        return [g.loc.addcmul(g.scale, noise) for g, noise in zip(self.groups, noises, strict=True)]

    def split_groups(self, z: Tensor) -> Sequence[Tensor]:
        return split_nodes(z, [group.scale.shape[-1] for group in self.groups])

    def compute_standard_kl(self) -> Tensor:
        """Each example's exact KL from `groups` to their standard priors."""
        closed = [group for group in self.groups if has_closed_form(group.q, group.p)]
        if len(closed) < MIN_COMPILED_GROUP_COUNT:
            return sum_terms([group.compute_kl() for group in self.groups])
        integrals = [g.compute_kl() for g in self.groups if not has_closed_form(g.q, g.p)]
        return sum_terms([_compute_fused_kl(closed), *integrals])


@dataclass(frozen=True)
class Draws:
    """Reparameterised samples, with the standard noise that they were computed from."""

    posterior: Posterior
    noises: Sequence[Tensor]
    group_samples: Sequence[Tensor]
    log_determinant: Tensor | float = 0.0  # of a transformation of the noise

    @property
    def z(self) -> Tensor:
        return concatenate_nodes(self.group_samples)

    def compute_log_q(self, through_z: bool = False) -> Tensor:
        """log q(z | x), of shape (samples, batch)."""
        groups = zip(self.posterior.groups, self.noises, self.group_samples, strict=True)
        terms = [group.compute_log_q(noise, z, through_z) for group, noise, z in groups]
        return sum_terms(terms) - self.log_determinant

    def select(self, sample_indices: Tensor) -> "Draws":
        """A subset of each example's samples; `sample_indices` has the shape (subset, batch)."""
        index = sample_indices.unsqueeze(-1)
        noises = [noise.gather(0, index.expand(-1, -1, noise.shape[-1])) for noise in self.noises]
        return self.posterior.reparameterize(noises)

    def scale_gradients(self, factors: Tensor) -> "Draws":
        """The same samples, with gradients times `factors` where `through_z` applies."""
        group_samples = [
            z.detach() + factors.unsqueeze(-1) * (z - z.detach()) if g.q.has_fixed_support() else z
            for g, z in zip(self.posterior.groups, self.group_samples, strict=True)
        ]
        return replace(self, group_samples=group_samples)


@compilable
def _compute_fused_kl(groups: Sequence[GroupPosterior]) -> Tensor:
    return sum_terms([group.compute_kl() for group in groups])


# These three launch no kernel for a single group, which is the usual case.
def concatenate_nodes(chunks: Sequence[Tensor]) -> Tensor:
    return chunks[0] if len(chunks) == 1 else torch.cat(list(chunks), -1)


def split_nodes(nodes: Tensor, widths: Sequence[int]) -> Sequence[Tensor]:
    return [nodes] if len(widths) == 1 else nodes.split(list(widths), -1)


def sum_terms(terms: Sequence[Tensor]) -> Tensor:
    return sum(terms[1:], terms[0])
