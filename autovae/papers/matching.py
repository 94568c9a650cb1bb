"""Selection of the runs that belong in the cells of a paper's table or figure."""

from collections.abc import Hashable, Mapping, Sequence
from dataclasses import dataclass
from functools import cache

from autovae.config.composition import compose_config, convert_run_settings
from autovae.config.pairs import parse_pairs
from autovae.report.compare import group_by_design
from autovae.report.rows import Run
from autovae.runs.record import get_design_columns

AUTO = "auto"
_PROVENANCE = ("data_fingerprint", "revision")


@cache
def compose_settings(*overrides: str) -> dict[str, str]:
    """Return the settings in the row of a run with these overrides."""
    columns = get_design_columns(convert_run_settings(compose_config(overrides)).design)
    return dict(Run.from_row({"run_id": "-", "status": "ok", **columns}).settings)


def find_runs(runs: Sequence[Run], *overrides: str) -> list[Run]:
    """Return the seeds of exactly this design; the largest group if data or revisions differ."""
    expected = compose_settings(*overrides) | dict.fromkeys(_PROVENANCE)
    matching = (run for run in runs if {**run.settings, **dict.fromkeys(_PROVENANCE)} == expected)
    return max(group_by_design(matching), key=len, default=[])


@dataclass(frozen=True)
class Experiment:
    """Runs that deviate from the paper's settings in the same way, grouped by table row."""

    deviations: tuple[str, ...]
    rows: Mapping[Hashable, list[Run]]

    @property
    def caption(self) -> str:
        if not self.deviations:
            return "with the paper's settings"
        return f"not with the paper's settings: {' '.join(self.deviations)}"

    @property
    def runs(self) -> list[Run]:
        return [run for runs in self.rows.values() for run in runs]

    def select_cell(self, row: Hashable, pair: str) -> list[Run]:
        """Return the seeds in `row` whose pairs are `pair`, or the search winner's for `AUTO`."""
        runs = self.rows.get(row, [])
        if pair != AUTO:
            return [run for run in runs if pair in (get_single_pair(run), run.settings["pairs"])]
        winners = [run for run in runs if run.search_trials]
        winner = max(winners, key=lambda run: (run.search_trials, run.row["search"]), default=None)
        return [run for run in runs if winner and run.settings == winner.settings]


def get_single_pair(run: Run) -> str | None:
    group, *others = parse_pairs(run.settings["pairs"])
    return None if others else f"{group.posterior}/{group.prior}"


def find_experiments[Key: Hashable](
    runs: Sequence[Run], rows: Mapping[Key, Mapping[str, str]], identifying: Sequence[str]
) -> list[Experiment]:
    """Return the runs with the paper's settings, and any other set that has more designs.

    `rows` maps each table row to the paper's settings. A run belongs to the row whose `identifying`
    settings it shares, whatever its pairs. Runs that differ in anything else are never mixed.
    """
    by_identity = {tuple(map(paper.get, identifying)): row for row, paper in rows.items()}
    groups: dict[tuple[tuple[str, ...], Hashable], dict[Hashable, list[Run]]] = {}
    for run in runs:
        if (row := by_identity.get(tuple(map(run.settings.get, identifying)))) is not None:
            provenance = tuple(map(run.settings.get, _PROVENANCE))
            key = _list_deviations(run.settings, rows[row]), provenance
            groups.setdefault(key, {}).setdefault(row, []).append(run)
    experiments = [Experiment(deviations, cells) for (deviations, _), cells in groups.items()]
    experiments.sort(key=lambda e: (-len(group_by_design(e.runs)), len(e.deviations), e.deviations))
    exact = next((experiment for experiment in experiments if not experiment.deviations), None)
    if not experiments or experiments[0] is exact:
        return [exact or Experiment((), {})]
    return [exact, experiments[0]] if exact else [experiments[0]]


def _list_deviations(settings: Mapping[str, str], paper: Mapping[str, str]) -> tuple[str, ...]:
    """List the settings that differ, except `pairs` and the `df` keys that depend on it."""
    keys = [key for key in {**paper, **settings} if key not in ("pairs", *_PROVENANCE)]
    keys = [key for key in keys if key[:3] != "df." or (key in paper and key in settings)]
    return tuple(f"{k}={settings.get(k, 'null')}" for k in keys if settings.get(k) != paper.get(k))
