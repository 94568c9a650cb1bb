"""Writing one run of a search as a command to paste."""

from contextlib import suppress
from typing import Any

from omegaconf import OmegaConf
from pydantic import TypeAdapter

from autovae.cli.command import read_command
from autovae.cli.ignored_overrides import find_ignored_overrides
from autovae.config.arguments import (
    escape_interpolation,
    join_command,
    quote_text,
    unquote_override,
)
from autovae.config.composition.composer import Composer, Request
from autovae.config.composition.location import ConfigLocation
from autovae.config.composition.overrides import get_key, keep_last_overrides
from autovae.config.section import UserPath
from autovae.config.settings import RunSettings
from autovae.runtime.errors import UserError

SEARCH_ONLY_KEYS = ("engine", "search", "seed")


def format_run_command(composer: Composer, request: Request) -> str:
    """Return the command that finds the finished run of `request`, without starting a search."""
    overrides = [
        line
        for line in keep_last_overrides(request.overrides)
        if get_key(line).partition(".")[0] not in SEARCH_ONLY_KEYS
    ]
    overrides = [*composer.list_search_path_overrides(), *overrides]
    location, without_sweep = composer.location, [o for o in overrides if get_key(o) != "sweep"]
    # If a user's config selects the search or has settings of the design, it has to stay.
    is_same_run = _gives_same_run(location, without_sweep, request.settings)
    overrides = without_sweep if is_same_run else [*overrides, "hydra.mode=RUN"]

    command = read_command("config", location, overrides)
    raw_values: Any = OmegaConf.to_container(command.composer.compose(command.overrides))
    # An interpolation never equals its value, so it is replaced: ${now:...} would change.
    added = []
    if raw_values["seed"] != (seed := request.settings.design.seed):
        added.append(f"seed={seed}")
    raw_path = TypeAdapter(UserPath).validate_python(raw_values["output_dir"])
    if raw_path != (path := request.settings.output_dir):
        added.append(f"output_dir={quote_text(escape_interpolation(str(path)))}")
    ignored = find_ignored_overrides(command, [command.composer.create_request(command.overrides)])
    lines = keep_last_overrides([*(line for line in overrides if line not in ignored), *added])
    return join_command(["autovae", *location.flags, *map(unquote_override, lines)])


def _gives_same_run(location: ConfigLocation, overrides: list[str], expected: RunSettings) -> bool:
    with suppress(UserError):
        command = read_command("config", location, overrides)
        seeded_overrides = [*command.overrides, f"seed={expected.design.seed}"]
        actual = command.composer.create_request(seeded_overrides).settings
        # `expected` has the device of planning, and the command gets its output_dir later.
        excluded = {"device", "output_dir", "published"}
        is_same = actual.model_dump(exclude=excluded) == expected.model_dump(exclude=excluded)
        return is_same and not command.is_multirun
    return False
