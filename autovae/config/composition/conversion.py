"""From a composed config to typed settings."""

import re
from collections.abc import Collection
from typing import Any, cast

from omegaconf import DictConfig, OmegaConf

from autovae.config.composition.errors import translate_config_errors
from autovae.config.design import DegreesOfFreedom, Design, FlowSettings, MixtureSettings
from autovae.config.pairs import parse_pairs
from autovae.config.section import Section
from autovae.config.settings import RunSettings
from autovae.runtime.errors import UserError

DEFAULT_NODE_COUNT = 20
REQUIRED_SECTIONS = ("dataset", "posterior", "prior", "model", "mask", "train", "flow", "mixture")
DERIVED_KEYS = {"design", "automatic", "plugin_code"}
RUN_KEYS = {*Design.model_fields, *RunSettings.model_fields, "search"} - DERIVED_KEYS
OPTIONAL_SECTIONS: dict[str, type[Section]] = {
    "df": DegreesOfFreedom,
    "flow": FlowSettings,
    "mixture": MixtureSettings,
}
# The value of a `train` setting of `auto` until the data are loaded.
PLACEHOLDERS = {"epochs": 1, "batch_size": 1, "validation": 0.1, "patience": None}


def convert_run_settings(config: DictConfig) -> RunSettings:
    with translate_config_errors():
        values = _resolve_config(config, RUN_KEYS)
        values.pop("search", None)
        if missing := [key for key in REQUIRED_SECTIONS if not isinstance(values.get(key), dict)]:
            raise UserError(f"{missing[0]} is required; --help lists its options.")
        for key, section in OPTIONAL_SECTIONS.items():
            fields = values[key] if isinstance(values.get(key), dict) else ()
            if unknown := [field for field in fields if field not in section.model_fields]:
                raise UserError(f"There is no setting {key}.{unknown[0]}.")
        prior_class = _extract_prior_class(values)
        values["pairs"] = _extract_pairs(values)
        # Settings that do not apply are no part of the design, or of its id.
        for side in ("posterior", "prior"):
            values[side] = _extract_family_options(values, side)
        values["prior"] = prior_class or values["prior"]
        if not any(family in values["pairs"] for family in ("student_t", "multivariate_t")):
            values.pop("df", None)
        if values["mask"].get("name") == "none":
            del values["mask"]
        if values["flow"].get("steps") == 0:
            del values["flow"]
        if values["mixture"].get("components") == 1:
            del values["mixture"]
        if values["dataset"].get("name") == "custom":  # its content, not its path, is in the id
            values["data_dir"] = values["dataset"].pop("path", None)
            if values["data_dir"] in (None, ""):
                raise UserError("Give dataset.path=<value>; --help has examples.")
        automatic = frozenset(key for key in PLACEHOLDERS if values["train"].get(key) == "auto")
        values["train"] |= {key: PLACEHOLDERS[key] for key in automatic}
        design = {key: values.pop(key) for key in Design.model_fields if key in values}
        return RunSettings(design=Design(**design), automatic=automatic, **values)


def convert_settings[Settings: Section](
    settings_class: type[Settings], config: DictConfig, skipped_keys: tuple[str, ...] = ()
) -> Settings:
    with translate_config_errors():
        values = _resolve_config(config, {*settings_class.model_fields, *skipped_keys})
        return settings_class.model_validate(
            {k: v for k, v in values.items() if k not in skipped_keys}
        )


def list_interpolated_keys(config: DictConfig) -> set[str]:
    """Return the top-level keys that some `${...}` in `config` refers to."""
    return set(re.findall(r"\$\{\s*([\w-]+)", str(OmegaConf.to_container(config))))


def _resolve_config(config: DictConfig, known_keys: Collection[str]) -> dict[str, Any]:
    """Return the values of `known_keys`. Any other key must be a variable for interpolation."""
    values = cast(
        dict[str, Any], OmegaConf.to_container(config, resolve=True, throw_on_missing=True)
    )
    unknown_keys = values.keys() - known_keys
    if unknown_keys and (unused_keys := unknown_keys - list_interpolated_keys(config)):
        key = min(unused_keys, key=str)
        hint = " A config file with top-level settings must start with `# @package _global_`."
        raise UserError(
            f"There is no setting {key}.{hint if isinstance(values[key], dict) else ''}"
        )
    return {key: value for key, value in values.items() if key in known_keys}


def _extract_prior_class(values: dict[str, Any]) -> dict[str, Any] | None:
    """If `prior` names a class over a `base` family, return its section and leave the family's."""
    section = values["prior"]
    if section.get("base") in (None, section.get("name")):
        return None
    if (component_count := values["mixture"].get("components")) != 1:
        if section.keys() == {"name", "base"}:  # prior=mixture, with `prior.name` set to a family
            return None
        raise UserError(
            f"prior={section.get('name')} and mixture.components={component_count} are two "
            "priors. Drop one."
        )
    values["prior"] = {"name": section.pop("base")}
    return dict(section)


def _extract_family_options(values: dict[str, Any], side: str) -> dict[str, Any] | None:
    """Return the section `side` if it has options for a family that some node has."""
    section = values[side]
    # `base` only feeds `name`, in posterior=iaf and prior=mixture.
    has_base = values["flow"].get("steps") or values["mixture"].get("components") != 1
    if has_base or section.get("base") == section["name"]:
        section.pop("base", None)
    is_used = any(getattr(group, side) == section["name"] for group in parse_pairs(values["pairs"]))
    return section if is_used and len(section) > 1 else None


def _extract_pairs(values: dict[str, Any]) -> str:
    """Return the `pairs` text that `pairs`, `posterior`, `prior` and `model.latent` determine."""
    posterior, prior = (values[side].get("name") for side in ("posterior", "prior"))
    if not (posterior and prior):
        raise UserError("The YAML file of a posterior or prior needs a line `name: <family>`.")
    pairs, node_count = values.pop("pairs", None), values["model"].pop("latent", None)
    if node_count is not None and (type(node_count) is not int or node_count < 1):
        raise UserError(f"model.latent={node_count}: give an integer of at least 1.")
    if pairs is None:
        pairs = f"{posterior}/{prior}:{node_count or DEFAULT_NODE_COUNT}"
    total = sum(group.nodes for group in parse_pairs(str(pairs)))
    if node_count not in (None, total):
        raise UserError(
            f"pairs={pairs} has {total} nodes, but model.latent={node_count}. Drop one."
        )
    return str(pairs)
