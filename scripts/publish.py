"""Add finished runs to outputs/paper, then rebuild its tables and figures and those in the docs.

A page shows a report between `<!-- report: <its settings> -->` and `<!-- end -->`.
"""

import argparse
import io
import re
import shutil
import sys
from collections.abc import Callable, Iterator
from contextlib import redirect_stdout
from pathlib import Path

from autovae.cli.reports import run_figures_subcommand, run_report
from autovae.config.composition import compose_config
from autovae.papers.matching import find_runs
from autovae.papers.methods import find_method_runs
from autovae.papers.run_figures import find_order_experiments
from autovae.papers.tables import (
    STUDENT_T_TABLES,
    find_student_t_experiments,
    find_table6_experiments,
)
from autovae.report.rows import SEARCH_COLUMNS, Run, read_runs
from autovae.runs.directory import RunDirectory
from autovae.runs.record import LEADING_COLUMNS, Row
from autovae.runs.searches import SearchDirectory, read_summaries
from autovae.runtime.csv_format import format_csv
from autovae.runtime.files import write_text

PAPER = Path("outputs/paper")
TABLES = ("table6", "table1", "table2", "claims")
BLOCK = re.compile(r"(<!-- report: (.*?) -->\n).*?(<!-- end -->)", re.S)


def select_reproduction_runs(runs: list[Run]) -> list[Run]:
    experiments = [*find_table6_experiments(runs), *find_order_experiments(runs)]
    experiments += [e for name in STUDENT_T_TABLES for e in find_student_t_experiments(name, runs)]
    exact_runs = [run for e in experiments if not e.deviations for run in e.runs]
    return [*exact_runs, *find_runs(runs, "preset=table1_autoencoder")]


def select_method_runs(runs: list[Run]) -> list[Run]:
    method_runs = (run for seeds in find_method_runs(runs) for run in seeds)
    return [run for run in method_runs if "log_likelihood" in run.scores]


def select_beyond_runs(runs: list[Run]) -> list[Run]:
    winners = [run for run in runs if run.row.get("search") == "beyond"]
    return winners and [*winners, *find_runs(runs, "dataset=mnist")]


COLLECTIONS: dict[Path, Callable[[list[Run]], list[Run]]] = {
    PAPER: select_reproduction_runs,
    PAPER / "methods": select_method_runs,
    PAPER / "beyond": select_beyond_runs,
}


def get_search_collection(search: str) -> Path:
    return PAPER / "beyond" if search == "beyond" else PAPER


def get_published_row(directory: Path, run: Run) -> Row:
    """Return the run's row, with the search columns only in the directory of its search."""
    if get_search_collection(run.row.get("search", "")) == directory:
        return run.row
    return {key: value for key, value in run.row.items() if key not in SEARCH_COLUMNS}


def add_rows(source: Path, directory: Path) -> None:
    """Add the runs of `source`. An existing row is replaced only by one with more scores."""
    sources = [directory, source] if (directory / "results.csv").exists() else [source]
    runs = {run.run_id: run for run in COLLECTIONS[directory](read_runs(sources, {}))}
    if not runs:
        return
    rows = [get_published_row(directory, runs[run_id]) for run_id in sorted(runs)]
    write_text(directory / "results.csv", format_csv(rows, LEADING_COLUMNS))
    (directory / ".published").touch()
    for search in read_summaries(source):
        has_winner = search.winner and all(run.run_id in runs for run in search.winner)
        if has_winner and get_search_collection(search.name) == directory:
            SearchDirectory.of(directory, search.name).write_summary(search)


def add_figures(source: Path) -> None:
    """Copy the run figures that the papers' figures need, so that any machine can redraw them."""
    runs = read_runs([PAPER], {})
    runs_by_figure = {"samples": find_table6_experiments(runs)[0].rows.get("g", [])}
    runs_by_figure["reconstructions"] = [
        run
        for table, models in STUDENT_T_TABLES.items()
        for model in models
        for run in find_runs(runs, f"preset={table}_{model}")
    ]
    for name, figure_runs in runs_by_figure.items():
        for run in (run for run in figure_runs if run.row["seed"] == "0"):
            source_path = RunDirectory.from_id(source, run.run_id).get_figure_path(name)
            target_path = RunDirectory.from_id(PAPER, run.run_id).get_figure_path(name)
            if source_path.exists() and not target_path.exists():
                target_path.parent.mkdir(parents=True, exist_ok=True)
                shutil.copy(source_path, target_path)


def format_report(settings: str) -> str:
    with redirect_stdout(text := io.StringIO()):
        run_report(compose_config([*settings.split(), "format=markdown"], "report"))
    return text.getvalue()


def render_pages() -> Iterator[tuple[Path, str]]:
    """Yield each file that shows published rows, with its expected content."""
    for table in TABLES:
        yield PAPER / f"{table}.md", format_report(f"table={table} input={PAPER}")
    for name, table in (("methods", "methods"), ("beyond", "searches")):
        if (directory := PAPER / name).is_dir():
            yield directory / f"{table}.md", format_report(f"table={table} input={directory}")
    for page in sorted(Path("docs").glob("*.md")):
        text = page.read_text(encoding="utf-8")
        yield page, BLOCK.sub(lambda m: f"{m[1]}{format_report(m[2])}\n{m[3]}", text)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("source", nargs="?", type=Path, help="an output directory to add runs from")
    parser.add_argument("--check", action="store_true", help="only list the pages that are stale")
    options = parser.parse_args()
    if options.check:
        stale = [str(path) for path, text in render_pages() if path.read_text("utf-8") != text]
        sys.exit(f"Run `make publish`; these differ from the rows: {stale}" if stale else 0)
    if options.source:
        for collection in COLLECTIONS:
            add_rows(options.source, collection)
        add_figures(options.source)
    for path, text in render_pages():
        write_text(path, text)
    overrides = [f"input={PAPER}", f"output={PAPER}/figures", "overwrite=true"]
    run_figures_subcommand(compose_config(overrides, "figures"))
