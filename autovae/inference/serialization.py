"""A model as one self-contained file of tensors and plain data."""

import os
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any

from pydantic import TypeAdapter

from autovae.config.design import Design
from autovae.data.schema import Schema, StoredSchema, TableSchema, migrate_schema
from autovae.distributions.likelihoods import LIKELIHOODS, create_likelihood
from autovae.distributions.pairs import FAMILIES, find_family
from autovae.model.components import (
    create_network,
    create_objective,
    create_prior,
    list_built_in_classes,
)
from autovae.model.migration import migrate_weights
from autovae.model.networks.network import Network
from autovae.model.objectives.objective import Objective
from autovae.model.priors.prior import Prior
from autovae.model.vae import VAE
from autovae.runtime.errors import DamagedFileError, UserError
from autovae.runtime.plugins import compute_code_fingerprint
from autovae.runtime.progress import log_message
from autovae.runtime.seeding import CPU, use_seed
from autovae.runtime.tensors import load_tensors, save_tensors

MODEL_FILE_NAME = "model.safetensors"
RUN_FILE_NAMES = ("record.json", ".lock")  # of a run that has ended, and of one that is training


def create_model(design: Design, schema: Schema) -> VAE:
    """Initialise on the CPU, so that a seed gives the same weights on every device."""
    with use_seed(CPU, design.seed, "weights"):
        return VAE(design, schema)


def compute_plugin_fingerprint(design: Design) -> str | None:
    """A fingerprint of the user's own classes in this design, as their files are now."""
    prior = design.learned_prior
    selections: list[tuple[set[str], Mapping[str, object]]] = [
        ({name for group in design.groups for name in (group.posterior, group.prior)}, FAMILIES),
        ({design.likelihood.name}, LIKELIHOODS),
        ({design.model.name}, list_built_in_classes(Network)),
        ({design.divergence.name}, list_built_in_classes(Objective)),
        ({prior.name} if prior else set(), list_built_in_classes(Prior)),
    ]
    return compute_code_fingerprint(
        name for names, built_in in selections for name in names - built_in.keys()
    )


def validate_components(design: Design) -> None:
    """Raise `UserError` unless each class in `design` exists and accepts its options."""
    with use_seed(CPU):
        for group in design.groups:
            find_family(group.posterior, design.posterior, "posterior")
            find_family(group.prior, design.prior, "prior")
        if design.likelihood.name != "auto":
            create_likelihood(design.likelihood.name, design.likelihood.options)
        create_network(design.model)
        create_prior(design)
        create_objective(design.divergence)


def save_model(model: VAE, path: Path, is_export: bool = False) -> None:
    metadata = {
        "design": model.design.model_dump(mode="json"),
        "schema": model.schema.model_dump(mode="json"),
        "is_export": is_export,
    }
    save_tensors(path, model.state_dict(), metadata)


def export_model(model: VAE, directory: Path) -> None:
    """Save `model` outside any run. The only file that this replaces is an earlier export."""
    path = directory / MODEL_FILE_NAME
    if any((directory / name).exists() for name in RUN_FILE_NAMES):
        raise UserError(f"{directory} is the directory of a run. Choose another directory.")
    for ancestor in path.parents:
        if os.path.lexists(ancestor) and not ancestor.is_dir():
            raise UserError(f"{ancestor} is not a directory. Choose another directory.")
    if os.path.lexists(path) and not _is_export(path):
        raise UserError(f"{path} was not written by model.save. Choose another directory.")
    save_model(model, path, is_export=True)


def load_model(path: Path) -> VAE:
    try:
        weights, metadata = load_tensors(path)
    except DamagedFileError as error:
        remedy = "Train the run again with force=true, or save the model again."
        raise DamagedFileError(f"{error} {remedy}") from error
    design = Design.model_validate(metadata["design"])
    model = create_model(design, _read_schema(design, metadata))
    if design.plugin_code != compute_plugin_fingerprint(design):
        log_message(f"Your own classes have changed since {path} was trained.")
    # Format 1 lacks this buffer. It left a table unscaled only if all its values were 0 or 1.
    unscaled_table = TableSchema(shape=model.shape, layout=model.schema.layout)
    is_binary = model.is_binary | (model.schema == unscaled_table)
    try:
        model.load_state_dict({"is_binary": is_binary} | migrate_weights(weights, design))
    except RuntimeError as error:
        raise UserError(f"{path} does not fit model={design.model.name} as it is now.") from error
    return model.eval()


def _read_schema(design: Design, metadata: dict[str, Any]) -> Schema:
    if "schema" in metadata:
        schema: Schema = TypeAdapter(StoredSchema).validate_python(metadata["schema"])
        return schema
    is_custom = design.dataset.name == "custom"  # a named data set has the identity schema
    return migrate_schema(tuple(metadata["shape"]), metadata.get("form") if is_custom else None)


def _is_export(path: Path) -> bool:
    with suppress(UserError, OSError):
        return bool(load_tensors(path)[1].get("is_export"))
    return False
