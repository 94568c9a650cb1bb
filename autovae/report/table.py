"""The format-independent representation of a table."""

from collections.abc import Hashable, Sequence
from dataclasses import dataclass, field, replace

from autovae.evaluation.intervals import Estimate
from autovae.report.rows import Run

MISSING = "-"
BEST_NOTE = "Means over seeds with 95% intervals; a mark shows a best that is clear of every rival."


@dataclass(frozen=True)
class Measure:
    """A column of `results.csv`, with its title, precision and ranking direction in a report."""

    column: str
    title: str
    digits: int
    sign: int = 0  # +1 if higher is better, -1 if lower is better, 0 if it is not ranked

    def summarize(self, runs: Sequence[Run]) -> "Cell":
        # Settings that differ only by rounding, as 0.0003 and 3 * 1e-4 do, give two runs of a seed.
        by_seed = {run.seed: run.scores[self.column] for run in runs if self.column in run.scores}
        if values := list(by_seed.values()):
            has_failed_seeds = any(run.status != "ok" for run in runs)
            return Score(Estimate.from_values(values), self.digits, len(values), has_failed_seeds)
        return runs[0].status if runs and runs[0].status != "ok" else MISSING


@dataclass(frozen=True)
class Score:
    estimate: Estimate
    digits: int
    seed_count: int
    has_failed_seeds: bool  # if True, the mean of the remaining seeds is optimistic
    is_best: bool = False

    def __str__(self) -> str:
        return f"{self.estimate:.{self.digits}f}{' (!)' if self.has_failed_seeds else ''}"


Cell = str | Score


@dataclass(frozen=True)
class Table:
    title: str
    header: list[str]
    rows: list[list[Cell]]
    notes: list[str] = field(default_factory=list)
    label_count: int = 1  # the number of leading columns that hold labels
    runs: list[Run] = field(default_factory=list)  # one run of each design, for its figures
    has_row_groups: bool = False  # whether the first column labels groups of rows

    def list_notes(self) -> list[str]:
        scores = [cell for row in self.rows for cell in row if isinstance(cell, Score)]
        notes = [BEST_NOTE] if any(score.seed_count > 1 for score in scores) else []
        if any(score.has_failed_seeds for score in scores):
            notes.append("(!) Some seeds diverged or failed, and are not in the mean.")
        return [*self.notes, *notes]


def mark_best(cells: Sequence[Cell], sign: int, groups: Sequence[Hashable] = ()) -> list[Cell]:
    """In each of the `groups`, mark the best cell if Welch's test at 5% separates it from all."""
    marked, scores_by_group = list(cells), dict[Hashable, dict[int, Score]]()
    for index, cell in enumerate(cells):
        if sign and isinstance(cell, Score):
            scores_by_group.setdefault(groups[index] if groups else None, {})[index] = cell
    for scores in scores_by_group.values():
        index, best = max(scores.items(), key=lambda item: sign * item[1].estimate.mean)
        others = [score.estimate for score in scores.values() if score is not best]
        gains = (best.estimate - other if sign > 0 else other - best.estimate for other in others)
        if others and not best.has_failed_seeds and all(gain.is_significant_gain for gain in gains):
            marked[index] = replace(best, is_best=True)
    return marked
