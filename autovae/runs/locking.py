"""Exclusive access to a run's files, without blocking the other runs of the process."""

from contextlib import suppress
from pathlib import Path

from filelock import FileLock, Timeout

from autovae.runs.directory import RunDirectory
from autovae.runs.executor import Execution
from autovae.runs.results import update_results
from autovae.runtime.progress import log_message

POLL_SECONDS = 0.05


def run_exclusively[Result](lock_path: Path, execution: Execution[Result]) -> Execution[Result]:
    """The system releases the lock if its holder is killed."""
    lock_path.parent.mkdir(parents=True, exist_ok=True)
    lock, is_announced = FileLock(lock_path), False
    while True:
        with suppress(Timeout):
            lock.acquire(timeout=POLL_SECONDS)
            break
        if not is_announced:
            log_message(f"Another job is working on {lock_path.parent}; waiting for it.")
            is_announced = True
        yield
    try:
        return (yield from execution)
    finally:
        lock.release()


def modify_run[Result](directory: RunDirectory, execution: Execution[Result]) -> Execution[Result]:
    """Hold the run's lock, and bring `results.csv` up to date however `execution` ends."""

    def execute() -> Execution[Result]:
        directory.install_replacement()  # in case the last holder was killed while doing so
        return (yield from execution)

    try:
        return (yield from run_exclusively(directory.lock, execute()))
    finally:
        if directory.output_dir:
            update_results(directory.output_dir)
