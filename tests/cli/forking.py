"""Commands in processes of their own, forked from a server that has already imported torch."""

import multiprocessing
import os
import runpy
import signal
import sys
import time
from contextlib import redirect_stdout
from pathlib import Path

from autovae.cli.main import main

_CONTEXT = multiprocessing.get_context("forkserver")
_CONTEXT.set_forkserver_preload(["autovae.cli.sweeps.search", "torch._dynamo"])
TIMEOUT_SECONDS = 300


def start_command(*arguments, stdout_path=os.devnull):
    # The child runs this file by path, because an installed package may shadow `tests`.
    variables = {"COMMAND": (arguments, dict(os.environ), stdout_path)}
    process = _CONTEXT.Process(
        target=runpy.run_path, args=(__file__, variables, "__main__"), daemon=True
    )
    process.start()
    return process


def wait_for_exit_codes(processes):
    for process in processes:
        process.join(TIMEOUT_SECONDS)
    return [process.exitcode for process in processes]


def kill_when(process, condition, delay_seconds=0):
    """Kill `process` `delay_seconds` after `condition()` holds, unless it has exited."""
    while process.is_alive() and not condition():
        time.sleep(0.01)
    time.sleep(delay_seconds)
    process.kill()
    process.join()
    assert process.exitcode in (0, -signal.SIGKILL)


def _run_command(arguments, environment, stdout_path):
    os.environ.clear()  # it is the server's, from an earlier test
    os.environ.update(environment)
    sys.argv = ["autovae", *arguments]
    with Path(stdout_path).open("w") as file, redirect_stdout(file):
        main()


if __name__ == "__main__":
    _run_command(*globals()["COMMAND"])
