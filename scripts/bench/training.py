"""Benchmarks of the duration of one epoch."""

import torch
from measuring import (
    DEVICE,
    MNIST_IMAGES,
    compose_settings,
    create_autovae_epoch,
    create_noise_dataset,
    load_repeated_mnist,
    print_table,
    time_interleaved,
)
from peers import create_matmul_epoch, create_plain_epoch, create_pythae_epoch

from autovae.model.components import create_objective
from autovae.runtime.devices import choose_precision

TABLE_III = {
    "normal": ["normal", "laplace", "logistic", "uniform", "gumbel", "exponential"],
    "laplace": ["normal", "laplace", "logistic", "exponential"],
    "cauchy": ["cauchy", "uniform"],
    "gumbel": ["normal", "uniform", "gumbel", "exponential"],
}
PAIRS = [f"{q}/{p}" for p, posteriors in TABLE_III.items() for q in posteriors]


def time_peers() -> None:
    iwae, float32 = "divergence=iwae divergence.samples", "train.precision=float32"
    # What is timed, on how many images, and how many images the reported epoch has.
    cases = [
        ("K = 1", "", load_repeated_mnist(MNIST_IMAGES), MNIST_IMAGES, 7),
        ("K = 1, float32 only", float32, load_repeated_mnist(20_000), MNIST_IMAGES, 5),
        ("K = 5", f"{iwae}=5", load_repeated_mnist(6000), MNIST_IMAGES, 5),
        ("K = 50", f"{iwae}=50", load_repeated_mnist(2000), MNIST_IMAGES, 3),
        ("K = 1, 6,000 images", "", load_repeated_mnist(6000), 6000, 5),
        ("K = 1, 600,000 images", "", load_repeated_mnist(600_000), 600_000, 1),
        ("K = 1, 32 x 32 colour", "", create_noise_dataset(5000), 50_000, 3),
    ]
    rows = []
    for title, overrides, data, images, rounds in cases:
        design = compose_settings(overrides).design
        samples = design.divergence.samples
        gradient_samples = create_objective(design.divergence).differentiated_samples
        dtype = getattr(torch, choose_precision(design.train.precision, DEVICE))
        tasks = {
            "autovae": create_autovae_epoch(overrides, data),
            "pythae": create_pythae_epoch(data, samples),
            "plain": create_plain_epoch(data, samples),
            "limit": create_matmul_epoch(data, samples, gradient_samples, dtype),
        }
        scale = images / len(data.train)
        actual, pythae, plain, limit = (
            scale * t for _, t in time_interleaved(tasks, rounds).values()
        )
        times = (f"{value:.3g}" for value in (actual, pythae, plain))
        rows.append([title, *times, f"{pythae / actual:.1f}x", f"{limit / actual:.0%}"])
    header = ["Epoch, seconds", "autovae", "Pythae", "plain loop", "vs Pythae", "of the limit"]
    print_table("Training beside the peers", header, rows)


def time_designs() -> None:
    mixes = {
        "the paper's mix of 3": "logistic/normal:10+laplace/normal:6+laplace/laplace:4",
        "all 16 mixed": "+".join(f"{pair}:{1 + (i < 4)}" for i, pair in enumerate(PAIRS)),
    }
    other_pairs = ["multivariate_t/multivariate_t", "student_t/student_t", "normal/logistic"]
    likelihoods = ["continuous_bernoulli", "mse", "mae", "normal", "laplace", "beta"]
    designs = {
        **{pair: f"pairs={pair}:20" for pair in [*PAIRS, *other_pairs]},
        **{title: f"pairs={pairs}" for title, pairs in mixes.items()},
        **{f"likelihood={name}": f"likelihood={name}" for name in likelihoods},
        "mask=ising mask.extra_rate=0.1": "mask=ising mask.extra_rate=0.1",
    }
    _time_epochs(designs, 10_000)


def time_methods() -> None:
    methods = [
        *("prior=mixture", "posterior=iaf", "divergence.dreg=true", "dataset.binarise=true"),
        *("divergence=gvi", "divergence=gvi posterior=logistic", "preset=sparse_vae"),
        "model=conv compile=false",
    ]
    _time_epochs({"normal/normal": "", **{text: text for text in methods}}, 3000)


def _time_epochs(designs: dict[str, str], images: int) -> None:
    data = load_repeated_mnist(images)
    tasks = {title: create_autovae_epoch(overrides, data) for title, overrides in designs.items()}
    times = time_interleaved(tasks, 9)
    scale, standard = MNIST_IMAGES / len(data.train), times["normal/normal"][1]
    rows = []
    for title, (first, median) in times.items():
        compiling = f"{max(0, first - median):.1f}"
        rows.append([title, f"{scale * median:.2f}", f"{median / standard:.2f}x", compiling])
    header = ["Design", "Epoch, seconds", "vs normal/normal", "Compiling, seconds"]
    print_table("Designs", header, rows)
