"""Parsing overrides, and listing the values that they sweep over."""

from collections.abc import Iterable, Iterator
from decimal import Decimal
from functools import cache, lru_cache
from typing import Any, NamedTuple, cast

from hydra.core.override_parser.overrides_parser import OverridesParser
from hydra.core.override_parser.types import IntervalSweep, Override, RangeSweep, Transformer

from autovae.runtime.errors import UserError

_create_parser = cache(OverridesParser.create)


class NumericRange(NamedTuple):
    """Both ends are included. They are `int` if all values are, and an interval has no `step`."""

    low: float
    high: float
    step: float | None
    is_log: bool


@lru_cache(maxsize=4096)
def parse_override(line: str) -> Override:
    """The result is shared between callers, so it must not be modified."""
    return _create_parser().parse_overrides([line])[0]


def get_key(line: str) -> str:
    """Return the key or group of an override, without its `+`, `++` or `~`."""
    return line.partition("=")[0].lstrip("+~")


def is_hydra_override(line: str) -> bool:
    return get_key(line) == "hydra" or parse_override(line).is_hydra_override()


def is_axis(line: str) -> bool:
    return parse_override(line).is_sweep_override()


def keep_last_overrides(lines: Iterable[str]) -> list[str]:
    """Drop each override that a later one of the same key replaces.

    Hydra merges dictionary values and list extensions, so those replace nothing.
    """
    last_lines: dict[str, str] = {}
    for line in lines:
        override = parse_override(line)
        is_merged = override.is_list_extend() or isinstance(override.value(), dict)
        last_lines[line if is_merged else override.get_key_element()] = line
    return list(last_lines.values())


def iterate_choices(line: str) -> Iterator[str]:
    """Yield one override for each value of a discrete sweep, or `line` if it is no sweep."""
    override = parse_override(line)
    if not override.is_sweep_override():
        return iter([line])
    if not override.is_discrete_sweep():
        raise UserError(f"{line} is an interval, which only a search can sample.")
    return (f"{override.get_key_element()}={value}" for value in override.sweep_string_iterator())


def list_axis_values(axis: str) -> list[Any]:
    """Return the values of a discrete sweep: numbers and booleans as such, and the rest as text."""
    return list(parse_override(axis).sweep_iterator(Transformer.encode))


def parse_numeric_range(axis: str) -> NumericRange | None:
    """Return the range of an `interval()` or an evenly spaced `range()`, and otherwise None."""
    sweep = parse_override(axis).value()
    if isinstance(sweep, IntervalSweep):
        start, end = cast(tuple[float, float], (sweep.start, sweep.end))
        return NumericRange(start, end, None, "log" in sweep.tags)
    if not isinstance(sweep, RangeSweep) or sweep.shuffle or sweep.transformers:
        return None
    values = list_axis_values(axis)
    low, high, step = min(values), max(values), abs(cast(float, sweep.step))
    # With too many digits, the rounded ends are not a whole number of steps apart.
    is_exact = Decimal(str(high)) - Decimal(str(low)) == (len(values) - 1) * Decimal(str(step))
    return NumericRange(low, high, step, False) if is_exact else None


def get_first_choice(line: str) -> str:
    override = parse_override(line)
    if isinstance(interval := override.value(), IntervalSweep):
        return f"{override.get_key_element()}={interval.start}"
    if (choice := next(iterate_choices(line), None)) is None:
        raise UserError(f"{line} has no values.")
    return choice


def flatten_mapping(node: Any, prefix: str = "") -> Iterator[tuple[str, Any]]:
    """Yield the dotted key and the value of each leaf of nested dictionaries."""
    if not isinstance(node, dict):
        yield prefix, node
        return
    for key, value in node.items():
        yield from flatten_mapping(value, f"{prefix}.{key}".lstrip("."))
