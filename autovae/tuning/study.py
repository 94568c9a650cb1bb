"""Running an Optuna study to a total number of trials, with any number of workers."""

import sqlite3
import time
import uuid
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from functools import partial
from pathlib import Path

import optuna
from filelock import FileLock, Timeout
from optuna.exceptions import StorageInternalError
from optuna.trial import FrozenTrial, Trial, TrialState
from sqlalchemy.exc import SQLAlchemyError

from autovae.config.settings import StudySettings
from autovae.runs.searches import Candidate
from autovae.runtime.errors import UserError
from autovae.runtime.progress import Progress
from autovae.tuning.axes import suggest_override
from autovae.tuning.specification import SearchSpecification

# Trains each design, given as overrides, and measures it on validation data.
type MeasureDesigns = Callable[[Sequence[Sequence[str]]], Sequence[Candidate]]

POLL_SECONDS = 1
# A study in format 1 may record a system error as a failed trial.
STORED_SYSTEM_ERRORS = ("OSError", "PermissionError", "MemoryError", "OutOfMemoryError")


class SharedStudy:
    """One worker's connection to a study. Concurrent workers must share `directory`."""

    def __init__(
        self, specification: SearchSpecification, settings: StudySettings, directory: Path
    ) -> None:
        self.specification, self.settings, self.directory = specification, settings, directory
        self.worker_id = uuid.uuid4().hex
        optuna.logging.set_verbosity(optuna.logging.ERROR)
        directory.mkdir(parents=True, exist_ok=True)
        # Held from counting the trials until the new ones are stored, so the total is exact.
        self.proposal_lock = FileLock(directory / ".proposing.lock")
        with self.proposal_lock, self._translate_storage_errors("open"):
            self.storage, self.study = self._open_study()
        # Optuna needs the choices in the order and spelling of the study's first command.
        self.axes: list[str] = self.study.user_attrs["axes"]

    def run_trials(self, measure_designs: MeasureDesigns, progress: Progress) -> list[Candidate]:
        """Run trials until the study has `n_trials`, all finished, and return them in order."""
        with self._get_worker_lock(self.worker_id), self._translate_storage_errors("continue"):
            while True:
                with self.proposal_lock:
                    trials = [t for t in self.study.get_trials(False) if t.state.name != "WAITING"]
                    running = [trial for trial in trials if trial.state == TrialState.RUNNING]
                    progress.skip(len(trials) - len(running) - progress.done)
                    batch = self._claim_orphans(running) or self._ask_trials(len(trials))
                if batch:
                    candidates = measure_designs([trial.user_attrs["overrides"] for trial in batch])
                    self._tell_results(batch, candidates)
                elif running:
                    time.sleep(POLL_SECONDS)
                else:
                    return [_read_candidate(trial, measure_designs) for trial in trials]

    def _open_study(self) -> tuple[optuna.storages.BaseStorage, optuna.Study]:
        specification, url, name = self.specification, self.settings.storage, self.directory.name
        # The path is not put in a URL, which cannot hold a name that is not UTF-8.
        connect = partial(sqlite3.connect, self.directory / "study.db", check_same_thread=False)
        try:
            storage = optuna.storages.RDBStorage(
                url or "sqlite:///study.db", {} if url else {"creator": connect}
            )
            study = optuna.create_study(
                storage=storage,
                study_name=name,
                direction="maximize" if specification.metric.sign > 0 else "minimize",
                load_if_exists=True,
            )
        except ImportError as error:
            raise UserError("This storage needs a driver: pip install '.[postgres]'.") from error
        fingerprints = specification.fingerprints
        if study.user_attrs.get("question", fingerprints[0]) not in fingerprints:
            raise UserError(
                f"The study {name} was started with other settings or data, so its trials are not "
                "comparable with these. Change or remove hydra.sweeper.study_name."
            )
        study.set_user_attr("question", fingerprints[0])
        study.set_user_attr("axes", study.user_attrs.get("axes", specification.axes))
        return storage, study

    @contextmanager
    def _translate_storage_errors(self, action: str) -> Iterator[None]:
        try:
            yield
        except (SQLAlchemyError, StorageInternalError) as error:
            default_path = self.directory / "study.db"
            location = "hydra.sweeper.storage" if self.settings.storage else default_path
            cause = error.__cause__ if isinstance(error, StorageInternalError) else error
            reason = str(getattr(cause, "orig", error)).splitlines()[0]
            raise UserError(f"Cannot {action} the study in {location}: {reason}") from error

    def _ask_trials(self, trial_count: int) -> list[Trial]:
        """Return the next batch of a study that has `trial_count` trials. It may be empty."""
        self._seed_sampler(trial_count)
        batch_size = min(self.settings.n_jobs, self.settings.n_trials - trial_count)
        batch = [self.study.ask() for _ in range(batch_size)]
        for trial in batch:
            self._suggest_design(trial)
        return batch

    def _claim_orphans(self, running: list[FrozenTrial]) -> list[Trial]:
        """Return a batch of the trials of terminated workers. They resume from checkpoints."""
        study_id, batch = self.storage.get_study_id_from_name(self.study.study_name), []
        for orphan in list(filter(self._is_orphan, running))[: self.settings.n_jobs]:
            self._seed_sampler(orphan.number)
            trial_id = self.storage.get_trial_id_from_study_id_trial_number(study_id, orphan.number)
            batch.append(trial := Trial(self.study, trial_id))
            self._suggest_design(trial)  # a parameter that is already stored keeps its value
        return batch

    def _seed_sampler(self, trial_number: int) -> None:
        """The seed depends on `trial_number`, so a restart proposes what one process would."""
        seed = (self.specification.base.design.seed * 1_000_003 + trial_number) % 2**32
        self.study.sampler = self.specification.space.create_sampler(seed)

    def _suggest_design(self, trial: Trial) -> None:
        axis_overrides = [suggest_override(trial, axis) for axis in self.axes]
        space_overrides = self.specification.space.suggest_overrides(trial)
        trial.set_user_attr("worker", self.worker_id)
        trial.set_user_attr("overrides", [*space_overrides, *axis_overrides])

    def _tell_results(self, batch: list[Trial], candidates: Sequence[Candidate]) -> None:
        for trial, candidate in zip(batch, candidates, strict=True):
            if candidate.error:
                trial.set_user_attr("error", candidate.error)
            state = TrialState.FAIL if candidate.value is None else TrialState.COMPLETE
            self.study.tell(trial, candidate.value, state)

    def _get_worker_lock(self, worker_id: str) -> FileLock:
        """Return the lock that a worker holds while it runs. The system releases it at a kill."""
        return FileLock(self.directory / "workers" / f"{worker_id}.lock")

    def _is_orphan(self, trial: FrozenTrial) -> bool:
        lock = self._get_worker_lock(trial.user_attrs.get("worker", "unassigned"))
        with suppress(Timeout), lock.acquire(blocking=False):
            return True
        return False


def _read_candidate(trial: FrozenTrial, measure_designs: MeasureDesigns) -> Candidate:
    overrides, error = trial.user_attrs.get("overrides", ()), trial.user_attrs.get("error")
    if error and error.startswith(STORED_SYSTEM_ERRORS):
        # Optuna cannot reopen a trial, but the new value is cached in the search's directory.
        return measure_designs([overrides])[0]
    return Candidate(overrides=overrides, value=trial.value, error=error)
