"""Running every combination of the swept values, and reporting the results."""

from collections import Counter

from autovae.cli.ignored_overrides import reject_ignored_overrides
from autovae.cli.sweeps.published import PublishedResults
from autovae.cli.sweeps.runner import Runner
from autovae.config.composition.expansion import expand_grid
from autovae.report.compare import create_comparison_tables
from autovae.report.formats import format_terminal
from autovae.report.rows import Run
from autovae.runs.results import rebuild_results
from autovae.runtime.errors import RunFailedError, UserError
from autovae.runtime.progress import Progress, log_message
from autovae.tuning.tasks import JobResult, RunTask

# Checking fewer jobs takes under a second, and a refusal is then the only output.
MIN_ANNOUNCED_JOBS = 100


def run_grid(runner: Runner) -> None:
    jobs = expand_grid(runner.command.overrides)
    if len(jobs) >= MIN_ANNOUNCED_JOBS:
        log_message(f"Checking {len(jobs):,} jobs before the first one starts.")
    requests = runner.planner.plan_jobs(jobs)
    reject_ignored_overrides(runner.command, requests)
    published = PublishedResults(requests[0].settings)
    with Progress("Sweep", len(jobs), "run") as progress:
        job_results = runner.run_jobs(RunTask(), requests, progress, published)
    unique_results = {
        (request.settings.output_dir, result.run_id or result): result
        for request, result in zip(requests, job_results, strict=True)
    }
    results = list(unique_results.values())
    if all(result.is_refused for result in results):
        raise UserError(str(results[0].error))

    run_ids = {result.run_id for result in results}
    output_directories = list(dict.fromkeys(directory for directory, _ in unique_results))
    rows = {run_id: run.row for run_id, run in published.runs.items()}
    for directory in output_directories:
        rows |= {row["run_id"]: row for row in rebuild_results(directory)}
    if runs := [Run.from_row(row) for run_id, row in rows.items() if run_id in run_ids]:
        print(format_terminal(create_comparison_tables(runs)))
    print_failures(results)
    counts = Counter(result.status for result in results)
    totals = ", ".join(f"{count} {status}" for status, count in counts.items())
    cached_count = sum(result.is_cached for result in results)
    paths = ", ".join(str(directory / "results.csv") for directory in output_directories)
    print(f"Sweep: {totals}; {cached_count} finished earlier. Rows are in {paths}.")
    if counts["failed"] or counts["diverged"]:
        raise RunFailedError


def print_failures(results: list[JobResult]) -> None:
    for result in results:
        if result.status != "ok":
            print(f"{result.status.capitalize()}: {result.design}\n  {result.error}")
