"""The papers' figures that show runs. Each function returns None if its runs are missing."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from numpy.typing import NDArray
from PIL import Image

from autovae.evaluation.score_types import GRID_ROW_COUNT
from autovae.papers.matching import (
    AUTO,
    Experiment,
    compose_settings,
    find_experiments,
    get_single_pair,
)
from autovae.papers.tables import (
    MODEL_NAMES,
    STUDENT_T_TABLES,
    abbreviate_pair,
    find_student_t_experiments,
    find_table6_experiments,
    read_printed_table6,
)
from autovae.report.compare import SSIM, VR_BOUND
from autovae.report.rows import Run
from autovae.report.table import Score

ImageArray = NDArray[np.uint8]


def find_order_experiments(runs: Sequence[Run]) -> list[Experiment]:
    """Return the experiments with one row for each Rényi bound, keyed by its name and order."""
    selected = [run for run in runs if run.settings.get("divergence") in ("renyi", "iwae")]
    orders = {(run.settings["divergence"], run.settings["alpha"]) for run in selected}
    paper = compose_settings("dataset=mnist", "divergence=renyi")
    rows = {(name, alpha): paper | {"divergence": name, "alpha": alpha} for name, alpha in orders}
    return find_experiments(selected, rows, ("divergence", "alpha", "likelihood", "mask"))


def plot_bound_by_order(runs: Sequence[Run]) -> Figure | None:
    """AutoVAE's Fig. 5."""
    experiment = find_order_experiments(runs)[-1]
    orders = sorted({(r.settings["divergence"], r.settings["alpha"]) for r in experiment.runs})
    figure = _create_figure("The bound against its order", experiment, (7, 4.4))
    axes = figure.add_subplot(xlabel="α", ylabel="VR bound on the test set, nats")
    # Table VI's row (g) adds its 13 pairs at α = 0; they appear only where α was varied.
    varied = {
        get_single_pair(run) or run.settings["pairs"]
        for run in experiment.runs
        if run.settings["divergence"] == "renyi" and not run.search_trials
    }
    for pair in [*sorted(varied), AUTO]:
        cells = [(a, VR_BOUND.summarize(experiment.select_cell((n, a), pair))) for n, a in orders]
        estimates = {float(a): cell.estimate for a, cell in cells if isinstance(cell, Score)}
        if alphas := sorted(estimates):
            means = [estimates[alpha].mean for alpha in alphas]
            errors = [estimates[alpha].margin or 0 for alpha in alphas]
            marker = "*" if pair == AUTO else "o"
            axes.errorbar(alphas, means, errors, marker=marker, ms=7, capsize=3, label=pair)
    if not axes.has_data():
        return None
    axes.legend(fontsize="small")
    axes.grid(alpha=0.3)
    return figure


def plot_samples(runs: Sequence[Run]) -> Figure | None:
    """AutoVAE's Fig. 6: samples of the models of Table VI's row (g)."""
    iwae_runs = [run for run in runs if run.settings.get("divergence") == "iwae"]
    experiment = find_table6_experiments(iwae_runs)[-1]
    pairs = read_printed_table6()["g", "bound"]
    images = {pair: _read_figure(experiment.select_cell("g", pair), "samples") for pair in pairs}
    if all(image is None for image in images.values()):
        return None
    figure = _create_figure("Samples from each posterior/prior pair", experiment, (13, 8.2))
    for index, (pair, image) in enumerate(images.items(), start=1):
        axes = figure.add_subplot(4, 4, index, title=abbreviate_pair(pair))
        axes.axis("off")
        _show_image(axes, image)
    return figure


def plot_student_t_images(name: str, runs: Sequence[Run]) -> Figure | None:
    """Plot the Student-t paper's Fig. 2 (`table1`) or Fig. 3 (`table2`) from the runs' figures."""
    experiment = find_student_t_experiments(name, runs)[-1]
    # Row indices in a run's reconstruction grid: see `evaluation.figures.save_reconstructions`.
    inputs, outputs = {"original": 0}, {"": 1}
    if name == "table2":
        inputs = {"original": 0, "known pixels": 1, "mean fill": 2}
        outputs = {", one sample": 3, ", weighted": 4}
    strips: dict[str, ImageArray | None] = dict.fromkeys(inputs)
    for model, pair in zip(STUDENT_T_TABLES[name], MODEL_NAMES, strict=True):
        seeds = experiment.select_cell(model, pair)
        if (image := _read_figure(seeds, "reconstructions")) is None:
            strips[MODEL_NAMES[pair]] = None
            continue
        rows = np.split(image[: len(image) - len(image) % GRID_ROW_COUNT], GRID_ROW_COUNT)
        strips |= {label: rows[row_index] for label, row_index in inputs.items()}
        for suffix, row_index in outputs.items():
            column = "ssim_weighted" if "weighted" in suffix else "ssim"
            ssim = replace(SSIM, column=column).summarize(seeds)
            strips[f"{MODEL_NAMES[pair]}{suffix}\nSSIM {ssim}"] = rows[row_index]
    if strips["original"] is None:
        return None
    figure = _create_figure("Test images", experiment, (10, 0.6 + 0.72 * len(strips)))
    for index, (label, strip) in enumerate(strips.items(), start=1):
        axes = figure.add_subplot(len(strips), 1, index, xticks=[], yticks=[], frame_on=False)
        axes.set_ylabel(label, rotation=0, ha="right", va="center")
        _show_image(axes, strip)
    return figure


def _show_image(axes: Axes, image: ImageArray | None) -> None:
    if image is None:
        axes.text(0.5, 0.5, "missing", ha="center")
    else:
        axes.imshow(image)


def _create_figure(title: str, experiment: Experiment, size: tuple[float, float]) -> Figure:
    figure = Figure(figsize=size, layout="constrained")
    figure.suptitle(f"{title}, {experiment.caption}", wrap=True, parse_math=False, size="medium")
    return figure


def _read_figure(seeds: Sequence[Run], name: str) -> ImageArray | None:
    """Read the figure `name` of the lowest seed that has it."""
    for run in sorted(seeds, key=lambda run: float(run.row["seed"])):
        if path := run.find_figure(name):
            return np.asarray(Image.open(path).convert("RGB"))
    return None
