"""Benchmarks of training and of each subcommand on custom data."""

import io
import sys
import tempfile
import time
import warnings
from contextlib import chdir, redirect_stderr, redirect_stdout
from pathlib import Path

import numpy as np
import pandas as pd
from commands import AUTOVAE, measure_process
from measuring import load_repeated_mnist, print_table
from PIL import Image
from sklearn import datasets
from sklearn.impute import IterativeImputer, KNNImputer, SimpleImputer

import autovae

MISSING_RATE = 0.3
CUSTOM = ["dataset=custom", "metrics=bounds"]


def mask_values(values: np.ndarray, seed: int = 0) -> np.ndarray:
    return np.where(np.random.default_rng(seed).random(values.shape) < MISSING_RATE, np.nan, values)


def impute_with_autovae(incomplete: np.ndarray) -> np.ndarray:
    with tempfile.TemporaryDirectory() as directory, chdir(directory):
        np.save("gaps.npy", incomplete)
        with redirect_stdout(io.StringIO()), redirect_stderr(io.StringIO()):
            row = autovae.run(*CUSTOM, "dataset.path=gaps.npy")
        return autovae.load(f"outputs/runs/{row['run_id']}").impute(incomplete).images.numpy()


def wrap_imputer(imputer: type):
    """Wrap `imputer` so that it receives columns of unit variance, as autovae's model does."""

    def impute(incomplete: np.ndarray) -> np.ndarray:
        std = np.nanstd(incomplete, 0)
        with warnings.catch_warnings(action="ignore"):
            return imputer().fit_transform(incomplete / std) * std

    return impute


def compare_imputers() -> None:
    truth = datasets.load_breast_cancer().data
    imputers = {
        "Mean fill": wrap_imputer(SimpleImputer),
        "`KNNImputer`": wrap_imputer(KNNImputer),
        "`IterativeImputer`": wrap_imputer(IterativeImputer),
        "autovae": impute_with_autovae,
    }
    rows = []
    for name, impute in imputers.items():
        errors, start_time = [], time.perf_counter()
        for incomplete in (mask_values(truth, seed) for seed in range(3)):
            residuals = ((impute(incomplete) - truth) / truth.std(0))[np.isnan(incomplete)]
            errors.append(np.sqrt((residuals**2).mean()))
        seconds = (time.perf_counter() - start_time) / len(errors)
        rows.append([name, *(f"{error:.3f}" for error in errors), f"{seconds:.2f}"])
    print_table("Breast cancer", ["RMSE", "Mask 1", "Mask 2", "Mask 3", "Seconds"], rows)


def write_inputs(directory: Path) -> None:
    generator = np.random.default_rng(0)
    mixing = generator.normal(size=(5, 30))
    for count in (200, 10_000, 100_000, 1_000_000):
        table = np.tanh(generator.normal(size=(count, 5))) @ mixing
        table += 0.2 * generator.normal(size=table.shape)
        np.save(directory / f"table{count}.npy", mask_values(table).astype(np.float32))
    digits = load_repeated_mnist(60_000).train.values.view(-1, 28, 28).cpu().numpy()
    for count in (2000, 20_000):
        (directory / f"files{count}").mkdir()
        for index, digit in enumerate(digits[:count]):
            Image.fromarray(digit).save(directory / f"files{count}" / f"{index}.png")


def time_subcommands() -> None:
    with tempfile.TemporaryDirectory() as directory:
        write_inputs(Path(directory))

        def measure(*arguments: str, command: list[str] = AUTOVAE) -> str:
            return "{:.1f} s, {:.2f} GB".format(*measure_process([*command, *arguments], directory))

        rows, runs = [], {}
        for name in ("table200.npy", "table1000000.npy", "files2000"):
            measurement = measure(*CUSTOM, f"dataset.path={name}", f"output_dir=of_{name}")
            (row,) = pd.read_csv(Path(directory, f"of_{name}", "results.csv")).to_dict("records")
            runs[name] = f"of_{name}/runs/{row['run_id']}"
            rows.append([name, row["train.batch_size"], row["epochs_trained"], measurement])
        header = ["Data", "Batch", "Epochs", "Whole command"]
        print_table("Training with the defaults", header, rows)

        table, files = runs["table1000000.npy"], runs["files2000"]
        cases = [(table, "table{}.npy", count, ".npy") for count in (10_000, 100_000)]
        cases += [(files, "files{}", count, "") for count in (2000, 20_000)]
        rows = []
        for subcommand in ("sample", "encode", "reconstruct", "score", "impute"):
            rows.append([f"`{subcommand}`"])
            for run, name, count, data_suffix in cases:
                source = f"n={count}" if subcommand == "sample" else f"input={name.format(count)}"
                suffix = ".csv" if subcommand in ("encode", "score") else data_suffix
                output = f"output={subcommand}{count}{suffix}"
                rows[-1].append(measure(subcommand, f"run={run}", source, output))
        header = ["Subcommand", "10,000 rows", "100,000 rows", "2,000 files", "20,000 files"]
        print_table("Subcommands", header, rows)

        call = f"autovae.load({table!r}).score(numpy.load('table10000.npy'))"
        script = f"import autovae, numpy; {call}"
        sampling = "sample", f"run={table}", "n=10000000", "output=m.npy"
        scoring = "score", f"run={table}", "input=table200.npy", "output=s.csv"
        rows = [
            ["`model.score` of 10,000 rows", measure(command=[sys.executable, "-c", script])],
            ["`score` of 200 rows, `samples=1000`", measure(*scoring, "samples=1000")],
            ["The same, `samples=10000`", measure(*scoring, "samples=10000")],
            ["`sample n=10000000`", measure(*sampling)],
        ]
        print_table("Further", ["Call", "Whole command"], rows)
