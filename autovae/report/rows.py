"""Reading runs for a report, from output directories or results files."""

import csv
import math
from collections.abc import Iterable, Mapping
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import lru_cache
from pathlib import Path
from typing import Any

from autovae.config.design import Design
from autovae.config.section import Section
from autovae.evaluation.score_types import ImageProtocol, LikelihoodProtocol, Scores
from autovae.runs.directory import RunDirectory
from autovae.runs.record import Row, remove_directories
from autovae.runs.results import is_published, read_rows
from autovae.runtime.csv_format import unescape_cell
from autovae.runtime.errors import UserError

SEARCH_COLUMNS = ("search", "search_trials")
_SECTIONS = {*Design.model_fields, "alpha", "samples", "data_fingerprint", "revision"} - {"seed"}
_SCORES = (*Scores.model_fields, "fid", "kid", "log_likelihood")
_PROTOCOLS: dict[str, type[Section]] = {"fid": ImageProtocol, "log_likelihood": LikelihoodProtocol}
_NA_VALUES = ("NA", "NaN", "#N/A")  # as other programs write it; "None" may be a plugin's option
_REQUIRED_COLUMNS = ("run_id", "status", "dataset", "likelihood", "pairs", "divergence", "seed")


@dataclass(frozen=True)
class Run:
    """One row. Its settings are text, so that they compare the same from a record or a CSV."""

    run_id: str
    status: str
    settings: Mapping[str, str]  # the columns that all seeds of one design share
    scores: Mapping[str, float]
    protocols: Mapping[str, str]  # the measurement settings of "fid" (and KID) and "log_likelihood"
    search_trials: int  # the trial count of the search that it won, or 0
    row: Row
    directory: Path | None

    @property
    def seed(self) -> str:
        return format_value(self.row.get("seed", self.run_id))

    @property
    def uses_own_data(self) -> bool:
        return self.settings.get("dataset") == "custom"

    def find_figure(self, name: str) -> Path | None:
        path = self.directory and RunDirectory(self.directory).get_figure_path(name)
        return path if path and path.is_file() else None

    @classmethod
    def from_row(cls, row: Row, output_dir: Path | None = None) -> "Run":
        row = {key: value for key, value in row.items() if value is not None and value != ""}
        scores = {key: _parse_number(row, key) for key in _SCORES if key in row}
        return cls(
            run_id=row["run_id"],
            status=row["status"],
            settings={key: format_value(value) for key, value in row.items() if _is_setting(key)},
            scores=scores if row["status"] == "ok" else {},
            protocols={
                score: _format_protocol(score, *map(row.get, protocol_class.model_fields))
                for score, protocol_class in _PROTOCOLS.items()
                if score in scores
            },
            search_trials=int(_parse_number(row, "search_trials")) if "search_trials" in row else 0,
            row=row,
            directory=output_dir and output_dir / "runs" / Path(row["run_id"]).name,
        )


def read_runs(sources: Iterable[Path], where: Mapping[str, Any]) -> list[Run]:
    """Return the runs whose columns match `where`, each once even if several sources list it."""
    runs: dict[str, Run] = {}
    for source in sources:
        for run in _read_source(source):
            runs[run.run_id] = _merge_runs(runs.get(run.run_id, run), run)
    if not runs:
        raise UserError("There are no finished runs to report.")
    filters = dict(_flatten_keys(where))
    matching = list(runs.values())
    for key, value in filters.items():
        matching = [r for r in matching if format_value(r.row.get(key, "")) == format_value(value)]
    if not matching:
        raise UserError(f"No run has {filters}.")
    return matching


@lru_cache(maxsize=4096, typed=True)
def _format_scalar(value: str | float) -> str:
    text = str(value).strip()
    try:
        return f"{float(text):.12g}"
    except ValueError:
        return text.lower() if text.lower() in ("true", "false") else text


def format_value(value: Any) -> str:
    """Return a canonical string: the same for 1, 1.0 and "1.00", and for True and "TRUE"."""
    return str(value).replace(" ", "") if isinstance(value, list) else _format_scalar(value)


@lru_cache
def _is_setting(column: str) -> bool:
    # The posterior and prior columns only summarize the pairs.
    return column.partition(".")[0] in _SECTIONS and column not in ("posterior", "prior")


@lru_cache
def _format_protocol(score: str, *values: Any) -> str:
    fields = _PROTOCOLS[score].model_fields
    texts = (None if value is None else format_value(value) for value in values)
    try:
        return str(_PROTOCOLS[score].model_validate(dict(zip(fields, texts, strict=True))))
    except ValueError as error:
        raise UserError(f"A {score} cannot be compared without its {', '.join(fields)}.") from error


def _parse_number(row: Row, key: str) -> float:
    with suppress(ValueError):
        if math.isfinite(value := float(row[key])):
            return value
    raise UserError(f"Run {row['run_id']} has {key}={row[key]!r}. Write it as in -1234.5.")


def _merge_runs(first: Run, second: Run) -> Run:
    """Merge two rows of one run: keep the one with more scores, and the longer search."""
    primary = max(first, second, key=lambda run: (run.status == "ok", len(run.scores)))
    winner = max(primary, first, second, key=lambda run: run.search_trials)
    search = {key: winner.row[key] for key in SEARCH_COLUMNS if key in winner.row}
    return replace(primary, search_trials=winner.search_trials, row=primary.row | search)


def _flatten_keys(nested: Mapping[str, Any], prefix: str = "") -> Iterable[tuple[str, Any]]:
    for key, value in nested.items():
        if isinstance(value, dict):
            yield from _flatten_keys(value, f"{prefix}{key}.")
        else:
            yield prefix + key, value


def _read_source(source: Path) -> list[Run]:
    if (source / "runs").is_dir() and not is_published(source):
        return [Run.from_row(row, source) for row in read_rows(source)]
    path = source / "results.csv" if source.is_dir() else source
    if not path.is_file():
        raise UserError(
            f"{source} has no runs. Name an output directory or a results file as input=."
        )
    return [Run.from_row(row, path.parent) for row in _read_csv(path)]


def _read_csv(path: Path) -> list[Row]:
    import pandas as pd

    try:
        table = pd.read_csv(
            path,
            sep=None,
            engine="python",
            dtype=str,
            encoding="utf-8-sig",
            keep_default_na=False,
            na_values=_NA_VALUES,
        )
    except (ValueError, csv.Error) as error:
        raise UserError(f"Cannot read {path} as a UTF-8 CSV file: {error}") from error
    table = table.rename(columns=lambda name: name.strip().lower())
    if missing := [name for name in _REQUIRED_COLUMNS if name not in table]:
        raise UserError(f"The first line of {path} has no column {missing[0]}.")
    rows = [
        {
            str(name): unescape_cell(cell.strip())
            for name, cell in cells.items()
            if isinstance(cell, str) and cell.strip()
        }
        for cells in table.to_dict("records")
    ]
    for line, row in enumerate(rows, start=2):
        if row and (not row.get("run_id") or row.get("status") not in ("ok", "diverged", "failed")):
            raise UserError(f"Row {line} of {path} is not a run: it needs a run_id and a status.")
    return [remove_directories(row) for row in rows if row]  # format 1 stores absolute paths
