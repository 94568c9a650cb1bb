"""Resolving the settings that depend on the data: the likelihood, batch size and stopping."""

import math
from typing import Any

from autovae.config.design import Design, LikelihoodSettings, MaskSettings, TrainSettings
from autovae.data.dataset import Dataset
from autovae.inference.serialization import compute_plugin_fingerprint
from autovae.model.components import create_objective

STEPS_PER_EPOCH, MIN_BATCH_SIZE, MAX_BATCH_SIZE = 50, 32, 1000
MAX_STEPS, MAX_EPOCHS = 20_000, 1000
PATIENCE_STEPS, MIN_PATIENCE = 1000, 3
VALIDATION_FRACTION, MAX_VALIDATION_EXAMPLES = 0.1, 10_000

# For data with missing values.
GIVEN_MASK = MaskSettings(
    name="given", rate=0, seed=0, encoder_sees_mask=True, correct_residuals=True, extra_rate=0.2
)


def resolve_defaults(design: Design, automatic: frozenset[str], data: Dataset) -> Design:
    """Return `design` with a value for each of the `train` settings named in `automatic`."""
    example_count, train = len(data.train), design.train.model_dump()

    def set_automatic(key: str, value: Any) -> None:
        train[key] = value if key in automatic else train[key]

    validation_fraction = min(VALIDATION_FRACTION, MAX_VALIDATION_EXAMPLES / example_count)
    set_automatic("validation", float(f"{validation_fraction:.2g}"))
    batch_size = max(example_count // STEPS_PER_EPOCH, MIN_BATCH_SIZE)
    set_automatic("batch_size", min(batch_size, MAX_BATCH_SIZE))
    step_count = math.ceil(example_count / train["batch_size"])
    set_automatic("epochs", min(math.ceil(MAX_STEPS / step_count), MAX_EPOCHS))
    patience = max(math.ceil(PATIENCE_STEPS / step_count), MIN_PATIENCE)
    set_automatic("patience", patience if train["validation"] else None)

    likelihood = design.likelihood
    if likelihood.name == "auto" and not data.schema.is_bounded:
        likelihood = likelihood.model_copy(update={"name": "normal"})
    elif likelihood.name == "auto":
        likelihood = LikelihoodSettings(name="bernoulli")

    mask = design.mask or (GIVEN_MASK if data.has_missing_values else None)
    changes: dict[str, Any] = {
        "train": TrainSettings(**train),
        "likelihood": likelihood,
        "mask": mask,
    }
    # An objective may ignore its order, which then must not distinguish runs.
    if (alpha := getattr(create_objective(design.divergence), "alpha", None)) is not None:
        changes["divergence"] = design.divergence.model_copy(update={"alpha": float(alpha)})
    design = design.model_copy(update=changes)
    return design.model_copy(update={"plugin_code": compute_plugin_fingerprint(design)})
