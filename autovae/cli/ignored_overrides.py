"""Finding the overrides that would be silently ignored."""

import inspect
from collections.abc import Collection, Iterable
from typing import Any

from hydra.core.default_element import GroupDefault
from omegaconf import OmegaConf

from autovae.cli.command import Command
from autovae.config.arguments import unquote_override
from autovae.config.composition.composer import Composer, Request
from autovae.config.composition.overrides import (
    flatten_mapping,
    get_key,
    is_axis,
    keep_last_overrides,
    parse_override,
)
from autovae.config.settings import RunSettings
from autovae.runtime.errors import UserError
from autovae.runtime.plugins import use_plugins

SIDES = ("posterior", "prior")
CUSTOM_DATA_KEYS = ("dataset.key", "dataset.channels", "dataset.modality", "dataset.value_range")
FEATURE_NETWORK_KEYS = ("metrics.samples", "metrics.reference", "metrics.weights")


def reject_ignored_overrides(command: Command, requests: Iterable[Request]) -> None:
    """Raise `UserError` if one of the user's overrides has an effect in none of `requests`."""
    for line, reason in find_ignored_overrides(command, requests).items():
        raise UserError(f"{unquote_override(line)} has no effect: {reason}.")


def find_ignored_overrides(command: Command, requests: Iterable[Request]) -> dict[str, str]:
    """Return each override that no request applies, with the reason."""
    swept_keys = {get_key(line) for line in command.overrides if is_axis(line)}
    # posterior=normal,iaf compares `pairs` alone with a flow over them.
    applied = {f"{side}=normal" for side in SIDES if side in swept_keys}
    reasons: dict[str, str] = {}
    for request in requests:
        for line in keep_last_overrides(request.overrides):
            if line in applied or get_key(line) not in command.user_keys:
                continue
            if reason := _explain_override(command, request, line):
                reasons.setdefault(line, reason)
            else:
                applied.add(line)
    return {line: reason for line, reason in reasons.items() if line not in applied}


def _explain_override(command: Command, request: Request, line: str) -> str | None:
    override = parse_override(line)
    key, value = override.key_or_group, override.value()
    if override.is_delete() or override.package:
        return None
    if command.composer.is_group_override(line, request.overrides):
        return _explain_option(command.composer, request, key, str(value), command.user_keys)
    if key == "published" and value and not command.is_multirun:
        return "only a sweep reads published rows. Add -m"
    if key.partition(".")[0] == "search" and not command.is_multirun:
        return "there is no search. Add sweep=auto"
    leaves = (leaf for leaf in flatten_mapping(value, key) if leaf[1] is not None)
    return next(filter(None, (_explain_value(request, *leaf) for leaf in leaves)), None)


def _explain_option(
    composer: Composer, request: Request, group: str, option: str, user_keys: Collection[str]
) -> str | None:
    """Return why selecting `option` of `group` changes nothing, if so."""
    file = composer.get_repository(request.overrides).load_config(f"{group}/{option}")
    if file is None:
        return None
    content: Any = OmegaConf.to_container(file.config)
    if file.header["package"] != "_global_":
        name = content.get("name") if isinstance(content, dict) else None
        if not name or "${" in name or f"{group}.name" in user_keys:
            return None
        if (final_name := request.names.get(group, name)) != name:
            return f"another config sets {group}.name={final_name}. Give {group}.name={name} too"
        return _explain_family(request, group) if group in SIDES else None

    selections = {
        str(entry.group).lstrip("/"): str(entry.value)
        for entry in file.defaults_list or ()
        if isinstance(entry, GroupDefault) and entry.override
    }
    if content or not selections or len(selections) < len(file.defaults_list or ()):
        return None
    remaining = [item for item in selections.items() if request.choices.get(item[0]) == item[1]]
    if not remaining:
        return f"all that it selects ({', '.join(selections)}) is overridden"
    reasons = [_explain_option(composer, request, *item, user_keys) for item in remaining]
    is_ignored = any(reasons) if group == "pair" else all(reasons)
    return next(filter(None, reasons)) if is_ignored else None


def _explain_family(request: Request, side: str) -> str | None:
    design = request.settings.design
    families = {getattr(group, side) for group in design.groups}
    if not request.has_pairs or families == {request.names[side]} or getattr(design, side):
        return None
    return f"pairs={design.pairs} replaces it. Give only one of them, or add pairs=null"


def _explain_component_value(settings: RunSettings, key: str) -> str | None:
    """Return why the design's prior or objective ignores `key`, if so."""
    from autovae.model.components import create_objective, create_prior

    use_plugins(settings.plugins)
    design = settings.design
    if key == "df.prior":
        is_used = create_prior(design).uses_standard_families
        return None if is_used else "this prior has no degrees of freedom"
    objective, alpha = create_objective(design.divergence), design.divergence.alpha
    if hasattr(objective, "alpha"):
        is_used = objective.alpha == alpha
    else:  # a plugin may store it under any name
        is_used = "alpha" in inspect.signature(type(objective)).parameters
    return None if is_used else "this divergence has no order"


def _explain_value(request: Request, key: str, value: Any) -> str | None:
    """Return why `key=value` changes nothing, if so."""
    design, metrics = request.settings.design, request.settings.metrics
    section, _, field = key.partition(".")
    is_custom = design.dataset.name == "custom"
    if key == "prior.base" and design.has_prior_class:
        return "pairs replaces it" if request.has_pairs else None
    if section in SIDES and field in ("name", "base"):
        is_used = value == request.names[section] or "${" in str(value)
        return _explain_family(request, section) if is_used else f"{section}.name replaces it"
    if section in SIDES and not getattr(design, section):
        return f"no node of pairs={design.pairs} has the {section} {request.names[section]}"
    if section == "df" and not design.df:
        return "no node has a Student-t posterior or prior"
    if section == "flow" and field != "steps" and not design.flow:
        return "there is no flow. Add posterior=iaf"
    if section == "mask" and field != "name" and request.names["mask"] == "none":
        return "there is no mask. Add one, such as mask=random"
    if key == "divergence.alpha" or (key == "df.prior" and design.has_prior_class):
        return _explain_component_value(request.settings, key)
    if key == "data_dir" and is_custom:
        return "dataset=custom reads dataset.path"
    if key in CUSTOM_DATA_KEYS and not is_custom:
        return "it applies only with dataset=custom"
    if key in FEATURE_NETWORK_KEYS and not metrics.network:
        return "no FID or KID is computed. Use metrics=quick or metrics=paper"
    if key == "metrics.likelihood_examples" and not metrics.likelihood_samples:
        return "no log-likelihood is computed. Use metrics=likelihood"
    if section == "likelihood" and field != "name" and design.likelihood.name == "auto":
        from autovae.runs.job import Job
        from autovae.runs.resources import Resources

        job = Job(request.settings.model_copy(update={"device": "cpu"}), Resources())
        if field not in (likelihood := job.settings.design.likelihood).options:
            return f"likelihood=auto is {likelihood.name} for these data. Choose a likelihood"
    return None
