"""The rows and search summaries in the `published` directory, which has no trained models."""

from autovae.config.settings import RunSettings
from autovae.report.rows import Run, read_runs
from autovae.runs.job import Job
from autovae.runs.searches import SearchSummary, read_summaries


class PublishedResults:
    def __init__(self, settings: RunSettings) -> None:
        directory = None if settings.force else settings.published
        self.runs = {run.run_id: run for run in read_runs([directory], {})} if directory else {}
        self.searches = {s.name: s for s in read_summaries(directory)} if directory else {}

    def find_run(self, job: Job) -> Run | None:
        """Return the row of `job`, if it has all the scores that the job requests."""
        run = self.runs.get(job.run_id)
        if run is None or run.status != "ok":
            return None
        return run if job.optional_metrics.protocols <= {*run.protocols.values()} else None

    def find_search(self, name: str, trial_count: int) -> SearchSummary | None:
        """Return the summary of the search `name`, if it has a winner and `trial_count` trials."""
        summary = self.searches.get(name)
        is_complete = summary and summary.winner and len(summary.trials) >= trial_count
        return summary if is_complete else None
