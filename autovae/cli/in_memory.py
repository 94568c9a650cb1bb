"""The Python functions that take the command's overrides and write no file."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from os import PathLike

from autovae.cli.command import read_command
from autovae.cli.ignored_overrides import reject_ignored_overrides
from autovae.cli.training import RUN_LOCK
from autovae.config.composition.location import ConfigLocation
from autovae.config.composition.overrides import get_key, parse_override
from autovae.config.settings import RunSettings
from autovae.data.arrays import Values
from autovae.inference.conformance import check_design
from autovae.inference.fitting import fit_model
from autovae.inference.trained_model import TrainedModel
from autovae.runtime.errors import UserError
from autovae.runtime.plugins import use_plugins
from autovae.runtime.plugins.sources import freeze_sources
from autovae.runtime.progress import ignore_closed_output

# `dataset=custom` requires a path, which `fit` never reads.
FIT_DEFAULTS = ("dataset=custom", "dataset.path=data")
# Why each key, with all keys below it, does not apply to `fit`.
INAPPLICABLE_KEYS = {
    "it trains one model": ("sweep", "search", "engine", "hydra", "published"),
    "it trains on its data argument": ("data_dir", "dataset.name", "dataset.path", "dataset.key"),
    "it writes no file": ("output_dir", "force", "checkpoint_seconds", "tensorboard"),
    "it keeps no test set": ("metrics",),
}


def fit(data: Values, *overrides: str) -> TrainedModel:
    """Train on `data` with the defaults of `dataset=custom`, and return the model on the CPU.

    `data` is a DataFrame of numbers, an array or a tensor, in which NaN means missing. No test set
    is held out. A mistake, or training that diverges, raises `UserError`.
    """
    if isinstance(data, str | PathLike):
        raise UserError(
            f"autovae.fit takes data in memory, and {data} is a path. Load it first, or give it to "
            "autovae.run as dataset.path."
        )
    _validate_syntax(overrides)
    for override in overrides:
        if reason := _explain_inapplicable(override):
            raise UserError(f"{override} does not apply to autovae.fit: {reason}. Remove it.")
    with _use_settings([*FIT_DEFAULTS, *overrides]) as settings:
        return fit_model(data, settings)


def check_components(*overrides: str) -> None:
    """Raise `UserError` if a family, likelihood, prior or objective fails a conformance check.

    `overrides` select the components, and `plugins=<directory>` adds a user's own.
    """
    _validate_syntax(overrides)
    with _use_settings(overrides) as settings:
        check_design(settings.design)


def _validate_syntax(overrides: Sequence[object]) -> None:
    for override in overrides:
        if not isinstance(override, str):
            kind = type(override).__name__
            raise UserError(f'Give each override as a string such as "seed=1", not as {kind}.')
        if override.startswith("-"):
            raise UserError(f"{override} is a flag of the command. Give only key=value overrides.")


def _explain_inapplicable(override: str) -> str | None:
    key = get_key(override).replace("/", ".")
    if key == "dataset" and override != "dataset=custom":
        key = "dataset.name"
    for reason, keys in INAPPLICABLE_KEYS.items():
        if key in keys or key.partition(".")[0] in keys:
            return reason
    return None


@contextmanager
def _use_settings(overrides: Sequence[str]) -> Iterator[RunSettings]:
    """Yield the settings of one model. Its plugins are available within the block."""
    with RUN_LOCK, ignore_closed_output(), freeze_sources():
        command = read_command("config", ConfigLocation(), overrides)
        for override in command.overrides:
            if parse_override(override).is_sweep_override():
                raise UserError(f"{override} has several values. Give one, and loop in Python.")
        if command.is_multirun:
            raise UserError(
                f"{' '.join(overrides)} selects a sweep. Give the overrides of one model."
            )
        request = command.composer.create_request(command.overrides)
        reject_ignored_overrides(command, [request])
        use_plugins(request.settings.plugins)
        yield request.settings
