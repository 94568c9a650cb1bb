"""Where a trainer's work runs: at once on a CPU, or on a stream of its own on a GPU."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager

import torch
from torch import Tensor

from autovae.runtime.devices import use_precision

Step = Callable[[Tensor], Tensor]

EAGER_STEPS_BEFORE_CAPTURE = 3  # libraries allocate their workspaces during these


class WorkQueue:
    """On a GPU, a stream and a random generator, so that runs can overlap without interfering."""

    def __init__(self, device: torch.device) -> None:
        self.device, self.stream = device, None
        if device.type == "cuda":
            self.stream, self.generator = torch.cuda.Stream(device), torch.Generator(device)
            self.stream.wait_stream(torch.cuda.current_stream(device))

    @contextmanager
    def activate(self) -> Iterator[None]:
        """Send the block's work to this queue. Process-wide state is restored at its end."""
        with use_precision("float32", self.device):
            if self.stream is None:
                yield
                return
            default_generator = torch.cuda.default_generators[self.stream.device.index]
            previous_state = default_generator.graphsafe_get_state()
            default_generator.graphsafe_set_state(self.generator)
            try:
                with torch.cuda.device(self.stream.device), torch.cuda.stream(self.stream):
                    yield
            finally:
                default_generator.graphsafe_set_state(previous_state)

    def is_idle(self) -> bool:
        return self.stream is None or self.stream.query()


class GraphedStep:
    """Replays `step` as a CUDA graph, as launching its kernels takes longer than running them.

    The returned tensor is overwritten by the next call.
    """

    def __init__(self, step: Step) -> None:
        self.step, self.call_count, self.graph = step, 0, torch.cuda.CUDAGraph()

    def __call__(self, batch_indices: Tensor) -> Tensor:
        self.call_count += 1
        if self.call_count <= EAGER_STEPS_BEFORE_CAPTURE:
            return self.step(batch_indices)
        if self.call_count == EAGER_STEPS_BEFORE_CAPTURE + 1:
            self.batch_indices = batch_indices.clone()
            # Captured on the stream that replays it, as cuBLAS has a workspace for each stream.
            with torch.cuda.graph(self.graph, stream=torch.cuda.current_stream()):
                self.metric_sums = self.step(self.batch_indices)
        self.batch_indices.copy_(batch_indices)
        self.graph.replay()
        return self.metric_sums
