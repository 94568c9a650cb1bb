"""From sweep overrides to the overrides of single jobs."""

import math
from collections.abc import Sequence
from itertools import combinations, islice, product

from autovae.config.composition.overrides import (
    is_axis,
    iterate_choices,
    parse_numeric_range,
    parse_override,
)
from autovae.runtime.errors import UserError

MAX_JOBS = 100_000
# An end at 0 is checked this far inside a real interval, relative to its width. A sampler does not
# draw the end itself, so interval(0,0.01) is valid for a setting that must be positive.
INTERVAL_MARGIN = 1e-9


def expand_grid(overrides: Sequence[str]) -> list[tuple[str, ...]]:
    axes = [list(islice(iterate_choices(line), MAX_JOBS + 1)) for line in overrides]
    if (job_count := math.prod(map(len, axes))) > MAX_JOBS:
        raise UserError(f"This grid has {job_count:,} jobs, and the limit is {MAX_JOBS:,}.")
    return list(product(*axes))


def list_extreme_values(axis: str) -> list[str]:
    """Return the overrides that test an axis: each choice, or the ends of a numeric range.

    A range also gives its second value, because a setting may take 0 but no other small number.
    """
    override = parse_override(axis)
    if not (override.is_interval_sweep() and (interval := parse_numeric_range(axis))):
        choices = [choice for (choice,) in expand_grid([axis])]
        return choices if override.is_choice_sweep() else [*choices[:2], *choices[2:][-1:]]
    start, end = interval.low, interval.high
    if not (start <= end and math.isfinite(end - start)):
        raise UserError(f"{axis} needs finite ends, the lower one first.")
    if interval.is_log and start <= 0:
        raise UserError(f"{axis} is logarithmic, so it must start above 0.")
    margin = 0 if isinstance(start, int) else INTERVAL_MARGIN * (end - start)
    ends = (start or start + margin, end or end - margin)
    return [f"{override.get_key_element()}={value}" for value in ends]


def list_probes(
    overrides: Sequence[str], designs: Sequence[Sequence[str]] = ((),)
) -> list[tuple[str, ...]]:
    """Return the jobs that show whether a sampler can draw an invalid one from `overrides`.

    `designs` is a further axis, each value of which is a list of overrides.
    """
    fixed = [line for line in overrides if not is_axis(line)]
    axes = [[[value] for value in list_extreme_values(o)] for o in overrides if is_axis(o)]
    return [(*fixed, *values) for values in _combine_pairwise([designs, *axes])]


def _combine_pairwise(axes: Sequence[Sequence[Sequence[str]]]) -> list[tuple[str, ...]]:
    """Return jobs in which every two values of different axes occur together.

    The axes that a job does not vary take their first value.
    """
    jobs: dict[tuple[str, ...], None] = {}
    for varied in combinations(range(len(axes)), min(2, len(axes))):
        values = (axis if index in varied else axis[:1] for index, axis in enumerate(axes))
        jobs |= {tuple(line for value in job for line in value): None for job in product(*values)}
    return list(jobs)
