"""The three tasks that a sweep executes for its jobs, and their result."""

from abc import ABC, abstractmethod
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Literal

from pydantic import BeforeValidator

from autovae.config.design import Design
from autovae.config.section import Section
from autovae.config.settings import SelectionMetric
from autovae.runs import trial
from autovae.runs.executor import Execution
from autovae.runs.job import Job
from autovae.runs.record import Record

DIVERGENCE_MESSAGE = "The objective was not finite, or ended below its initial value."

# A message may name a path that is not UTF-8, which pydantic cannot write as JSON.
Message = Annotated[
    str, BeforeValidator(lambda text: text.encode(errors="backslashreplace").decode())
]


class JobResult(Section):
    status: Literal["ok", "diverged", "failed", "skipped"]
    design: str
    error: Message | None = None
    run_id: str | None = None
    value: float | None = None
    metric_name: str | None = None  # of `value`
    is_cached: bool = False  # an earlier command finished the job
    is_refused: bool = False  # it was skipped or failed during planning, before any work
    is_system_error: bool = False  # the launcher, disk, memory or device failed, not the design

    def __str__(self) -> str:
        outcome = f"{self.metric_name} {self.value:.6g}" if self.value is not None else self.status
        return f"{self.design} -> {outcome}{f': {self.error}' if self.error else ''}"


class Task(ABC):
    @abstractmethod
    def find_cached_result(self, job: Job) -> JobResult | None: ...

    @abstractmethod
    def execute(self, job: Job) -> Execution[JobResult]: ...

    def convert_published_scores(self, job: Job, scores: Mapping[str, float]) -> JobResult | None:
        """Return the result, if the `scores` of the job's published row determine it."""
        return None


class RunTask(Task):
    """An ordinary run, with its directory and row."""

    def find_cached_result(self, job: Job) -> JobResult | None:
        record = job.find_complete_record()
        return _convert_record(record) if record else None

    def convert_published_scores(self, job: Job, scores: Mapping[str, float]) -> JobResult:
        return JobResult(status="ok", design=str(job.settings.design), run_id=job.run_id)

    def execute(self, job: Job) -> Execution[JobResult]:
        return _convert_record((yield from job.execute()).record)


@dataclass(frozen=True)
class _MeasuringTask(Task):
    result_directory: Path
    metric: SelectionMetric

    def get_result_path(self, job: Job) -> Path:
        return self.result_directory / f"{job.run_id}.json"

    def find_cached_result(self, job: Job) -> JobResult | None:
        result = trial.read_trial_result(self.get_result_path(job))
        return self._convert_trial_result(result, job) if result else None

    def _convert_trial_result(self, result: trial.TrialResult, job: Job) -> JobResult:
        return JobResult(
            status="diverged" if result.value is None else "ok",
            design=str(job.settings.design),
            error=DIVERGENCE_MESSAGE if result.value is None else None,
            run_id=job.run_id,
            value=result.value,
            metric_name=str(self.metric),
        )


@dataclass(frozen=True)
class TrialTask(_MeasuringTask):
    """Training for a search, measured on validation data."""

    similar_run_count: int

    def execute(self, job: Job) -> Execution[JobResult]:
        result = yield from trial.train_and_validate(
            job, self.metric, self.get_result_path(job), self.similar_run_count
        )
        return self._convert_trial_result(result, job)


@dataclass(frozen=True)
class FinalTask(_MeasuringTask):
    """An ordinary run, then the selection metric on the test set."""

    winner_designs: tuple[Design, ...]  # trained even if published, because a row has no model

    def find_cached_result(self, job: Job) -> JobResult | None:
        return super().find_cached_result(job) if job.find_complete_record() else None

    def convert_published_scores(self, job: Job, scores: Mapping[str, float]) -> JobResult | None:
        design = job.settings.design
        column = trial.find_equivalent_column(self.metric, design)
        if design in self.winner_designs or not column:
            return None
        return self._convert_trial_result(trial.TrialResult(value=scores[column]), job)

    def execute(self, job: Job) -> Execution[JobResult]:
        if (record := (yield from job.execute()).record).status != "ok":
            return _convert_record(record)
        result = trial.measure_on_test_set(job, record, self.metric, self.get_result_path(job))
        return self._convert_trial_result(result, job)


def _convert_record(record: Record) -> JobResult:
    return JobResult(
        status=record.status,
        design=str(record.design),
        error=record.error,
        run_id=record.run_id,
        value=record.scores.elbo if record.scores else None,
        metric_name="ELBO",
    )
