"""The figures in a run directory."""

from collections.abc import Mapping, Sequence
from pathlib import Path

import torch
from matplotlib.figure import Figure
from torch import Tensor
from torchvision.utils import save_image

from autovae.data.examples import Examples, Shape
from autovae.evaluation.images import generate_examples, reconstruct_examples
from autovae.evaluation.imputation import impute
from autovae.evaluation.score_types import GRID_ROW_COUNT
from autovae.model.vae import VAE
from autovae.runtime.files import replace_atomically
from autovae.runtime.seeding import use_seed

GRID_COLUMN_COUNT = 12
MIN_TILE_PIXELS = 56


def save_samples(model: VAE, path: Path) -> None:
    with use_seed(model.device, model.design.seed, "sample grid"):
        samples = torch.cat(list(generate_examples(model, GRID_ROW_COUNT * GRID_COLUMN_COUNT)))
    save_grid(samples, model.shape, path)


def save_reconstructions(model: VAE, examples: Examples, truth: Examples, path: Path) -> None:
    """Save a grid of test images above their reconstructions.

    With a mask the rows are: the ground truth, the observed pixels (grey if missing), mean fill,
    the paper's single sample, the imputed image, and its uncertainty (white is 0.5).
    """
    columns = min(GRID_COLUMN_COUNT, len(examples))
    with use_seed(model.device, model.design.seed, "reconstruction grid"):
        if examples.observed_mask is None:
            rows = []
            for chunk in examples[: GRID_ROW_COUNT // 2 * columns].iterate_chunks(columns):
                if len(chunk) == columns:
                    rows += [chunk.to_floats(), reconstruct_examples(model, chunk)]
        else:
            chunk = examples[:columns]
            imputed, uncertainty, _ = impute(model, chunk)
            observed = chunk.fill_missing(torch.full_like(model.fill, 0.5))
            rows = [truth[:columns].to_floats(), observed, chunk.fill_missing(model.fill)]
            rows += [reconstruct_examples(model, chunk), imputed, 2 * uncertainty]
    save_grid(torch.cat(rows), model.shape, path, columns)


def save_grid(rows: Tensor, shape: Shape, path: Path, columns: int = GRID_COLUMN_COUNT) -> None:
    zoom = max(1, MIN_TILE_PIXELS // max(shape[1:]))
    images = rows.view(-1, *shape)[:, : 3 if shape[0] >= 3 else 1]
    tiles = images.repeat_interleave(zoom, -1).repeat_interleave(zoom, -2)
    with replace_atomically(path) as temporary_path:
        save_image(tiles, temporary_path, nrow=columns, pad_value=0.5)


def save_curve(curve: Sequence[Mapping[str, float]], path: Path) -> None:
    figure = Figure(figsize=(9, 2.8), layout="constrained")
    titles = {"objective": "Objective", "nll": "Negative log-likelihood", "kl": "KL"}
    epochs = [point["epoch"] for point in curve]
    for index, (name, title) in enumerate(titles.items(), start=1):
        axes = figure.add_subplot(1, len(titles), index, title=title, xlabel="epoch")
        axes.plot(epochs, [point[name] for point in curve], marker="." if len(curve) < 20 else "")
        axes.locator_params(axis="x", integer=True, min_n_ticks=1, nbins=5)
        axes.grid(alpha=0.3)
    if curve and "validation" in curve[0]:
        figure.axes[0].plot(epochs, [point["validation"] for point in curve])
        figure.axes[0].legend(["training", "validation"])
    figure.axes[0].set_ylabel("nats per example")
    with replace_atomically(path) as temporary_path:
        figure.savefig(temporary_path, dpi=100)
