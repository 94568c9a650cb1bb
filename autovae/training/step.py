"""One training step as one function, with no hook and no read by the host."""

from collections.abc import Iterator
from dataclasses import dataclass

import torch
from torch import Tensor

from autovae.data.examples import Examples
from autovae.data.splits import Splits
from autovae.model.objectives.objective import ObjectiveTerms
from autovae.model.vae import VAE
from autovae.runtime.devices import (
    Precision,
    autocast_to,
    choose_even_slice_size,
    choose_rows_per_slice,
)
from autovae.training.optimizer import ClippedAdam

METRIC_NAMES = ("objective", "nll", "kl")


@dataclass(frozen=True)
class StepState:
    """All that a step reads and writes. Its tensors are updated in place, as a CUDA graph needs."""

    model: VAE
    optimizer: ClippedAdam
    splits: Splits
    precision: Precision
    warmup_weight: Tensor


def train_step(state: StepState, batch_indices: Tensor) -> Tensor:
    """Gather a batch, differentiate, clip and update. Return the batch's sums of `METRIC_NAMES`."""
    model, optimizer = state.model, state.optimizer
    batch = state.splits.train.get_batch(batch_indices)
    encoder_input = batch = batch.binarize() if model.design.dataset.binarise else batch
    if (masks := state.splits.extra_masks) is not None:
        mask_indices = torch.randint(len(masks), batch_indices.shape, device=batch_indices.device)
        encoder_input = batch.apply_mask(masks.index_select(0, mask_indices))

    metric_sums = torch.zeros(len(METRIC_NAMES), device=model.device)
    buffer_increments: dict[str, Tensor] = {}
    for index, terms in enumerate(_iterate_terms(state, batch, encoder_input)):
        optimizer.differentiate(terms.surrogate.sum() / -len(batch), accumulate=index > 0)
        metric_sums = metric_sums + _sum_metrics(terms)
        for name, values in terms.buffer_increments.items():
            buffer_increments[name] = buffer_increments.get(name, 0) + values.detach().sum(0)

    optimizer.step()
    for name, increment in buffer_increments.items():
        model.get_buffer(name).add_(increment / len(batch))
    return metric_sums


@torch.no_grad()
def sum_objective(state: StepState, batch: Examples) -> Tensor:
    return torch.stack(
        [_sum_metrics(terms)[0] for terms in _iterate_terms(state, batch, batch)]
    ).sum()


def choose_slice_size(model: VAE, batch_size: int, device: torch.device) -> int:
    """The number of examples that are differentiated at once."""
    objective = model.objective
    limit = choose_rows_per_slice(model.row_size, device) // objective.differentiated_samples
    return choose_even_slice_size(batch_size, objective.group_size or max(1, limit))


def _iterate_terms(
    state: StepState, batch: Examples, encoder_input: Examples
) -> Iterator[ObjectiveTerms]:
    """The objective of each slice of a batch, so that only one slice's activations are alive."""
    model = state.model
    for rows in model.partition_batch(
        len(batch), choose_slice_size(model, len(batch), model.device)
    ):
        with autocast_to(state.precision, model.device):
            terms = model.compute_objective(batch[rows], encoder_input[rows], state.warmup_weight)
        yield terms


def _sum_metrics(terms: ObjectiveTerms) -> Tensor:
    return torch.stack([getattr(terms, name).detach() for name in METRIC_NAMES]).sum(1)
