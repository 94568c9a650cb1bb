"""The one executor of runs. On a GPU it interleaves them, so that they share the device."""

from collections import deque
from collections.abc import Generator, Iterable
from contextlib import ExitStack, closing
from typing import NamedTuple

import torch

from autovae.runtime.devices import is_out_of_memory, use_precision
from autovae.runtime.errors import UserError

# Work that yields whenever it waits for a device or a lock. No process-wide state may span a yield.
type Execution[Result] = Generator[None, None, Result]

MAX_ACTIVE_RUNS = {"cpu": 1, "cuda": 8}


class RunRequest[Result](NamedTuple):
    device: torch.device
    execution: Execution[Result]


def execute_runs[Result](requests: Iterable[RunRequest[Result]]) -> list[Result | Exception]:
    """Return each request's result, or the error that ended it. An error stops no other run."""
    pending = deque(enumerate(requests))
    active: deque[tuple[int, RunRequest[Result]]] = deque()
    results: dict[int, Result | Exception] = {}
    with ExitStack() as stack:  # at an interrupt, every started run releases its lock
        while pending or active:
            if pending and len(active) < MAX_ACTIVE_RUNS[pending[0][1].device.type]:
                active.appendleft(pending.popleft())
                stack.enter_context(closing(active[0][1].execution))
            index, request = active.popleft()
            try:
                with use_precision("float32", request.device):
                    next(request.execution)
                active.append((index, request))
            except StopIteration as stop:
                results[index] = stop.value
            except Exception as error:
                results[index] = error
    return [results[index] for index in range(len(results))]


def execute_run[Result](device: torch.device, execution: Execution[Result]) -> Result:
    """A list of one run, whose error is raised."""
    (result,) = execute_runs([RunRequest(device, execution)])
    if isinstance(result, Exception) and is_out_of_memory(result):
        raise UserError(
            f"The {device} ran out of memory. Lower train.batch_size, divergence.samples, "
            "model.latent, model.encoder, model.decoder or dataset.size."
        ) from result
    if isinstance(result, Exception):
        raise result
    return result
