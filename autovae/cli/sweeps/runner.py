"""Running a list of jobs on Hydra's launcher: each once, and none that is finished."""

import os
import shutil
import threading
import uuid
from collections.abc import Sequence
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import get_args

from hydra.core.plugins import Plugins
from hydra.types import HydraContext
from omegaconf import DictConfig

from autovae.cli.command import Command
from autovae.cli.sweeps.processes import WorkerTask, stop_workers_with_parent
from autovae.cli.sweeps.published import PublishedResults
from autovae.cli.sweeps.worker import Coordinator, convert_error, run_task
from autovae.config.composition.composer import Request
from autovae.config.settings import RunSettings
from autovae.evaluation.inception_weights import WeightsUnavailableError
from autovae.inference.serialization import create_model
from autovae.runs.job import Job
from autovae.runs.resources import get_shared_resources
from autovae.runs.results import validate_results_file
from autovae.runtime.devices import Precision, choose_device
from autovae.runtime.errors import UserError
from autovae.runtime.progress import Progress, log_message
from autovae.tuning.planning import BAR_DELAY_SECONDS, Planner
from autovae.tuning.tasks import JobResult, Task

POLL_SECONDS = 0.25


class Runner:
    def __init__(self, command: Command, context: HydraContext, config: DictConfig) -> None:
        self.command, self.context, self.config = command, context, config
        self.coordinator = Coordinator(os.getpid(), Path(config.hydra.sweep.dir))
        self.planner = Planner(command.composer, "submitit" in config.hydra.launcher._target_)
        self._valid_models: set[str] = set()

    def run_jobs(
        self,
        task: Task,
        requests: Sequence[Request],
        progress: Progress,
        published: PublishedResults | None = None,
    ) -> list[JobResult]:
        """Return a result for each request, in order."""
        by_settings = {request.settings: request for request in requests}
        results: dict[RunSettings, JobResult] = {}
        pending = []
        with Progress(
            "Finding finished runs", len(by_settings), "job", delay_seconds=BAR_DELAY_SECONDS
        ) as lookup_progress:
            # Sorted by data set, so that each is loaded once.
            for settings in sorted(by_settings, key=lambda s: repr((s.data_dir, s.design.dataset))):
                if result := self._find_result(task, settings, published):
                    results[settings] = result
                else:
                    pending.append(settings)
                lookup_progress.advance()
        progress.skip(len(requests) - len(pending))
        if pending:
            launched = self._launch_jobs(task, [by_settings[key] for key in pending], progress)
            results |= dict(zip(pending, launched, strict=True))
        return [results[request.settings] for request in requests]

    def _find_result(
        self, task: Task, settings: RunSettings, published: PublishedResults | None
    ) -> JobResult | None:
        """Return the result of a job that is finished, or that cannot start."""
        choose_device(settings.device)
        validate_results_file(settings.output_dir)
        try:
            for variant in self._list_precision_variants(settings):
                result = task.find_cached_result(job := Job(variant, get_shared_resources()))
                if not result and published and (run := published.find_run(job)):
                    result = task.convert_published_scores(job, run.scores)
                if result:
                    return result.model_copy(update={"is_cached": True})
            self.validate_model(job)
        except WeightsUnavailableError:
            raise
        except UserError as error:  # such as an infinite KL, or one data set that is unavailable
            return convert_error(error, settings).model_copy(update={"is_refused": True})
        return None

    def validate_model(self, job: Job) -> None:
        """Raise `UserError` if the prior or the objective is undefined for the job's posterior."""
        design = job.settings.design
        key = design.model_dump_json(exclude={"seed", "train", "model"})
        if key in self._valid_models:
            return
        try:
            create_model(design, job.data.schema)
        except UserError:
            raise
        except Exception:  # such as a defect in a plugin, which the job reports with its traceback
            return
        self._valid_models.add(key)

    def _list_precision_variants(self, settings: RunSettings) -> list[RunSettings]:
        """Return the settings that the job may have had on the node that ran it."""
        metrics = settings.metrics
        uses_precision = metrics.network or metrics.likelihood_samples
        if not (self.planner.is_remote and uses_precision and metrics.precision == "auto"):
            return [settings]
        variants = (metrics.model_copy(update={"precision": p}) for p in get_args(Precision))
        return [settings.model_copy(update={"metrics": variant}) for variant in variants]

    def _launch_jobs(
        self, task: Task, requests: Sequence[Request], progress: Progress
    ) -> list[JobResult]:
        """Jobs also write results to files, because a launcher returns only after the last job."""
        result_directory = self.coordinator.sweep_directory / uuid.uuid4().hex
        task_function = WorkerTask(partial(run_task, task, self.coordinator, result_directory))
        launcher = Plugins.instance().instantiate_launcher(self.context, task_function, self.config)
        stop_workers_with_parent(launcher)
        jobs = [request.overrides for request in requests]
        written: dict[int, JobResult] = {}
        stop_event, cause = threading.Event(), "The job returned no result."

        def collect_results() -> None:
            for path in sorted(result_directory.glob("[0-9]*.json")):
                if int(path.stem) not in written:
                    result = JobResult.model_validate_json(path.read_bytes())
                    written[int(path.stem)] = result
                    log_message(f"[{progress.done + 1}/{progress.total}] {result}")
                    progress.advance()
                path.unlink()  # so that the cost of a poll stays constant

        def poll_results() -> None:
            while not stop_event.wait(POLL_SECONDS):
                collect_results()

        (poll_thread := threading.Thread(target=poll_results, daemon=True)).start()
        try:
            return_values = dict(enumerate(job.return_value for job in launcher.launch(jobs, 0)))
        except Exception as error:  # such as a worker that the out-of-memory killer ended
            return_values, cause = {}, f"The launcher stopped: {type(error).__name__}: {error}"
        finally:
            stop_event.set()
            poll_thread.join()
        collect_results()
        shutil.rmtree(result_directory, ignore_errors=True)
        with suppress(OSError):  # it is not empty if the launcher keeps logs there
            result_directory.parent.rmdir()
        results = written | return_values
        failure = partial(JobResult, status="failed", error=cause, is_system_error=True)
        return [
            results.get(index) or failure(design=str(request.settings.design))
            for index, request in enumerate(requests)
        ]
