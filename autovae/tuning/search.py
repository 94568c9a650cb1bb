"""The stages of a search: short trials, full-length finalists, and the winner's test."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from autovae.config.composition.composer import Overrides, Request
from autovae.config.settings import StudySettings
from autovae.runs.searches import Candidate
from autovae.runtime.progress import Progress
from autovae.tuning.planning import Planner
from autovae.tuning.specification import SearchSpecification
from autovae.tuning.study import SharedStudy
from autovae.tuning.tasks import FinalTask, JobResult, Task, TrialTask

# Executes a task for each request, and returns the results in order.
type RunJobs = Callable[[Task, Sequence[Request], Progress], list[JobResult]]

TYPICAL_TRIAL_COUNT = 20


class SearchAbortedError(Exception):
    """Jobs ended with a system error. Their trials remain running, so a restart resumes them."""

    def __init__(self, results: list[JobResult]) -> None:
        self.results = results


@dataclass(frozen=True)
class Search:
    specification: SearchSpecification
    directory: Path
    planner: Planner
    run_jobs: RunJobs

    def run_trials(self, settings: StudySettings) -> list[Candidate]:
        epochs = self.specification.trial_epochs
        with Progress("Trials", settings.n_trials, "trial") as progress:
            measure_designs = partial(self._measure_designs, epochs=epochs, progress=progress)
            study = SharedStudy(self.specification, settings, self.directory)
            return study.run_trials(measure_designs, progress)

    def run_finalists(self, trials: list[Candidate]) -> list[Candidate]:
        best_designs = self.rank_designs(trials)[: self.specification.search.finalists]
        # Short trials favor designs that converge fast, so the baseline is always a finalist.
        designs = list(dict.fromkeys([*best_designs, self.specification.baseline]))
        with Progress("Finalists", len(designs), "run") as progress:
            return self._measure_designs(designs, None, progress)

    def rank_designs(self, candidates: list[Candidate]) -> list[tuple[str, ...]]:
        """Return the overrides of each distinct candidate that has a value, the best first."""
        sign = self.specification.metric.sign
        values = {c: c.value for c in candidates if c.value is not None}
        return [c.overrides for c in sorted(values, key=lambda c: -sign * values[c])]

    def plan_final_runs(self, design: Overrides) -> list[Request]:
        """Return a request for each seed of `design`, on all the training data."""
        specification = self.specification
        overrides = [*specification.fixed, *design, *specification.final_overrides]
        return self.planner.plan_jobs([[*overrides, f"seed={s}"] for s in specification.seeds])

    def run_final(self, winner: list[Request], baseline: list[Request]) -> list[JobResult]:
        """Return the test results of the winner's seeds, then those of the baseline's."""
        designs = tuple(request.settings.design for request in winner)
        task = FinalTask(self.directory.absolute() / "tested", self.specification.metric, designs)
        with Progress("Winner and baseline", len(winner) + len(baseline), "run") as progress:
            return self._run_or_abort(task, [*winner, *baseline], progress)

    def _measure_designs(
        self, designs: Sequence[Overrides], epochs: int | None, progress: Progress
    ) -> list[Candidate]:
        specification = self.specification
        schedule = [f"train.validation={specification.search.validation}"]
        schedule += [f"train.epochs={epochs}"] if epochs else []
        # Trials of one architecture share their compiled code.
        run_count = 1 if specification.search.space == "architecture" else TYPICAL_TRIAL_COUNT
        task = TrialTask(self.directory.absolute() / "validated", specification.metric, run_count)
        jobs = [[*specification.fixed, *design, *schedule] for design in designs]
        results = self._run_or_abort(task, self.planner.plan_jobs(jobs), progress)
        return [
            Candidate(overrides=tuple(design), value=result.value, error=result.error)
            for design, result in zip(designs, results, strict=True)
        ]

    def _run_or_abort(
        self, task: Task, requests: list[Request], progress: Progress
    ) -> list[JobResult]:
        results = self.run_jobs(task, requests, progress)
        if aborted_results := [result for result in results if result.is_system_error]:
            raise SearchAbortedError(aborted_results)
        return results
