"""`results.csv`: one row for each run directory, rebuilt from the records."""

import os
import re
import time
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from functools import lru_cache
from pathlib import Path

from filelock import FileLock

from autovae.runs.directory import RunDirectory
from autovae.runs.record import LEADING_COLUMNS, Row, remove_directories
from autovae.runs.searches import read_summaries
from autovae.runtime.csv_format import format_csv
from autovae.runtime.errors import UserError
from autovae.runtime.files import write_text
from autovae.runtime.progress import log_message

HEADER_BYTES, CACHED_ROW_COUNT = 8192, 100_000
MAX_REBUILD_TIME_FRACTION = 0.1

_deferring = ContextVar("deferring", default=False)
_next_rebuild_times: dict[Path, float] = {}


def is_published(directory: Path) -> bool:
    """Whether its `results.csv` is the only copy of its rows, and so must never be rebuilt."""
    return (directory / ".published").exists()


def validate_results_file(output_dir: Path) -> None:
    """Refuse an `output_dir` whose `results.csv` cannot be rebuilt without losing data."""
    if is_published(output_dir):
        raise UserError(
            f"{output_dir} holds published rows, which new runs would replace. To continue from "
            f"them, give published={output_dir} and another output_dir."
        )
    if (path := output_dir / "results.csv").exists() and not _has_results_header(path):
        raise UserError(
            f"{path} was not written by autovae, and a run would replace it. Move it, or choose "
            "another directory with output_dir=<path>."
        )


def _has_results_header(path: Path) -> bool:
    """True if the file is empty or names most of `LEADING_COLUMNS`, however it was saved since."""
    with path.open("rb") as file:
        header = file.read(HEADER_BYTES).replace(b"\0", b"").lower()
    names = {name.decode() for name in re.findall(rb"\w+", header)}
    return not header or len(names & {*LEADING_COLUMNS}) > 0.75 * len(LEADING_COLUMNS)


def read_rows(output_dir: Path) -> list[Row]:
    """The row of each run. A record that cannot be read shows as a failure, with the reason."""
    rows = []
    for path in sorted(output_dir.absolute().glob("runs/*/record.json"), key=os.fspath):
        try:
            stat = path.stat()
            rows.append(dict(_read_row(path, (stat.st_ino, stat.st_mtime_ns, stat.st_size))))
        except FileNotFoundError:
            continue  # deleted meanwhile
    for search in sorted(
        read_summaries(output_dir, skip_damaged=True), key=lambda s: len(s.trials)
    ):
        winners = {tested.run_id for tested in search.winner}
        for row in rows:
            if row["run_id"] in winners:
                row |= {"search": search.name, "search_trials": len(search.trials)}
    return rows


@lru_cache(maxsize=CACHED_ROW_COUNT)
def _read_row(record_path: Path, file_version: tuple[int, ...]) -> Row:
    try:
        return RunDirectory(record_path.parent).read_record().row()
    except UserError as error:
        run_id = record_path.parent.name
        return remove_directories({"run_id": run_id, "status": "failed", "error": str(error)})


def rebuild_results(output_dir: Path) -> list[Row]:
    validate_results_file(output_dir)
    output_dir.mkdir(parents=True, exist_ok=True)
    # Reading inside the lock: otherwise an older listing could replace a newer one.
    with FileLock(output_dir / ".results.lock"):
        rows = read_rows(output_dir)
        try:
            write_text(path := output_dir / "results.csv", format_csv(rows, LEADING_COLUMNS))
        except PermissionError:  # as on Windows while Excel has the file open
            log_message(
                f"{path} is stale, because it is locked or read-only. Every run is saved. Close "
                "the file, and the next run or the same command updates it."
            )
    return rows


@contextmanager
def defer_rebuilds() -> Iterator[None]:
    """Let `update_results` skip rebuilds in this block. The caller makes a last one afterwards.

    A rebuild takes time linear in the runs, so one after each job would make a sweep quadratic.
    """
    token = _deferring.set(True)
    try:
        yield
    finally:
        _deferring.reset(token)


def update_results(output_dir: Path) -> None:
    start_time = time.monotonic()
    if not (_deferring.get() and start_time < _next_rebuild_times.get(output_dir, 0)):
        rebuild_results(output_dir)
        duration = time.monotonic() - start_time
        _next_rebuild_times[output_dir] = start_time + duration / MAX_REBUILD_TIME_FRACTION
