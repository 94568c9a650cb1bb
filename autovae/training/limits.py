"""Refusing settings that are each valid but cannot be trained together."""

import torch

from autovae.model.vae import VAE
from autovae.runtime.devices import get_memory_limit
from autovae.runtime.errors import UserError
from autovae.training.step import choose_slice_size

# Copies that are alive at once. These are lower bounds, so that no run that fits is refused.
WEIGHT_COPIES = 5  # the weight, its gradient, Adam's two moments and the best epoch's value
ACTIVATION_COPIES = 4


def validate_training_size(model: VAE, example_count: int, device: torch.device) -> None:
    batch_size = min(model.design.train.batch_size, example_count)
    if batch_size < model.min_batch_size:
        raise UserError("This network has batch normalisation, so train.batch_size must exceed 1.")
    counts = _count_values(model, choose_slice_size(model, batch_size, device))
    if (size := 4 * sum(counts.values())) > (limit := get_memory_limit(device)):
        raise UserError(
            f"Training would need at least {size / 1e9:,.1f} GB of memory, and the {device} "
            f"has {limit / 1e9:,.1f} GB. Lower {max(counts, key=counts.__getitem__)}."
        )


def _count_values(model: VAE, slice_size: int) -> dict[str, int]:
    """The float32 values for one slice of a batch, by the settings that determine them."""
    objective, network = model.objective, model.design.model
    decoded_count = slice_size * objective.differentiated_samples
    draw_count = decoded_count if objective.bound_alpha == 1 else slice_size * objective.samples
    latent_count = ACTIVATION_COPIES * draw_count * model.latent.out_features
    hidden_count = slice_size * sum(network.encoder or ()) + decoded_count * sum(
        network.decoder or ()
    )
    weight_count = sum(weight.numel() for weight in model.parameters())
    counts = {
        "divergence.samples, model.latent or train.batch_size": latent_count,
        "divergence.samples or dataset.size": ACTIVATION_COPIES * decoded_count * model.row_size,
        "model.encoder or model.decoder": hidden_count + WEIGHT_COPIES * weight_count,
    }
    for component in (model.latent, model.prior):
        counts[f"{component.size_keys} or train.batch_size"] = (
            decoded_count * component.values_per_sample
        )
    return counts
