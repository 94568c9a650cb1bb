"""The stochastic layer: from a network's raw output to a posterior with a finite KL."""

import math
from collections.abc import Sequence

import torch
from torch import Tensor, nn
from torch.nn.functional import softplus

from autovae.config.design import DegreesOfFreedom, LatentSettings
from autovae.config.pairs import parse_pairs
from autovae.distributions.bounded import apply_soft_cap, squash_to_interval
from autovae.distributions.family import Family
from autovae.distributions.pairs import Pair
from autovae.distributions.student_t import PRECISE_RULE, TRAINING_RULE, StudentT
from autovae.model.degrees_of_freedom import PriorDf, constrain_df
from autovae.model.posterior import GroupPosterior, Posterior, concatenate_nodes, split_nodes
from autovae.runtime.errors import InfiniteKLError, UserError

DEFAULT_LIMITS = LatentSettings(
    scale_floor=1e-3, initial_scale=0.1, scale_cap=10, loc_cap=20, compress_tails=True
)
DEFAULT_DF = DegreesOfFreedom(prior="learned", floor=2.1, initial=10, cap=200)

# A KL that is finite only below some scale grows without bound as the scale approaches it.
SCALE_LIMIT_FRACTION = 0.999


class NodeGroup:
    """The nodes of one pair. Its parameters always meet the pair's condition for a finite KL."""

    def __init__(
        self, pair: Pair, node_count: int, limits: LatentSettings, df: DegreesOfFreedom
    ) -> None:
        q, p = pair.posterior, pair.prior
        self.pair, self.node_count = pair, node_count
        self.scale_limit = SCALE_LIMIT_FRACTION * pair.scale_limit
        self.loc_count = node_count * q.has_location
        self.df_count = (1 if q.joint else node_count) * issubclass(q, StudentT)
        self.is_compressed = limits.compress_tails and min(q.moments, p.moments) <= 1
        self.shares_df = df.prior == "shared" and issubclass(p, StudentT)
        if self.shares_df and q is not p:
            raise UserError(
                f"df.prior=shared needs the same Student-t family on both sides, and "
                f"{q.name}/{p.name} has not. Use df.prior=learned or a number."
            )

    def create_posterior(
        self, scale: Tensor, loc: Tensor, df: Tensor, prior_df: PriorDf | None, training: bool
    ) -> GroupPosterior:
        if math.isfinite(self.scale_limit):
            scale = apply_soft_cap(scale, self.scale_limit)
        family = self.pair.posterior
        loc = self._constrain_loc(loc, scale) if family.has_location else torch.zeros_like(scale)
        q = family(df) if issubclass(family, StudentT) else family()
        p = q if training and self.shares_df else self.create_standard_prior(prior_df)
        return GroupPosterior(q, p, loc, scale, TRAINING_RULE if training else PRECISE_RULE)

    def create_standard_prior(self, prior_df: PriorDf | None) -> Family:
        family = self.pair.prior
        return family(prior_df()) if prior_df and issubclass(family, StudentT) else family()

    def _constrain_loc(self, loc: Tensor, scale: Tensor) -> Tensor:
        """Keep the posterior's support inside the prior's."""
        low, high = self.pair.compute_loc_range(scale)
        if low is not None and high is not None:
            return (low + high) / 2 + (high - low) / 2 * loc.tanh()
        if low is not None:
            return low + softplus(loc)
        return loc if high is None else high - softplus(loc)


class Latent(nn.Module):
    """A stochastic layer for any network, with a posterior/prior pair for each node.

    It maps `in_features` numbers to a sample of `out_features` nodes and the KL to add to the loss.

    >>> latent = Latent("logistic/normal:10+laplace/laplace:10")
    >>> z, kl = latent(nn.Linear(64, latent.in_features)(torch.randn(8, 64)))
    >>> z.shape, kl.shape
    (torch.Size([8, 20]), torch.Size([8]))
    """

    is_factorized = True  # whether each group's density is known at any z
    values_per_sample, size_keys = 0, "model.latent"  # as for a `Prior`

    def __init__(
        self,
        pairs: str | Sequence[tuple[Pair, int]],
        limits: LatentSettings = DEFAULT_LIMITS,
        df: DegreesOfFreedom = DEFAULT_DF,
    ) -> None:
        super().__init__()
        if isinstance(pairs, str):
            pairs = [(Pair.from_names(q, p), node_count) for q, p, node_count in parse_pairs(pairs)]
        self.groups = [NodeGroup(pair, node_count, limits, df) for pair, node_count in pairs]
        has_t_prior = any(issubclass(group.pair.prior, StudentT) for group in self.groups)
        self.prior_df = PriorDf(df) if has_t_prior else None
        self.limits, self.df = limits, df
        # The raw output holds every group's scales, then their locations, then their ν.
        counts = ((group.node_count, group.loc_count, group.df_count) for group in self.groups)
        self.widths = list(zip(*counts, strict=True))
        self.node_counts = self.widths[0]
        self.out_features = sum(self.node_counts)
        self.in_features = sum(map(sum, self.widths))

    def forward(self, raw: Tensor) -> tuple[Tensor, Tensor]:
        if raw.shape[-1] != self.in_features:
            raise UserError(f"This layer takes {self.in_features} features, not {raw.shape[-1]}.")
        posterior = self.create_posterior(raw.to(torch.promote_types(raw.dtype, torch.float32)))
        return self.compress(posterior.draw(1).z[0]), posterior.compute_standard_kl()

    def create_posterior(self, raw: Tensor) -> Posterior:
        scale, loc, df = raw.split([sum(widths) for widths in self.widths], -1)
        limits = self.limits
        constrained = (
            squash_to_interval(scale, limits.scale_floor, limits.scale_cap, limits.initial_scale),
            apply_soft_cap(loc, limits.loc_cap),
            constrain_df(df, self.df) if df.shape[-1] else df,
        )
        scales, locs, dfs = map(split_nodes, constrained, self.widths)
        groups = zip(self.groups, zip(scales, locs, dfs, strict=True), strict=True)
        return Posterior(
            [group.create_posterior(*raws, self.prior_df, self.training) for group, raws in groups]
        )

    def create_standard_priors(self) -> list[Family]:
        return [group.create_standard_prior(self.prior_df) for group in self.groups]

    def compute_buffer_increments(self, posterior: Posterior) -> dict[str, Tensor]:
        """See `ObjectiveTerms.buffer_increments`."""
        dfs = [g.q.df for g in posterior.groups if g.q is g.p and isinstance(g.q, StudentT)]
        if not (dfs and self.prior_df):
            return {}
        return {
            "latent.prior_df.log_value": self.prior_df.compute_increment(concatenate_nodes(dfs))
        }

    def compress(self, z: Tensor) -> Tensor:
        """The next network's input: z, but asinh(z) for nodes with a Cauchy on either side.

        Their rare huge values would make the posterior collapse. asinh is invertible, so this is
        only a first layer of the decoder, and every bound stays a bound.
        """
        if not any(group.is_compressed for group in self.groups):
            return z
        chunks = zip(self.groups, split_nodes(z, self.node_counts), strict=True)
        return concatenate_nodes([z.asinh() if g.is_compressed else z for g, z in chunks])

    def require_full_support(self, cause: str) -> None:
        for prior in (group.pair.prior for group in self.groups):
            if not all(map(math.isinf, prior.support)):
                raise InfiniteKLError(
                    f"{cause} can leave the {prior.name} prior's support, where the KL is "
                    "infinite. Use a prior with full support, such as normal."
                )
