"""Giving a launcher's worker processes the plugins and the lifetime of their parent."""

import os
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, field

import psutil
from omegaconf import DictConfig

from autovae.runtime.plugins.sources import Snapshot, freeze_sources, get_snapshot
from autovae.runtime.progress import disable_progress_bars, ignore_closed_output

PARENT_POLL_SECONDS = 0.5


@dataclass(frozen=True)
class WorkerTask[Outcome]:
    """A task function that runs in a worker as it would in the process that created it."""

    function: Callable[[DictConfig], Outcome]
    coordinator_pid: int = field(default_factory=os.getpid)
    plugin_sources: Snapshot = field(default_factory=get_snapshot)

    def __call__(self, config: DictConfig) -> Outcome:
        if os.getpid() != self.coordinator_pid:
            disable_progress_bars()
        with ignore_closed_output(), freeze_sources(self.plugin_sources):
            return self.function(config)


def stop_workers_with_parent(launcher: object) -> None:
    """Make joblib's workers, idle ones included, exit when this process ends.

    Other launchers are unchanged: a Slurm job must outlive the command that submitted it.
    """
    if (parallel_arguments := getattr(launcher, "joblib", None)) is not None:
        parallel_arguments |= {"initializer": _start_parent_monitor, "initargs": (os.getpid(),)}


def _start_parent_monitor(parent_pid: int) -> None:
    def exit_after_parent() -> None:
        with suppress(psutil.NoSuchProcess):
            parent = psutil.Process(parent_pid)
            while parent.is_running() and parent.status() != psutil.STATUS_ZOMBIE:
                time.sleep(PARENT_POLL_SECONDS)
        os._exit(1)  # the run continues from its checkpoint, as after any kill

    threading.Thread(target=exit_after_parent, daemon=True).start()
