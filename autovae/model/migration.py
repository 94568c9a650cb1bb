"""Reading weights that were stored under the names of format 1."""

from collections.abc import Mapping

from torch import Tensor

from autovae.config.design import Design

_FORMAT_1_PREFIXES = {"latent.mixture.": "prior.", "latent.flow.": "latent."}


def migrate_weights(weights: Mapping[str, Tensor], design: Design) -> dict[str, Tensor]:
    """Weights that are already in the current format are returned unchanged."""
    migrated = {}
    for name, weight in weights.items():
        for old_prefix, new_prefix in _FORMAT_1_PREFIXES.items():
            if name.startswith(old_prefix):
                name = new_prefix + name.removeprefix(old_prefix)
        if name == "latent.prior_df.value" and design.df and design.df.prior == "shared":
            name, weight = "latent.prior_df.log_value", weight.log()
        migrated[name] = weight
    return migrated
