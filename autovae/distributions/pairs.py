"""The posterior/prior pairs that have a finite KL, and the conditions on their parameters.

A sampled estimate of an infinite KL usually looks finite, so this is derived from the tails.
"""

import inspect
import json
import math
from dataclasses import dataclass

import torch
from torch import Tensor

from autovae.config.section import OpenSection
from autovae.distributions import families
from autovae.distributions.family import Family
from autovae.distributions.family_properties import estimate_properties
from autovae.distributions.student_t import MultivariateT, StudentT
from autovae.runtime.errors import InfiniteKLError, UserError
from autovae.runtime.plugins import find_class

FAMILIES: dict[str, type[Family]] = {
    family.name: family
    for family in (
        families.Normal,
        families.Laplace,
        families.Cauchy,
        families.Logistic,
        families.Uniform,
        families.Gumbel,
        families.Exponential,
        StudentT,
        MultivariateT,
    )
}


def find_family(name: str, settings: OpenSection | None = None, group: str = "") -> type[Family]:
    """Return the family `name`, with the options in `settings` if those are for this family."""
    family = find_class("family", name, FAMILIES, Family)
    options = settings.options if settings and settings.name == name else {}
    accepted = {} if name in FAMILIES else inspect.signature(family).parameters
    has_kwargs = any(parameter.kind == parameter.VAR_KEYWORD for parameter in accepted.values())
    if not has_kwargs and (unknown := [key for key in options if key not in accepted]):
        raise UserError(
            f"There is no setting {group}.{unknown[0]}: the {name} family takes "
            f"{', '.join(accepted) or 'no options'}."
        )
    return family if name in FAMILIES else estimate_properties(family, name, json.dumps(options))


@dataclass(frozen=True)
class Pair:
    """A posterior family and a prior family."""

    posterior: type[Family]
    prior: type[Family]

    @classmethod
    def from_names(
        cls,
        posterior: str,
        prior: str,
        posterior_settings: OpenSection | None = None,
        prior_settings: OpenSection | None = None,
    ) -> "Pair":
        """Return the named pair, or raise `InfiniteKLError` if its KL is never finite."""
        q = find_family(posterior, posterior_settings, "posterior")
        pair = cls(q, find_family(prior, prior_settings, "prior"))
        if reason := pair.rejection_reason:
            usable = [p.name for p in FAMILIES.values() if not cls(q, p).rejection_reason]
            raise InfiniteKLError(
                f"Cannot use {posterior}/{prior}: {reason}. "
                f"Priors that work with the {posterior} posterior: {', '.join(usable)}."
            )
        return pair

    @property
    def rejection_reason(self) -> str | None:
        """The reason why the pair can never be trained, or None."""
        q, p = self.posterior, self.prior
        ends = zip(q.support, p.support, strict=True)
        if any(math.isinf(q_end) and math.isfinite(p_end) for q_end, p_end in ends):
            return "the KL is infinite, as the posterior has mass outside the prior's support"
        too_heavy = q.left_decay == 0 if math.isinf(p.growth) else q.moments <= p.growth
        # A Student-t's ν is only guaranteed to exceed 2; Gumbel's is the only known steeper tail.
        too_heavy |= issubclass(q, StudentT) and p.growth > 2
        too_heavy |= math.isinf(p.growth) and not p.built_in and any(map(math.isinf, q.support))
        if too_heavy:
            return "the KL is infinite, as the posterior's tails are too heavy for the prior"
        if p.joint and not q.joint:
            return f"the KL to a joint prior is computed only from a {p.name} posterior"
        return None

    @property
    def scale_limit(self) -> float:
        """The KL is infinite for σ beyond this, whatever μ is."""
        q, p = self.posterior, self.prior
        if math.isinf(p.growth):
            return q.left_decay
        if math.isfinite(prior_width := p.support[1] - p.support[0]):
            return prior_width / (q.support[1] - q.support[0])
        return math.inf

    @property
    def min_df(self) -> float:
        """The KL is infinite unless a Student-t posterior's ν is above this."""
        return self.prior.growth

    def compute_loc_range(self, scale: Tensor) -> tuple[Tensor | None, Tensor | None]:
        """Return the lowest and highest μ that keep q in the prior's support; None if unbounded."""
        low, high = (
            p_end - scale * q_end if math.isfinite(p_end) else None
            for q_end, p_end in zip(self.posterior.support, self.prior.support, strict=True)
        )
        return low, high

    def is_finite_at(self, loc: Tensor, scale: Tensor) -> Tensor:
        finite = torch.ones_like(loc + scale, dtype=torch.bool)
        if math.isinf(self.prior.growth):
            finite &= scale < self.scale_limit
        low, high = self.compute_loc_range(scale)
        if low is not None:
            finite &= loc >= low
        if high is not None:
            finite &= loc <= high
        return finite
