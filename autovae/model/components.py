"""From a design's settings to its posterior, prior, objective and network.

A built-in option is a class with a `name` in a module of its package; a plugin is `<name>.py`.
"""

import inspect
import pkgutil
from collections.abc import Mapping
from functools import cache
from importlib import import_module
from typing import Any

from autovae.config.design import Design, DivergenceSettings, ModelSettings
from autovae.distributions.pairs import Pair
from autovae.model.flow import FlowLatent
from autovae.model.latent import DEFAULT_DF, Latent
from autovae.model.networks.network import Network
from autovae.model.objectives.objective import Objective
from autovae.model.priors.prior import Prior, StandardPrior
from autovae.runtime.errors import UserError
from autovae.runtime.plugins import find_class

COMMON_OBJECTIVE_KEYS = ("alpha", "beta", "samples")


@cache
def list_built_in_classes(base: type) -> dict[str, Any]:
    """The subclasses of `base` that have a `name`, in the modules beside that of `base`."""
    package = import_module(base.__module__.rpartition(".")[0])
    names = (f"{package.__name__}.{info.name}" for info in pkgutil.iter_modules(package.__path__))
    classes = (value for name in names for value in vars(import_module(name)).values())
    named = (kind for kind in classes if isinstance(kind, type) and "name" in vars(kind))
    return {vars(kind)["name"]: kind for kind in named if issubclass(kind, base)}


def create_latent(design: Design) -> Latent:
    options = design.posterior, design.prior
    pairs = [(Pair.from_names(q, p, *options), node_count) for q, p, node_count in design.groups]
    arguments = pairs, design.latent, design.df or DEFAULT_DF
    return FlowLatent(*arguments, design.flow) if design.flow else Latent(*arguments)


def create_prior(design: Design) -> Prior:
    if not (settings := design.learned_prior):
        return StandardPrior()
    kind: type[Prior] = find_class("prior", settings.name, list_built_in_classes(Prior), Prior)
    return _construct(kind, f"prior={settings.name}", settings.options)


def create_objective(settings: DivergenceSettings) -> Objective:
    kind: type[Objective] = find_class(
        "divergence", settings.name, list_built_in_classes(Objective), Objective
    )
    options, label = settings.options, f"divergence={settings.name}"
    for key in set(COMMON_OBJECTIVE_KEYS) - inspect.signature(kind).parameters.keys():
        if options.pop(key) != (fixed := getattr(kind, key, 1)) and key != "samples":
            remedy = "divergence=renyi" if key == "alpha" else "divergence=beta"
            raise UserError(f"{label} means divergence.{key}={fixed}. Use {remedy}.")
    objective = _construct(kind, label, options)
    object.__setattr__(objective, "samples", settings.samples)  # it may be a frozen dataclass
    return objective


def create_network(settings: ModelSettings) -> Network:
    kind: type[Network] = find_class(
        "model", settings.name, list_built_in_classes(Network), Network
    )
    return _construct(kind, f"model={settings.name}", settings.options)


def _construct[Component](
    kind: type[Component], label: str, options: Mapping[str, Any]
) -> Component:
    try:
        return kind(**options)
    except TypeError as error:
        raise UserError(f"These are not the settings of {label}: {error}.") from error
