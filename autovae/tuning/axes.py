"""A search's axes: Hydra's sweep overrides, as Optuna parameters and as part of a fingerprint."""

import re
from collections.abc import Sequence
from decimal import Decimal

from optuna import Trial

from autovae.config.composition.overrides import (
    list_axis_values,
    parse_numeric_range,
    parse_override,
)

_FLOAT_LITERAL = re.compile(r"(?<![\w.])(\d*\.?\d+[eE][+-]?\d+|\d*\.\d+)")


def suggest_override(trial: Trial, axis: str) -> str:
    """Return the override that gives `axis` the value of `trial`."""
    name = parse_override(axis).get_key_element()
    if not (numeric_range := parse_numeric_range(axis)):
        return f"{name}={trial.suggest_categorical(name, list_axis_values(axis))}"
    low, high, step, is_log = numeric_range
    if isinstance(low, int):
        return f"{name}={trial.suggest_int(name, low, int(high), step=int(step or 1), log=is_log)}"
    return f"{name}={trial.suggest_float(name, low, high, step=step, log=is_log)}"


def normalize_axes(axes: Sequence[str]) -> list[str]:
    """Return the same strings for any two lists of axes that span the same values."""
    return sorted(map(_normalize_axis, axes))


def list_spellings(axes: Sequence[str]) -> list[list[str]]:
    """Return `axes` unchanged, with decimal floats, and with floats in scientific notation."""

    def format_floats(axis: str, format_spec: str) -> str:
        return _FLOAT_LITERAL.sub(lambda m: format(Decimal(m[0]).normalize(), format_spec), axis)

    return [list(axes), *([format_floats(axis, spec) for axis in axes] for spec in "fe")]


def _normalize_axis(axis: str) -> str:
    if (interval := parse_numeric_range(axis)) and not interval.step:
        kind = "int" if isinstance(interval.low, int) else "float"
        scale = "log" if interval.is_log else "linear"
        values = [kind, scale, _normalize_value(interval.low), _normalize_value(interval.high)]
    else:
        values = sorted(set(map(_normalize_value, parse_override(axis).sweep_iterator())))
    return f"{parse_override(axis).key_or_group}={values}"


def _normalize_value(value: object) -> str:
    text = getattr(value, "text", value)  # of a quoted string
    return f"{text:.12g}" if isinstance(text, float) else str(text)
