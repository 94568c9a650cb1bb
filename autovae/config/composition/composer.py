"""Composing the configs of one command's jobs."""

import copy
import difflib
import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from hydra._internal.config_loader_impl import ConfigLoaderImpl
from hydra._internal.config_repository import IConfigRepository
from hydra.core.hydra_config import HydraConfig
from hydra.core.override_parser.overrides_parser import OverridesParser
from hydra.core.override_parser.types import ValueType
from hydra.core.utils import setup_globals
from hydra.errors import ConfigCompositionException
from hydra.types import RunMode
from omegaconf import DictConfig, OmegaConf
from omegaconf.errors import OmegaConfBaseException

from autovae.config.arguments import escape_interpolation, quote_overrides
from autovae.config.composition.conversion import convert_run_settings
from autovae.config.composition.errors import translate_config_errors
from autovae.config.composition.location import (
    ConfigLocation,
    add_plugin_directory,
    find_plugin_directory,
)
from autovae.config.composition.overrides import (
    flatten_mapping,
    get_key,
    is_axis,
    is_hydra_override,
    parse_override,
)
from autovae.config.composition.repository import create_loader
from autovae.config.settings import RunSettings
from autovae.runtime.errors import UserError

Overrides = Sequence[str]

MAX_CACHED_BASES = 256
NAMED_GROUPS = ("dataset", "likelihood", "posterior", "prior", "divergence", "model", "mask")


@dataclass(frozen=True)
class Request:
    """One training job."""

    overrides: tuple[str, ...]
    settings: RunSettings
    choices: Mapping[str, Any]  # the option selected in each config group
    names: Mapping[str, str]  # the final `<group>.name` of each of NAMED_GROUPS
    has_pairs: bool  # whether `pairs` replaces the posterior and prior groups


@dataclass(frozen=True)
class _BaseConfig:
    """A config with its groups selected, before any value is overridden."""

    config: DictConfig
    task_config: DictConfig  # without the `hydra` node, which is slow to copy
    choices: Mapping[str, Any]
    refers_to_hydra: bool


class Composer:
    """Composes as Hydra does, but once for each selection of group options, not once for each job.

    Launchers take it as their config loader, so workers see the files as the coordinator read them.
    """

    def __init__(self, location: ConfigLocation, hydra_overrides: Overrides = ()) -> None:
        setup_globals()
        self.location, self.hydra_overrides = location, list(hydra_overrides)
        self._loaders: dict[str | None, tuple[ConfigLoaderImpl, IConfigRepository]] = {}
        self._bases: dict[tuple[str | None, ...], _BaseConfig] = {}
        # So that ${now:...} is the same in every job.
        self._resolver_cache: dict[str, Any] = defaultdict(dict)
        self.sweep_directory: Path | None = None  # set for a multirun; it replaces hydra.sweep.dir

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"_bases": {}}

    def compose(self, overrides: Overrides, with_hydra: bool = False) -> DictConfig:
        base, value_overrides = self._select_base(overrides)
        config = copy.deepcopy(base.config if with_hydra else base.task_config)
        OmegaConf.set_cache(config, self._resolver_cache)
        with translate_config_errors(), self._explain_unknown_key(overrides):
            parsed_overrides = [parse_override(line) for line in value_overrides]
            ConfigLoaderImpl._apply_overrides_to_config(parsed_overrides, config)
            if with_hydra:
                config.hydra.overrides.task = list(overrides)
                config.hydra.mode = RunMode.MULTIRUN if self.sweep_directory else RunMode.RUN
            if with_hydra and self.sweep_directory:
                config.hydra.sweep.dir = escape_interpolation(str(self.sweep_directory))
        return config

    def compose_base(self, overrides: Overrides) -> DictConfig:
        """Return the shared config of the groups that `overrides` select, for reading only."""
        return self._select_base(overrides)[0].config

    @contextmanager
    def resolve_job(self, overrides: Overrides) -> Iterator[DictConfig]:
        """Yield the job's config. In the block, its interpolations resolve as in the job."""
        config, previous = self.compose(overrides), HydraConfig.instance().cfg
        if self._select_base(overrides)[0].refers_to_hydra or "${hydra" in "".join(overrides):
            full_config = self.compose(overrides, with_hydra=True)
            with suppress(OmegaConfBaseException):  # Hydra sets it only when the job starts
                node = full_config.hydra
                parts = (
                    (node.sweep.dir, node.sweep.subdir) if self.sweep_directory else [node.run.dir]
                )
                node.runtime.output_dir = escape_interpolation(str(Path(*parts).absolute()))
            HydraConfig.instance().set_config(full_config)
        try:
            with translate_config_errors():
                yield config
        finally:
            HydraConfig.instance().cfg = previous
        self._resolver_cache = OmegaConf.get_cache(config)

    def create_request(self, overrides: Overrides) -> Request:
        with self.resolve_job(overrides) as config:
            settings = convert_run_settings(config)
            names = {group: config[group].name for group in NAMED_GROUPS}
            has_pairs = config.get("pairs") is not None
        choices = self._select_base(overrides)[0].choices
        return Request(tuple(overrides), settings, choices, names, has_pairs)

    def load_sweep_config(
        self, master_config: DictConfig, sweep_overrides: Overrides
    ) -> DictConfig:
        """Called by Hydra's launchers and sweepers for each job."""
        return self.compose(sweep_overrides, with_hydra=True)

    def get_repository(self, overrides: Overrides) -> IConfigRepository:
        return self._get_loader(overrides)[1]

    def list_search_path_overrides(self) -> list[str]:
        return [line for line in self.hydra_overrides if get_key(line) == "hydra.searchpath"]

    def expand_shorthand(self, overrides: Overrides) -> list[str]:
        """Replace the primary config's aliases by their keys, and each glob by its choices."""
        loader, repository = self._get_loader(overrides)
        lines = []
        with translate_config_errors():
            for override in loader.parse_overrides(self.location.name, list(overrides)):
                line = str(override.input_line)
                if override.value_type == ValueType.GLOB_CHOICE_SWEEP:
                    parser = OverridesParser.create(repository)  # type: ignore[arg-type]
                    if not (options := [*parser.parse_overrides([line])[0].sweep_iterator()]):
                        raise UserError(f"{line} matches no option.")
                    line = f"{override.get_key_element()}=choice({','.join(map(str, options))})"
                lines.append(line)
        return lines

    def is_group_override(self, line: str, overrides: Overrides) -> bool:
        """Whether `line`, one of `overrides`, selects or deletes a config instead of a value."""
        override, repository = parse_override(line), self.get_repository(overrides)
        if override.is_value_path or "." in override.key_or_group:
            return False
        if override.is_delete() and repository.config_exists(override.key_or_group):
            return True
        is_group = repository.group_exists(override.key_or_group)
        return is_group and not isinstance(override.value(), dict)

    def _select_base(self, overrides: Overrides) -> tuple[_BaseConfig, list[str]]:
        """Return the base config of a job, and the value overrides to apply to it."""
        group_overrides, value_overrides = list[str](), list[str]()
        with translate_config_errors():
            for line in overrides:
                if is_axis(line):
                    raise UserError(f"{line} has several values. To run once for each, add -m.")
                is_group = self.is_group_override(line, overrides)
                (group_overrides if is_group else value_overrides).append(line)
        cache_key = (find_plugin_directory(overrides), *group_overrides)
        if cache_key not in self._bases:
            base = self._compose_base(group_overrides, overrides)
            if len(self._bases) >= MAX_CACHED_BASES:
                self._bases.popitem()
            self._bases[cache_key] = base
        return self._bases[cache_key], value_overrides

    def _compose_base(self, group_overrides: Overrides, overrides: Overrides) -> _BaseConfig:
        for line in group_overrides:
            override = parse_override(line)
            if not (override.is_delete() or isinstance(override.value(), str | list)):
                raise UserError(f"{line}: a group takes the name of an option; --help lists them.")
        loader, lines = self._get_loader(overrides)[0], [*self.hydra_overrides, *group_overrides]
        with translate_config_errors(), self._explain_unknown_key(overrides):
            config = loader.load_configuration(self.location.name, lines, RunMode.RUN)
            if first_base := next(iter(self._bases.values()), None):
                loader._ensure_sweep_config_controller_unchanged(first_base.config, config)
        task_config = OmegaConf.masked_copy(config, [str(key) for key in config if key != "hydra"])
        OmegaConf.set_struct(task_config, True)
        refers_to_hydra = "${hydra" in str(OmegaConf.to_container(task_config))
        return _BaseConfig(config, task_config, dict(config.hydra.runtime.choices), refers_to_hydra)

    def _get_loader(self, overrides: Overrides) -> tuple[ConfigLoaderImpl, IConfigRepository]:
        directory = find_plugin_directory(overrides)
        if directory not in self._loaders:
            location = add_plugin_directory(self.location, directory)
            loader = create_loader(location)
            with translate_config_errors():
                loader.ensure_main_config_source_available()
                # This repository also searches hydra.searchpath.
                _, repository = loader._parse_overrides_and_create_caching_repo(
                    location.name, self.hydra_overrides
                )
            self._loaders[directory] = loader, repository
        return self._loaders[directory]

    @contextmanager
    def _explain_unknown_key(self, overrides: Overrides) -> Iterator[None]:
        try:
            yield
        except ConfigCompositionException as error:
            match = re.match(r"Could not override '([^']+)'", str(error))
            if not match or self.get_repository(overrides).group_exists(match[1]):
                raise
            raise UserError(self._describe_unknown_key(match[1], overrides)) from error

    def _describe_unknown_key(self, key: str, overrides: Overrides) -> str:
        if key.startswith(("search.", "hydra.sweeper.", "hydra.launcher.")):
            requirement = "an engine=" if "launcher" in key else "a search, such as sweep=auto,"
            return f"There is no setting {key} here. It needs {requirement} that has this setting."
        plugin_overrides = [line for line in overrides if get_key(line) == "plugins"]
        group = key.partition(".")[0]

        def list_keys(*group_overrides: str) -> list[str]:
            with suppress(UserError):
                composer = Composer(self.location, self.list_search_path_overrides())
                config = composer.compose([*plugin_overrides, *group_overrides])
                return [name for name, _ in flatten_mapping(OmegaConf.to_container(config))]
            return []

        options = self.get_repository(overrides).get_group_options(group)
        if matches := [option for option in options if key in list_keys(f"{group}={option}")]:
            selected = self._select_base(overrides)[0].choices.get(group)
            return f"{key} applies only with {group}={' or '.join(matches)}, not with {selected}."
        known_keys = list_keys()
        suggestions = [name for name in known_keys if name.endswith(f".{key}")]
        suggestions = suggestions or difflib.get_close_matches(key, known_keys, n=1, cutoff=0.7)
        if suggestions:
            return f"There is no setting {key}. Did you mean {' or '.join(suggestions)}?"
        return f"There is no setting {key}. --help lists the settings."


def create_composer(location: ConfigLocation, overrides: Overrides) -> tuple[Composer, list[str]]:
    """Return a composer that holds the `hydra` overrides, and the remaining overrides."""
    with translate_config_errors():
        hydra_overrides = [line for line in overrides if is_hydra_override(line)]
    for line in hydra_overrides:
        if is_axis(line):
            raise UserError(f"{line}: Hydra cannot sweep over its own settings. Give one value.")
    task_overrides = [line for line in overrides if line not in hydra_overrides]
    return Composer(location, hydra_overrides), task_overrides


def compose_config(overrides: Iterable[str], name: str = "config") -> DictConfig:
    """Compose as the command does. The caller may be a Hydra application itself."""
    composer, lines = create_composer(ConfigLocation(name), quote_overrides(overrides, name))
    return composer.compose(lines)
