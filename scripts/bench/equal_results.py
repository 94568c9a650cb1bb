"""Compares the bounds of the default fast training with a reference, on the same seeds."""

import contextlib
import io

from measuring import print_table

import autovae
from autovae.evaluation.intervals import Estimate

SEEDS = range(3)
# The runs are kept, so an interrupted comparison continues.
SHARED = ["dataset=mnist", "metrics=bounds", "output_dir=outputs/bench", "compile=true"]
FLOAT32, ALL_GRADIENTS = "train.precision=float32", "divergence.gradient_samples=null"
# Each design, the override that disables its optimization, and its epoch count.
CASES = [
    ("likelihood=bernoulli", FLOAT32, 100),
    ("likelihood=normal", FLOAT32, 30),
    ("likelihood=continuous_bernoulli", FLOAT32, 30),
    ("likelihood=beta", FLOAT32, 30),
    ("divergence=iwae", ALL_GRADIENTS, 20),
]


def train_seeds(score: str, *overrides: str) -> list[float]:
    with contextlib.redirect_stdout(io.StringIO()):
        return [autovae.run(*SHARED, *overrides, f"seed={seed}")[score] for seed in SEEDS]


def compare_with_reference() -> None:
    rows = []
    for design, reference_override, epochs in CASES:
        score = "vr_bound" if "iwae" in design else "elbo"
        overrides = design, f"train.epochs={epochs}"
        fast = train_seeds(score, *overrides)
        reference = train_seeds(score, *overrides, reference_override)
        paired = Estimate.from_values([a - b for a, b in zip(fast, reference, strict=True)])
        means = (f"{Estimate.from_values(values):.2f}" for values in (fast, reference))
        rows.append([f"`{design}`", f"`{reference_override}`", epochs, *means, f"{paired:+.2f}"])
    header = ["Design", "Made plain by", "Epochs", "Fast", "Plain", "Difference"]
    print_table("Test bounds over three seeds", header, rows)
