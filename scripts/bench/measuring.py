"""Timers, data sets and table output for the benchmarks."""

import os
import platform
import re
import statistics
import time
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from functools import cache
from pathlib import Path

import torch
from tabulate import tabulate

from autovae.config.composition import compose_config, convert_run_settings
from autovae.config.design import DatasetSettings
from autovae.config.settings import RunSettings
from autovae.data.dataset import Dataset
from autovae.data.examples import Examples
from autovae.data.loading import load_dataset, resolve_data_directory
from autovae.data.schema import create_identity_schema
from autovae.data.splits import create_splits
from autovae.inference.serialization import create_model
from autovae.runtime.devices import choose_device, choose_precision, describe_device
from autovae.training.trainer import Trainer

DEVICE = choose_device("auto")
MNIST_IMAGES = 60_000
Task = Callable[[], object]


def describe_machine() -> str:
    info = Path("/proc/cpuinfo")
    match = re.search(r"model name\s*: (.*)", info.read_text()) if info.exists() else None
    return (
        f"{match[1] if match else platform.processor()}, {os.cpu_count()} cores; "
        f"{describe_device(DEVICE)}, {choose_precision('auto', DEVICE)}; torch {torch.__version__}"
    )


@cache
def load_mnist() -> Dataset:
    return load_dataset(DatasetSettings(name="mnist"), resolve_data_directory(None)).to(DEVICE)


def load_repeated_mnist(count: int) -> Dataset:
    """Return MNIST with `count` training images, repeated if necessary."""
    indices = torch.arange(count, device=DEVICE) % MNIST_IMAGES
    return replace(load_mnist(), train=load_mnist().train[indices])


def create_noise_dataset(count: int) -> Dataset:
    """Return random images of CIFAR's shape. Speed does not depend on the pixel values."""
    images = Examples(torch.randint(256, (count, 3 * 32 * 32), dtype=torch.uint8, device=DEVICE))
    return Dataset(images, images, create_identity_schema((3, 32, 32)), "noise")


def compose_settings(overrides: str) -> RunSettings:
    return convert_run_settings(compose_config(["dataset=mnist", *overrides.split()]))


def create_autovae_epoch(overrides: str, data: Dataset) -> Task:
    settings = compose_settings(f"compile={DEVICE.type == 'cpu'} {overrides}")
    model = create_model(settings.design, data.schema).to(DEVICE)
    splits = create_splits(data, settings.design.mask, 0)
    trainer = Trainer(model, splits, settings)

    def run_epoch() -> None:
        trainer.enqueue_steps()
        trainer.finish_epoch()

    return run_epoch


def measure_seconds(task: Task) -> float:
    synchronize = torch.cuda.synchronize if DEVICE.type == "cuda" else lambda: None
    synchronize()
    start_time = time.perf_counter()
    task()
    synchronize()
    return time.perf_counter() - start_time


def time_interleaved(tasks: Mapping[str, Task], rounds: int) -> dict[str, tuple[float, float]]:
    """Return each task's first and median later duration. Interleaving cancels machine drift."""
    times: dict[str, list[float]] = {name: [] for name in tasks}
    for _ in range(1 + rounds):
        for name, task in tasks.items():
            times[name].append(measure_seconds(task))
    return {name: (first, statistics.median(rest)) for name, (first, *rest) in times.items()}


def print_table(title: str, header: Sequence[str], rows: Sequence[Sequence[object]]) -> None:
    print(f"\n### {title}\n\n{tabulate(rows, header, 'github', disable_numparse=True)}", flush=True)
