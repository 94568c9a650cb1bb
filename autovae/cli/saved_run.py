"""Using the `config.yaml` of a run directory as the primary config.

That file holds a resolved design. Its sections become options of the config groups, so that an
override such as `likelihood=mse` replaces a section as it does in any other command.
"""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from hydra.core.config_store import ConfigStore
from omegaconf import OmegaConf

from autovae.config.arguments import escape_interpolation
from autovae.config.composition.errors import translate_config_errors
from autovae.config.composition.location import CONFIG_DIRECTORY
from autovae.config.design import Design, DivergenceSettings
from autovae.config.pairs import parse_pairs
from autovae.runs.directory import RunDirectory

# The name of the primary config, and of the option in each group.
SAVED_RUN = "saved_run"


def read_saved_design(path: Path) -> dict[str, Any] | None:
    """Return the content of `path` if it is a resolved design, and otherwise None."""
    if not path.is_file():
        return None
    with translate_config_errors():
        content: Any = OmegaConf.to_container(OmegaConf.load(path))
    required_keys = {key for key, field in Design.model_fields.items() if field.is_required()}
    is_design = isinstance(content, dict) and "defaults" not in content
    return content if is_design and required_keys <= content.keys() else None


@contextmanager
def register_saved_run(design: dict[str, Any], run_directory: Path) -> Iterator[None]:
    """Make `design` available to Hydra as the primary config `SAVED_RUN` within the block."""
    with translate_config_errors():
        values, options = _split_design(design, RunDirectory(run_directory))
        primary = OmegaConf.merge(OmegaConf.load(CONFIG_DIRECTORY / "config.yaml"), values)
    for entry in primary.defaults:
        if OmegaConf.is_dict(entry) and (group := next(iter(entry))) in options:
            entry[group] = SAVED_RUN
    store = ConfigStore.instance()
    store.store(SAVED_RUN, primary)
    for group, content in options.items():
        store.store(SAVED_RUN, content, group)
    try:
        yield
    finally:
        for key in (f"{SAVED_RUN}.yaml", *options):
            store.repo.pop(key, None)


def _split_design(
    design: dict[str, Any], run: RunDirectory
) -> tuple[dict[str, Any], dict[str, Any]]:
    """Return the top-level values of the config, and the content of each group's option."""
    values = {key: value for key, value in design.items() if key != "plugin_code"}
    groups = ("dataset", "likelihood", "divergence", "model", "mask", "posterior", "prior")
    options = {group: values.pop(group) for group in groups if group in values}
    # The file omits null values. Listing them lets a user override them without a +.
    nullable_keys = (
        k for k, field in DivergenceSettings.model_fields.items() if field.default is None
    )
    options["divergence"] = dict.fromkeys(nullable_keys) | options["divergence"]

    # One pair is expressed by the keys that a user would override.
    first_group, *other_groups = parse_pairs(str(values["pairs"]))
    if not other_groups:
        values |= {"pairs": None, "model": {"latent": first_group.nodes}}
        options.setdefault("posterior", {"name": first_group.posterior})
        options.setdefault("prior", {"name": first_group.prior})
    prior_families = {group.prior for group in (first_group, *other_groups)}
    if "prior" in options and options["prior"]["name"] not in prior_families:  # a `Prior` class
        options["prior"]["base"] = first_group.prior

    data_path = run.read_record().data_dir if run.record.is_file() else None
    if options["dataset"].get("name") == "custom":
        options["dataset"].setdefault(
            "path", escape_interpolation(str(data_path)) if data_path else "???"
        )
    elif data_path and data_path.exists():
        values["data_dir"] = escape_interpolation(str(data_path))
    return values, options
