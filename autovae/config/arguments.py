"""Translating between the overrides that a user types and Hydra's grammar."""

import os
import re
import shlex
from collections.abc import Iterable
from pathlib import Path

from hydra.core.override_parser.types import Quote, QuotedString

# Their values need no quotes: Hydra's grammar would refuse `output_dir=résultats (2)`.
TEXT_KEYS = (
    "output_dir",
    "data_dir",
    "dataset.path",
    "dataset.key",
    "key",
    "plugins",
    "published",
    "run",
    "input",
    "output",
    "metrics.weights",
    "hydra.sweeper.storage",
)
OUTPUT_KEYS = ("output_dir", "output")
SUBCOMMANDS_WITH_INPUT_LIST = ("report", "figures")

_QUOTED_TEXT = r"""(?:'(?:\\.|[^'\\])*'|"(?:\\.|[^"\\])*")"""
_HYDRA_SYNTAX = re.compile(
    rf"null|{_QUOTED_TEXT}(\s*,\s*{_QUOTED_TEXT})*|(choice|range|sort|shuffle|str)\(.*\)", re.DOTALL
)
_COMMA_OUTSIDE_INTERPOLATION = re.compile(r",(?![^{]*\})")


def escape_interpolation(text: str) -> str:
    """Return `text` as a config value that OmegaConf does not interpolate."""
    return re.sub(r"(\\*)\$\{", lambda match: match[1] * 2 + r"\${", text)


def quote_text(text: str) -> str:
    return QuotedString(text, Quote.single).with_quotes()


def quote_overrides(
    arguments: Iterable[str], subcommand: str = "config", multirun: bool = False
) -> list[str]:
    """Return `arguments` with the values of `TEXT_KEYS` quoted for Hydra."""
    overrides = []
    for argument in arguments:
        prefixed_key, separator, value = argument.partition("=")
        key = prefixed_key.lstrip("+")
        is_list = (
            key == "input"
            and subcommand in SUBCOMMANDS_WITH_INPUT_LIST
            and value[:1] + value[-1:] == "[]"
        )
        if key not in TEXT_KEYS or not separator:
            pass
        elif value != "null" and key not in OUTPUT_KEYS and _path_exists(value):
            value = quote_text(escape_interpolation(value))
        elif not (is_list or _HYDRA_SYNTAX.fullmatch(value)):
            value = ",".join(map(_quote_choice, _split_choices(key, value, multirun)))
        overrides.append(f"{prefixed_key}{separator}{value}")
    return overrides


def unquote_override(override: str) -> str:
    """Return `override` without the quotes of `quote_overrides`, if it would add them again."""
    key, _, value = override.partition("=")
    unquoted = f"{key}={value[1:-1]}"
    return unquoted if quote_overrides([unquoted]) == [override] else override


def join_command(arguments: Iterable[str]) -> str:
    """Return a shell command line. Bytes that are not UTF-8 are written as `$'\\xe9'`."""
    return re.sub(
        "[\udc80-\udcff]",
        lambda match: f"'$'\\x{os.fsencode(match[0]).hex()}''",
        shlex.join(arguments),
    )


def _split_choices(key: str, value: str, multirun: bool) -> list[str]:
    """Return the values of a sweep, or `[value]` if its commas belong to one path."""
    choices = [choice.strip() for choice in _COMMA_OUTSIDE_INTERPOLATION.split(value)]
    path = Path(value)
    prefixes = (str(prefix) for prefix in (path, *path.parents) if "," in str(prefix))
    if len(choices) == 1 or key.startswith("hydra.") or any(map(_path_exists, prefixes)):
        return [value]
    is_sweep = (multirun and ", " not in value) or all(map(_path_exists, choices))
    return choices if is_sweep and all(choices) else [value]


def _quote_choice(value: str) -> str:
    return value if _HYDRA_SYNTAX.fullmatch(value) else quote_text(value)


def _path_exists(text: str) -> bool:
    # Unlike pathlib, these accept any text: an unknown ~user, or a name that is too long.
    return os.path.exists(os.path.expanduser(text))  # noqa: PTH110, PTH111
