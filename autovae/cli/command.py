"""Reading a command line: Hydra's flags, the overrides, and whether they request a sweep."""

from argparse import ArgumentError, Namespace
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass

from hydra._internal.utils import get_args_parser
from hydra.types import RunMode
from omegaconf import DictConfig, OmegaConf

from autovae.cli.saved_run import SAVED_RUN, read_saved_design, register_saved_run
from autovae.config.arguments import quote_overrides
from autovae.config.composition.composer import Composer, create_composer
from autovae.config.composition.location import CONFIG_DIRECTORY, ConfigLocation
from autovae.config.composition.overrides import (
    get_first_choice,
    get_key,
    is_axis,
    is_hydra_override,
    keep_last_overrides,
)
from autovae.config.section import expand_home
from autovae.runtime.errors import UserError


@dataclass(frozen=True)
class Command:
    subcommand: str
    composer: Composer
    is_multirun: bool
    overrides: list[str]  # with a sweep's own axes first, and without Hydra's settings
    user_keys: frozenset[str]  # of the overrides that must have an effect

    @property
    def first_job(self) -> list[str]:
        return [get_first_choice(line) for line in self.overrides]


def parse_flags(arguments: Sequence[str]) -> Namespace:
    parser = get_args_parser()
    parser.exit_on_error = False
    try:
        flags, unknown = parser.parse_known_intermixed_args(arguments)
    except ArgumentError as error:
        raise UserError(f"{error}. --hydra-help lists the flags.") from error
    if unknown:
        raise UserError(f"There is no flag {unknown[0]}. Write each setting as key=value.")
    if (flags.resolve or flags.package) and not is_information_request(flags):
        raise UserError("--resolve and --package apply only with --cfg.")
    if flags.experimental_rerun:
        raise UserError("--experimental-rerun is not supported. Use -cd <run directory> instead.")
    return flags


def is_information_request(flags: Namespace) -> bool:
    return any((flags.help, flags.hydra_help, flags.cfg, flags.info, flags.shell_completion))


@contextmanager
def open_location(subcommand: str, flags: Namespace) -> Iterator[ConfigLocation]:
    """Yield the location that `-cp`, `-cd` and `-cn` select."""
    flag_values = {"-cp": flags.config_path, "-cd": flags.config_dir, "-cn": flags.config_name}
    flag_arguments = tuple(part for item in flag_values.items() if item[1] for part in item)
    name = (flags.config_name or subcommand).removesuffix(".yaml")
    directories = [expand_home(flag_values[flag]) for flag in ("-cp", "-cd") if flag_values[flag]]
    for path in (directory / f"{name}.yaml" for directory in directories):
        if subcommand == "config" and (design := read_saved_design(path)):
            location = ConfigLocation(SAVED_RUN, flags=flag_arguments)
            for directory in directories:
                location = location.with_directory(directory, str(directory))
            with register_saved_run(design, path.parent):
                yield location
            return
    primary_directory = directories[0].absolute() if flags.config_path else CONFIG_DIRECTORY
    location = ConfigLocation(name, (primary_directory,), flag_arguments)
    if flags.config_dir:
        location = location.with_directory(directories[-1], f"-cd {flags.config_dir}")
    yield location


def read_command(
    subcommand: str, location: ConfigLocation, arguments: Sequence[str], multirun: bool = False
) -> Command:
    """`multirun` is the `-m` flag. A config that selects a sweep or a launcher implies it."""
    lines = quote_overrides(arguments, subcommand, multirun)
    composer, overrides = create_composer(location, lines)
    overrides = composer.expand_shorthand(overrides)
    base_config = composer.compose_base([get_first_choice(line) for line in overrides])
    hydra_node = base_config.hydra
    if not multirun and _selects_multirun(hydra_node):
        lines = quote_overrides(arguments, subcommand, True)  # commas in paths now separate values
        overrides = composer.expand_shorthand([o for o in lines if not is_hydra_override(o)])
    elif not multirun:
        if "search" in base_config and hydra_node.mode is None:
            raise UserError("A config has search settings but selects no search. Add sweep=auto.")
        return Command(subcommand, composer, False, overrides, frozenset(map(get_key, overrides)))

    params = OmegaConf.to_container(hydra_node.sweeper).get("params") or {}  # type: ignore[union-attr]
    axes = quote_overrides((f"{key!s}={value}" for key, value in params.items()), subcommand, True)
    user_keys = {*map(get_key, [*axes, *overrides])}
    if (CONFIG_DIRECTORY / "sweep" / f"{hydra_node.runtime.choices.get('sweep')}.yaml").exists():
        # A single value that narrows a built-in axis changes the sweep, if not each run.
        user_keys -= {*map(get_key, axes)}
        user_keys |= {get_key(line) for line in overrides if is_axis(line)}
    overrides = keep_last_overrides(composer.expand_shorthand([*axes, *overrides]))
    return Command(subcommand, composer, True, overrides, frozenset(user_keys))


def _selects_multirun(hydra_node: DictConfig) -> bool:
    if hydra_node.mode is not None:
        return bool(hydra_node.mode == RunMode.MULTIRUN)
    choices = hydra_node.runtime.choices
    return bool(
        choices.get("sweep")
        or hydra_node.sweeper.get("params")
        or choices["hydra/sweeper"] not in ("grid", "basic")
        or choices["hydra/launcher"] != "basic"
    )
