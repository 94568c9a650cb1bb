"""The result of a search, as a verdict, a table and a figure."""

import math
import shlex
from itertools import accumulate
from pathlib import PureWindowsPath
from typing import TYPE_CHECKING

from autovae.config.pairs import parse_pairs
from autovae.evaluation.intervals import Estimate
from autovae.report.table import MISSING, Cell, Table
from autovae.runs.searches import Candidate, SearchSummary

if TYPE_CHECKING:
    from matplotlib.figure import Figure

DIGITS = {"bound": 2, "fid": 1, "kid": 4, "ssim": 4}


def format_verdict(search: SearchSummary) -> list[str]:
    failures = sum(trial.value is None for trial in search.trials)
    method = (
        f"Chosen by {search.yardstick} on validation data, from {len(search.trials)} trials of "
        f"{search.trial_epochs} epochs ({failures} failed) and {len(search.finalists)} full ones"
    )
    unconfirmed = f"Best:     {search.command}"
    if not (search.winner and search.baseline):
        return [method, unconfirmed, "It could not be tested against the baseline."]
    # A stored summary may list a repeated seed's run more than once.
    winner_values, baseline_values = (
        {run.run_id: run.value for run in runs} for runs in (search.winner, search.baseline)
    )
    winner = Estimate.from_values([*winner_values.values()])
    baseline = Estimate.from_values([*baseline_values.values()])
    spec = f"z.{DIGITS[search.yardstick.objective]}f"
    seeds = f"{len(winner_values)} and {len(baseline_values)} seeds"
    scores = f"Test set: {winner:{spec}}, against the baseline's {baseline:{spec}} ({seeds})"
    gain = winner - baseline if search.yardstick.sign > 0 else baseline - winner
    if winner_values == baseline_values:
        gain_line = "Gain:     none, as the baseline itself won"
    elif gain.margin is None:
        gain_line = f"Gain:     {gain:+{spec}}; an interval needs two seeds or more"
    else:
        meaning = "within the noise" if abs(gain.mean) <= gain.margin else "clear of the noise"
        gain_line = f"Gain:     {gain:+{spec}} (95% interval), {meaning}"

    if gain.is_significant_gain:
        return [method, f"Winner:   {search.command}", scores, gain_line]
    if gain.margin is None and gain.mean > 0:
        return [method, unconfirmed, scores, gain_line]
    finalist = " ".join(_get_best_finalist(search).overrides)
    return [
        method,
        *([] if winner_values == baseline_values else [f"Finalist: {finalist}"]),
        scores,
        gain_line,
        "Nothing beat the baseline, so the baseline is recommended.",
        f"Baseline: {search.baseline_command or _derive_baseline_command(search)}",
    ]


def _get_best_finalist(search: SearchSummary) -> Candidate:
    sign = search.yardstick.sign
    return max(search.finalists, key=lambda f: -math.inf if f.value is None else sign * f.value)


def _derive_baseline_command(search: SearchSummary) -> str:
    """For a summary without `baseline_command`, remove the searched overrides from `command`."""
    arguments, overrides = shlex.split(search.command), _get_best_finalist(search).overrides
    searched_pairs = bool(overrides) and overrides[0].startswith("pairs=")
    for override in overrides:
        if searched_pairs and override == overrides[0] and override in arguments:
            node_count = sum(g.nodes for g in parse_pairs(override.removeprefix("pairs=")))
            arguments[arguments.index(override)] = f"pairs=normal/normal:{node_count}"
        elif override in arguments:
            arguments.remove(override)
    return shlex.join(arguments)


def _remove_directories(command: str) -> str:
    """Shorten each absolute path to its name, because reports are shared with other people."""

    def shorten_argument(argument: str) -> str:
        key, separator, value = argument.partition("=") if "=" in argument else ("", "", argument)
        path = PureWindowsPath(value.strip("'\""))  # it splits at either separator
        return f"{key}{separator}{path.name}" if path.root else argument

    return shlex.join(map(shorten_argument, shlex.split(command)))


def create_search_table(search: SearchSummary) -> Table:
    """List every trial, the best first."""
    digits, sign = DIGITS[search.yardstick.objective], search.yardstick.sign
    finalists = {finalist.overrides: finalist for finalist in search.finalists}

    def format_value(candidate: Candidate | None) -> str:
        if candidate is None:
            return MISSING
        return "failed" if candidate.value is None else f"{candidate.value:.{digits}f}"

    ranked = sorted(search.trials, key=lambda t: math.inf if t.value is None else -sign * t.value)
    rows: list[list[Cell]] = [
        [" ".join(t.overrides), format_value(t), format_value(finalists.get(t.overrides))]
        for t in ranked
    ]
    tried = {trial.overrides for trial in search.trials}
    rows += [["baseline", MISSING, format_value(c)] for k, c in finalists.items() if k not in tried]
    header = ["Design", f"After {search.trial_epochs} epochs", "At full length"]
    title = f"Search {search.name}: {search.yardstick} on validation data"
    commands = search.model_dump(include={"command", "baseline_command"}, exclude_none=True)
    shortened = {key: _remove_directories(command) for key, command in commands.items()}
    notes = format_verdict(search.model_copy(update=shortened))
    return Table(title, header, rows, [" ".join(line.split()) for line in notes])


def plot_history(search: SearchSummary) -> "Figure":
    from matplotlib.figure import Figure

    figure = Figure(figsize=(7, 2.8), layout="constrained")
    axes = figure.add_subplot(xlabel="trial", ylabel=f"validation {search.yardstick}")
    values = {n: t.value for n, t in enumerate(search.trials, start=1) if t.value is not None}
    best = list(accumulate(values.values(), max if search.yardstick.sign > 0 else min))
    axes.plot(list(values), list(values.values()), ".", label="trial")
    axes.step(list(values), best, where="post", label="best so far")
    axes.locator_params(axis="x", integer=True)
    axes.grid(alpha=0.3)
    axes.legend()
    return figure
