"""Where Hydra looks for config files."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

from hydra.plugins.config_source import ConfigResult
from omegaconf import OmegaConf
from omegaconf.errors import OmegaConfBaseException

from autovae.config.arguments import unquote_override
from autovae.config.composition.overrides import get_first_choice, parse_override
from autovae.config.section import expand_home
from autovae.runtime.errors import UserError

_WHEEL_CONF = Path(__file__).resolve().parents[2] / "conf"
# Inside the package in a wheel, beside it in a checkout.
CONFIG_DIRECTORY = _WHEEL_CONF if _WHEEL_CONF.is_dir() else _WHEEL_CONF.parents[1] / "conf"


@dataclass(frozen=True)
class ConfigLocation:
    name: str = "config"  # of the primary config
    directories: tuple[Path, ...] = (CONFIG_DIRECTORY,)  # in the order in which Hydra searches them
    flags: tuple[str, ...] = ()  # the command-line flags that select this location
    # The configs read so far, for each value of `directories`.
    snapshots: dict[tuple[Path, ...], dict[str, ConfigResult]] = field(default_factory=dict)

    def with_directory(self, directory: Path, argument: str) -> "ConfigLocation":
        """Append `directory`, which the user named in `argument`, to the search path."""
        if not (directory := directory.absolute()).is_dir():
            raise UserError(f"{argument} is not a directory.")
        if any(directory.samefile(existing) for existing in self.directories):
            return self
        for path in [*directory.glob(f"{self.name}.yaml"), *directory.glob("*/*.yaml")]:
            # Hydra would load the first file of that name, and silently ignore this one.
            if (self.directories[0] / path.relative_to(directory)).exists():
                raise UserError(f"{path} has the name of one of autovae's own configs. Rename it.")
        return replace(self, directories=(*self.directories, directory))


def find_plugin_directory(overrides: Sequence[str]) -> str | None:
    """Return the value of the last `plugins=`; of a sweep, the first value."""
    lines = [line for line in overrides if line.lstrip("+").startswith("plugins=")]
    if not lines:
        return None
    value = parse_override(get_first_choice(lines[-1])).value()
    try:
        directory = OmegaConf.create({"plugins": value}).plugins if "${" in str(value) else value
    except OmegaConfBaseException as error:
        raise UserError(
            f"{unquote_override(lines[-1])} is needed before the configs are read, so it can "
            "interpolate only ${oc.env:...}."
        ) from error
    return None if directory is None else str(directory)


def add_plugin_directory(location: ConfigLocation, directory: str | None) -> ConfigLocation:
    if directory is None:
        return location
    return location.with_directory(expand_home(directory), f"plugins={directory}")
