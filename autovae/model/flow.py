"""A posterior with an inverse autoregressive flow (Kingma et al., 2016), over any families."""

from collections.abc import Sequence
from dataclasses import dataclass

import torch
from torch import Tensor, nn
from torch.nn.functional import linear, logsigmoid

from autovae.config.design import DegreesOfFreedom, FlowSettings, LatentSettings
from autovae.distributions.bounded import apply_soft_cap
from autovae.distributions.pairs import Pair
from autovae.model.latent import Latent
from autovae.model.networks.network import validate_weight_count
from autovae.model.posterior import Draws, Posterior, concatenate_nodes
from autovae.runtime.compilation import compilable

VALUE_CAP = 10.0
GATE_BIAS = 2.0  # so that a new flow is near the identity


class FlowLatent(Latent):
    """Each step is  εᵢ ← gᵢ εᵢ + mᵢ,  where g and m depend on a context and on the earlier ε.

    The flow transforms the standard noise, and μ and σ come last. In the other order a shift is
    large beside a small σ, and training starts several nats slower.

    The gate g is below 1 and the shift m is bounded, so the tails are no heavier than the base
    family's, and a KL that was finite stays finite.
    """

    is_factorized = False
    size_keys = "flow.steps, flow.hidden"

    def __init__(
        self,
        pairs: Sequence[tuple[Pair, int]],
        limits: LatentSettings,
        df: DegreesOfFreedom,
        settings: FlowSettings,
    ) -> None:
        super().__init__(pairs, limits, df)
        self.require_full_support("A flow")
        weight_count = settings.steps * settings.hidden * (3 * self.out_features + settings.context)
        validate_weight_count(weight_count, "Lower flow.steps, flow.hidden or flow.context.")
        self.values_per_sample = settings.steps * (settings.hidden + settings.context)
        self.context_size = settings.context
        self.in_features += settings.context
        order = torch.arange(self.out_features)
        self.steps = nn.ModuleList(
            _FlowStep(order.flip(0) if i % 2 else order, settings) for i in range(settings.steps)
        )

    def create_posterior(self, raw: Tensor) -> Posterior:
        base = super().create_posterior(raw[..., : -self.context_size])
        return FlowPosterior(base.groups, self.steps, raw[..., -self.context_size :])


@dataclass(frozen=True)
class FlowPosterior(Posterior):
    steps: nn.ModuleList
    context: Tensor

    def reparameterize(self, noises: Sequence[Tensor]) -> Draws:
        noise = concatenate_nodes(noises)
        context = self.context.expand(*noise.shape[:-1], -1)
        transformed, log_determinant = _apply_flow(self.steps, noise, context)
        group_samples = self._shift_and_scale(self.split_groups(transformed))
        return Draws(self, noises, group_samples, log_determinant)


@compilable
def _apply_flow(steps: nn.ModuleList, noise: Tensor, context: Tensor) -> tuple[Tensor, Tensor]:
    """Return the transformed noise, and log |det| of the Jacobian."""
    log_gates = torch.zeros_like(noise)
    for step in steps:
        raw = step(apply_soft_cap(noise, VALUE_CAP), context).to(noise.dtype)
        gate, shift = apply_soft_cap(raw, VALUE_CAP).chunk(2, -1)
        log_gate = logsigmoid(gate + GATE_BIAS)
        noise, log_gates = log_gate.exp() * noise + shift, log_gates + log_gate
    return noise, log_gates.sum(-1)


class _FlowStep(nn.Module):
    """A hidden unit of rank r reads the nodes of rank below r, and writes to the others."""

    def __init__(self, node_ranks: Tensor, settings: FlowSettings) -> None:
        super().__init__()
        node_count, width = len(node_ranks), settings.hidden
        ranks = torch.arange(width) * node_count // width
        input_mask = torch.cat(
            [node_ranks < ranks[:, None], torch.ones(width, settings.context)], 1
        )
        output_mask = node_ranks.repeat(2)[:, None] >= ranks
        self.input_mask = nn.Buffer(input_mask.float(), persistent=False)
        self.output_mask = nn.Buffer(output_mask.float(), persistent=False)
        self.first = nn.Linear(node_count + settings.context, width)
        self.last = nn.Linear(width, 2 * node_count)
        nn.init.zeros_(self.last.weight)

    def forward(self, noise: Tensor, context: Tensor) -> Tensor:
        inputs = torch.cat([noise, context], -1)
        hidden = linear(inputs, self.first.weight * self.input_mask, self.first.bias).relu()
        return linear(hidden, self.last.weight * self.output_mask, self.last.bias)
