"""FID and KID beside torch-fidelity, and the other scores."""

import tempfile
from functools import partial
from pathlib import Path

import torch
import torch_fidelity
from measuring import (
    DEVICE,
    compose_settings,
    load_mnist,
    load_repeated_mnist,
    measure_seconds,
    print_table,
)
from safetensors.torch import load_file
from torch_fidelity import KEY_METRIC_FID, KEY_METRIC_KID_MEAN

from autovae.data.splits import create_splits
from autovae.evaluation.bounds import compute_bounds
from autovae.evaluation.distances import Distances, compute_distances
from autovae.evaluation.imputation import impute
from autovae.evaluation.inception import FeatureNetwork
from autovae.evaluation.inception_weights import find_weights
from autovae.inference.serialization import create_model
from autovae.runtime.devices import Precision, choose_precision

IMAGES = 384


def save_fidelity_weights(directory: str) -> Path:
    """Save ImageNet weights for torch-fidelity's network, which cost as much as the standard."""
    weights = load_file(find_weights("inception_tv", None))
    weights |= {"fc.weight": torch.zeros(1008, 2048), "fc.bias": torch.zeros(1008)}
    torch.save(weights, path := Path(directory, "weights.pth"))
    return path


def create_image_sets(count: int) -> tuple[torch.Tensor, torch.Tensor]:
    """Return blurred and real digits, about as far apart as a VAE's samples and its data."""
    real, others = load_repeated_mnist(2 * count).train.values.view(2, count, 1, 28, 28).cpu()
    return torch.nn.functional.avg_pool2d(others.float(), 2, 1, 1)[..., 1:, 1:].byte(), real


def time_distances(
    name: str, weights: Path, precision: Precision, sets: tuple
) -> tuple[float, Distances]:
    results = []

    def task() -> None:
        network = FeatureNetwork(name, weights, precision, DEVICE)
        features = (network.compute_features([images], len(images), name) for images in sets)
        results.append(compute_distances(*features))

    return measure_seconds(task), results[0]


def compare_with_torch_fidelity() -> None:
    sets, peer_scores = create_image_sets(IMAGES), {}
    inputs = [torch.utils.data.Subset(x.expand(-1, 3, -1, -1), range(IMAGES)) for x in sets]
    with tempfile.TemporaryDirectory() as directory:
        path = save_fidelity_weights(directory)
        options = {"fid": True, "kid": True, "kid_subset_size": IMAGES // 2, "cache": False}
        options |= {"cuda": DEVICE.type == "cuda", "verbose": False, "save_cpu_ram": True}
        options |= {"input1": inputs[0], "input2": inputs[1]}
        options["feature_extractor_weights_path"] = str(path)
        calculate = partial(torch_fidelity.calculate_metrics, **options)
        peer_seconds = measure_seconds(lambda: peer_scores.update(calculate()))
        paper = time_distances("inception_fid", path, "float32", sets)
    hub, precision = find_weights("inception_tv", None), choose_precision("auto", DEVICE)
    quick = time_distances("inception_tv", hub, precision, sets)
    _, exact = time_distances("inception_tv", hub, "float32", sets)

    def format_row(title: str, time: float, scores: Distances, fid: float, kid: float) -> list[str]:
        errors = f"{abs(scores.fid / fid - 1):.3%}", f"{abs(scores.kid / kid - 1):.3%}"
        return [title, f"{time:.1f}", f"{peer_seconds / time:.1f}x", *errors]

    reference = peer_scores[KEY_METRIC_FID], peer_scores[KEY_METRIC_KID_MEAN]
    rows = [
        ["`torch_fidelity.calculate_metrics`", f"{peer_seconds:.1f}", "", "", ""],
        format_row("`metrics=paper`, against it", *paper, *reference),
        format_row(
            f"`metrics=quick` in {precision}, against float32", *quick, exact.fid, exact.kid
        ),
    ]
    header = [f"{IMAGES} images a side, no cache", "Seconds", "Speed", "FID differs", "KID differs"]
    print_table("FID and KID", header, rows)


def time_evaluation() -> None:
    design = compose_settings("mask=ising").design
    model = create_model(design, load_mnist().schema).to(DEVICE).eval()
    tasks = {
        "Bounds, K = 1": lambda examples: compute_bounds(model, examples, 1, 1),
        "Bounds, K = 50": lambda examples: compute_bounds(model, examples, 0, 50),
        "Imputation, weighted": lambda examples: impute(model, examples, correct=False),
        "Imputation, corrected": lambda examples: impute(model, examples),
    }
    test = create_splits(load_mnist(), design.mask, 0).test
    rows = [
        [title, *(f"{measure_seconds(lambda: task(test[:count])):.2f}" for count in (1000, 10_000))]  # noqa: B023
        for title, task in tasks.items()
    ]
    print_table("Evaluation", ["Seconds", "1,000 images", "10,000 images"], rows)
