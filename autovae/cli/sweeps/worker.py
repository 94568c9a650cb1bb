"""One job of a sweep, in whichever process the launcher chose for it."""

import itertools
import os
import signal
import socket
import sys
import traceback
from contextlib import suppress
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from subprocess import CalledProcessError
from types import FrameType

import torch
from filelock import FileLock, Timeout
from hydra.core.hydra_config import HydraConfig
from omegaconf import DictConfig

from autovae.config.composition import convert_run_settings
from autovae.config.settings import RunSettings
from autovae.runs.executor import execute_run
from autovae.runs.job import Job
from autovae.runs.resources import get_shared_resources
from autovae.runs.results import defer_rebuilds
from autovae.runtime.devices import is_out_of_memory
from autovae.runtime.errors import DamagedFileError, InfiniteKLError, UserError
from autovae.runtime.files import write_text
from autovae.tuning.tasks import JobResult, Task

SYSTEM_ERRORS = (OSError, DamagedFileError, torch.AcceleratorError)
# torch raises a plain RuntimeError for these.
SYSTEM_ERROR_MESSAGES = ("CUDA error", "No space left on device")


@dataclass(frozen=True)
class Coordinator:
    """The process that launches a sweep's jobs."""

    pid: int
    sweep_directory: Path


def run_task(
    task: Task, coordinator: Coordinator, result_directory: Path, config: DictConfig
) -> JobResult:
    """Execute `task` and write its result. An error becomes a result, so the sweep continues."""
    settings, job = prepare_worker(coordinator, config), None
    try:
        job = Job(settings, get_shared_resources())
        with defer_rebuilds():  # the coordinator rebuilds results.csv at the end
            result = execute_run(job.device, task.execute(job))
    except Exception as error:
        result = convert_error(error, settings)
        if job is None:  # the coordinator constructed the same job, so the design is not the cause
            result = result.model_copy(update={"is_system_error": True})
        if not (result.is_system_error or isinstance(error, UserError)):
            traceback.print_exc()
    with suppress(OSError):  # the launcher also returns the result, only later
        path = result_directory / f"{HydraConfig.get().job.num}.json"
        write_text(path, result.model_dump_json())
    return result


def convert_error(error: Exception, settings: RunSettings) -> JobResult:
    return JobResult(
        status="skipped" if isinstance(error, InfiniteKLError) else "failed",
        design=str(settings.design),
        error=str(error) if isinstance(error, UserError) else f"{type(error).__name__}: {error}",
        is_system_error=is_system_error(error),
    )


def prepare_worker(coordinator: Coordinator, config: DictConfig) -> RunSettings:
    """Return the job's settings, with the GPU that this worker is to use."""
    settings = convert_run_settings(config)
    if os.getpid() != coordinator.pid:
        if "SLURM_JOB_ID" in os.environ:
            install_requeue_handler()
        if settings.device == "auto" and torch.cuda.device_count() > 1:
            index, _ = claim_worker_index(coordinator.sweep_directory)
            device = f"cuda:{index % torch.cuda.device_count()}"
            return settings.model_copy(update={"device": device})
    return settings


def is_system_error(error: BaseException | None) -> bool:
    """Whether `error` or one of its causes is about the disk, the memory or the device."""
    if error is None:
        return False
    has_message = any(message in str(error) for message in SYSTEM_ERROR_MESSAGES)
    return (
        isinstance(error, SYSTEM_ERRORS)
        or is_out_of_memory(error)
        or has_message
        or is_system_error(error.__cause__)
    )


def install_requeue_handler() -> None:
    """Exit if submitit's requeue on preemption fails, as it does if Slurm already requeued.

    The error would otherwise be raised inside training, and recorded as the run's failure.
    """
    if callable(requeue := signal.getsignal(signal.SIGUSR2)):

        def handle_signal(number: int, frame: FrameType | None) -> None:
            try:
                requeue(number, frame)
            except CalledProcessError:
                sys.exit("Preempted. The job will continue from its checkpoint.")

        signal.signal(signal.SIGUSR2, handle_signal)


@cache
def claim_worker_index(lock_directory: Path) -> tuple[int, FileLock]:
    """Return the lowest index that no other worker on this host holds, and its lock."""
    for index in itertools.count():
        lock = FileLock(lock_directory / f"{socket.gethostname()}-{index}.lock")
        with suppress(Timeout):
            lock.acquire(blocking=False)
            return index, lock
    raise AssertionError
