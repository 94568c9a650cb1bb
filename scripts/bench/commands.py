"""Benchmarks of complete commands, including start-up and compilation."""

import os
import struct
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from measuring import load_repeated_mnist, print_table

from autovae.data.loading import resolve_data_directory

EPOCHS = 50
AUTOVAE = [sys.executable, "-m", "autovae"]


def measure_process(command: list[str], directory: str, **environment: str) -> tuple[float, float]:
    """Run `command` in `directory`, and return its duration in seconds and peak memory in GB."""
    # Through a small launcher: a child forked from this process would inherit its peak.
    launcher = (
        "import resource, subprocess, sys;"
        "subprocess.run(sys.argv[1:], check=True, stdout=subprocess.DEVNULL);"
        "print(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)"
    )
    start_time = time.perf_counter()
    result = subprocess.run(
        [sys.executable, "-c", launcher, *command],
        cwd=directory,
        env=os.environ | environment,
        capture_output=True,
        text=True,
    )
    if result.returncode:
        raise SystemExit(result.stderr)
    unit = 1 if sys.platform == "darwin" else 1024
    return time.perf_counter() - start_time, int(result.stdout) * unit / 1e9


def write_large_mnist(root: Path) -> None:
    (directory := root / "MNIST" / "raw").mkdir(parents=True)
    data = load_repeated_mnist(600_000)
    for name, split in (("train", data.train), ("t10k", data.test)):
        header = struct.pack(">4I", 2051, len(split), 28, 28)
        pixels = split.values.cpu().numpy().tobytes()
        (directory / f"{name}-images-idx3-ubyte").write_bytes(header + pixels)


def time_commands() -> None:
    base = ["dataset=mnist", "metrics=bounds", "force=true"]
    long_run = [*base, f"train.epochs={EPOCHS}"]
    python = [sys.executable, "-c", "import autovae, sys; autovae.run(*sys.argv[1:])"]
    sweep = [*AUTOVAE, "-m", "metrics=bounds", "train.epochs=1", "seed=range(20)"]
    pythae = [sys.executable, str(Path(__file__).with_name("peers.py").resolve()), str(EPOCHS)]
    commands = {
        f"Pythae, {EPOCHS} epochs of MNIST, no scores": pythae,
        "`autovae`, the same with its scores, nothing compiled yet": [*AUTOVAE, *long_run],
        "The same again": [*AUTOVAE, *long_run],
        "The same through `autovae.run`": [*python, *long_run],
        "The same, found finished": [*AUTOVAE, *long_run, "force=false"],
        "K = 50, 1 epoch": [*AUTOVAE, *base, "divergence=iwae", "train.epochs=1"],
        "600,000 images, 5 epochs": [*AUTOVAE, *base, "data_dir=large", "train.epochs=5"],
        "The default job, with FID and KID": AUTOVAE,
        "A sweep of 20 one-epoch runs on `sample`": sweep,
        "The same sweep, found finished": sweep,
        "`--help`": [*AUTOVAE, "--help"],
    }
    with tempfile.TemporaryDirectory() as directory:
        write_large_mnist(Path(directory, "large"))
        environment = {
            "TORCHINDUCTOR_CACHE_DIR": f"{directory}/compiled",
            "AUTOVAE_CACHE": f"{directory}/cache",
            "AUTOVAE_DATA": str(resolve_data_directory(None)),
        }
        rows = []
        for title, command in commands.items():
            seconds, memory = measure_process(command, directory, **environment)
            rows.append([title, f"{seconds:.1f}", f"{memory:.1f}"])
    print_table("Whole commands", ["Command", "Seconds", "Peak GB"], rows)
