"""The training loop of one run, driven by its caller an epoch at a time."""

import math
import time
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from pathlib import Path

import torch
from torch import Tensor

from autovae.config.settings import RunSettings
from autovae.data.examples import Examples
from autovae.data.splits import Splits
from autovae.model.vae import VAE
from autovae.runtime.compilation import is_compiler_available, use_compilation
from autovae.runtime.devices import choose_precision, retain_freed_memory
from autovae.runtime.progress import Progress
from autovae.runtime.seeding import use_seed
from autovae.training.execution import GraphedStep, Step, WorkQueue
from autovae.training.history import CurvePoint, TrainingHistory
from autovae.training.optimizer import ClippedAdam
from autovae.training.schedules import compute_learning_rate, compute_warmup_weight
from autovae.training.step import METRIC_NAMES, StepState, sum_objective, train_step

EpochCallback = Callable[[Sequence[CurvePoint]], None]

# The number of decoder outputs from which a run repays its compilation.
MIN_COMPILED_OUTPUT_COUNT = {"cpu": 2e9, "cuda": 2e11}

# A run has diverged if its objective on this many training examples ends below the initial one by
# more than 1 nat plus this fraction of it. The margin is for a first step's overshoot.
DIVERGENCE_CHECK_EXAMPLES, DIVERGENCE_MARGIN = 2000, 0.1


class Trainer:
    """Trains `model` in place, to its best weights on validation data or else its last finite ones.

    It owns the run's state, random generator, stream and CUDA graph, so trainers can interleave.
    `similar_run_count` runs share one compilation.
    """

    def __init__(
        self, model: VAE, splits: Splits, settings: RunSettings, similar_run_count: int = 1
    ) -> None:
        retain_freed_memory()
        train, device = model.design.train, model.device
        self.model, self.splits, self.settings = model, splits, settings
        self.batch_size = min(train.batch_size, len(splits.train))
        self.precision = choose_precision(train.precision, device)
        requested = settings.compile
        if requested == "auto":
            requested = _repays_compilation(model, similar_run_count * len(splits.train))
        self.is_compiled = requested and is_compiler_available(device)
        self.error: str | None = None  # why the run diverged

        model.fit_data_statistics(splits.train)
        optimizer = ClippedAdam(
            model.parameters(), train.lr, train.clip_norm, train.adam_eps or 1e-8
        )
        self.history = TrainingHistory(model, optimizer)
        self.state = StepState(
            model, optimizer, splits, self.precision, torch.ones((), device=device)
        )
        self.full_batch_step: Step = partial(train_step, self.state)
        if settings.cuda_graph and device.type == "cuda" and not splits.train.target_device:
            self.full_batch_step = GraphedStep(self.full_batch_step)
        self.queue = WorkQueue(device)

    def run(
        self, checkpoint_path: Path | None = None, epoch_callback: EpochCallback | None = None
    ) -> Iterator[None]:
        """Train to the end, yielding whenever the device is busy so that other runs can proceed."""
        history, last_save_time = self.history, time.monotonic()
        with self.queue.activate():
            initial_objective = self._measure_training_objective()
            if checkpoint_path:
                history.load_checkpoint(checkpoint_path)
        with Progress(
            "Training", self.model.design.train.epochs, "epoch", history.epoch_count
        ) as progress:
            while not history.is_complete:
                self.enqueue_steps()
                while not self.is_epoch_complete():
                    yield
                self.finish_epoch()
                if self.error:
                    break
                progress.advance(note=f"objective {history.curve[-1]['objective']:.2f}")
                if epoch_callback:
                    epoch_callback(history.curve)
                if (
                    checkpoint_path
                    and time.monotonic() - last_save_time >= self.settings.checkpoint_seconds
                ):
                    with self.queue.activate():
                        history.save_checkpoint(checkpoint_path)
                    last_save_time = time.monotonic()
        with self.queue.activate():
            self._finish_training(initial_objective)
        while not self.queue.is_idle():
            yield

    def enqueue_steps(self) -> None:
        """Enqueue the next epoch and its validation pass, without waiting for the device."""
        model, design, epoch = self.model, self.model.design, self.history.epoch_count + 1
        self.epoch_start_time, example_count = time.perf_counter(), len(self.splits.train)
        with self.queue.activate(), torch.enable_grad():
            self.state.warmup_weight.fill_(compute_warmup_weight(design.train, epoch))
            self.state.optimizer.lr.fill_(compute_learning_rate(design.train, epoch))
            model.train()
            metric_sums = torch.zeros(len(METRIC_NAMES), dtype=torch.float64, device=model.device)
            with use_seed(model.device, design.seed, "epoch", epoch):
                order = torch.randperm(example_count, device=model.device)
                for rows in model.partition_batch(example_count, self.batch_size):
                    metric_sums += self._run_step(order[rows])
            self.pending_metrics = dict(zip(METRIC_NAMES, metric_sums / example_count, strict=True))
            if examples := self.splits.validation:
                self.pending_metrics["validation"] = self._compute_mean_objective(
                    examples, "validation", self.is_compiled
                )
            self.pending_metrics["weight_sum"] = self.history.sum_weights().double()

    def is_epoch_complete(self) -> bool:
        return self.queue.is_idle()

    def finish_epoch(self) -> None:
        """Read the epoch's metrics, which is the host's only read, and record it or set `error`."""
        epoch = self.history.epoch_count + 1
        with self.queue.activate():
            values = torch.stack(list(self.pending_metrics.values())).tolist()
            if not all(map(math.isfinite, values)):
                self.error = f"The objective was not finite in epoch {epoch}."
                return
            metrics = dict(zip(self.pending_metrics, values, strict=True))
            del metrics["weight_sum"]
            seconds = time.perf_counter() - self.epoch_start_time
            self.history.append_epoch({"epoch": epoch, **metrics, "seconds": seconds})

    def _run_step(self, batch_indices: Tensor) -> Tensor:
        if len(batch_indices) != self.batch_size:  # not worth a compilation or a graph of its own
            return train_step(self.state, batch_indices)
        with use_compilation(self.is_compiled):
            return self.full_batch_step(batch_indices)

    def _finish_training(self, initial: float) -> None:
        self.history.restore_best_weights()
        objective = self._measure_training_objective()
        threshold = initial - 1 - DIVERGENCE_MARGIN * abs(initial)
        if not (self.error or objective >= threshold):
            self.error = (
                f"The objective fell from {initial:.4g} before training to {objective:.4g}."
            )
        if not self.error:
            with use_seed(self.model.device, self.model.design.seed, "residuals"):
                self.model.fit_residuals(self.splits.train)

    def _measure_training_objective(self) -> float:
        train = self.splits.train
        examples = train.get_batch(
            slice(0, None, math.ceil(len(train) / DIVERGENCE_CHECK_EXAMPLES))
        )
        return self._compute_mean_objective(examples, "divergence check", compiled=False).item()

    def _compute_mean_objective(self, examples: Examples, purpose: str, compiled: bool) -> Tensor:
        """In evaluation mode, without warm-up, and with the same noise for each `purpose`."""
        model = self.model.eval()
        self.state.warmup_weight.fill_(1)
        total = torch.zeros((), dtype=torch.float64, device=model.device)
        with use_seed(model.device, model.design.seed, purpose):
            for batch in examples.iterate_chunks(self.batch_size):
                with use_compilation(compiled and len(batch) == self.batch_size):
                    total += sum_objective(self.state, batch)
        return total / len(examples)


def _repays_compilation(model: VAE, example_count: int) -> bool:
    """Decided from the settings, not by timing, so that a run gives the same bits every time."""
    train = model.design.train
    epochs = min(train.epochs, 3 * train.patience) if train.patience else train.epochs
    output_count = math.prod(model.shape) * model.likelihood.outputs
    total = epochs * example_count * model.objective.samples * output_count
    return total >= MIN_COMPILED_OUTPUT_COUNT[model.device.type]
