"""The learning curve, the best weights so far, and the checkpoint that holds them."""

from pathlib import Path

import torch
from torch import Tensor

from autovae.model.migration import migrate_weights
from autovae.model.vae import VAE
from autovae.runtime.errors import DamagedFileError
from autovae.runtime.progress import log_message
from autovae.runtime.tensors import load_tensors, save_tensors
from autovae.training.optimizer import ClippedAdam
from autovae.training.schedules import count_warmup_epochs

CurvePoint = dict[str, float]


class TrainingHistory:
    """It holds no generator state: each epoch is seeded from the run's seed and its number."""

    def __init__(self, model: VAE, optimizer: ClippedAdam) -> None:
        self.design, self.optimizer = model.design, optimizer
        fitted_separately = ("is_binary", "residual_covariance")
        self.weights: dict[str, Tensor] = {
            name: weight
            for name, weight in model.state_dict().items()
            if name not in fitted_separately
        }
        self.best_weights = {name: weight.clone() for name, weight in self.weights.items()}
        self.best_epoch = 0
        # Earlier epochs optimise another objective than the run's, so none of them is selected.
        self.warmup_epochs = count_warmup_epochs(model.design.train)
        self.curve: list[CurvePoint] = []

    @property
    def epoch_count(self) -> int:
        return len(self.curve)

    @property
    def seconds(self) -> float:
        return sum(point["seconds"] for point in self.curve)

    @property
    def is_complete(self) -> bool:
        """True after `train.epochs` epochs, or `train.patience` past warm-up with no better one."""
        train = self.design.train
        stopping_epoch = max(self.best_epoch, self.warmup_epochs) + (train.patience or train.epochs)
        return self.epoch_count >= min(train.epochs, stopping_epoch)

    def sum_weights(self) -> Tensor:
        """It is finite only if every weight is."""
        return torch.stack([weight.sum() for weight in self.weights.values()]).sum()

    def append_epoch(self, point: CurvePoint) -> None:
        """Without validation data, the latest epoch is the best."""
        self.curve.append(point)
        in_warmup = self.best_epoch < self.warmup_epochs
        best = self.curve[self.best_epoch - 1]
        if in_warmup or point.get("validation", 0) >= best.get("validation", 0):
            self.best_epoch = self.epoch_count
            _copy_tensors(self.weights, self.best_weights)

    def restore_best_weights(self) -> None:
        _copy_tensors(self.best_weights, self.weights)

    def save_checkpoint(self, path: Path) -> None:
        tensors = {
            f"{section}.{name}": tensor
            for section, named_tensors in self._get_sections().items()
            for name, tensor in named_tensors.items()
        }
        save_tensors(path, tensors, {"curve": self.curve, "kept_epoch": self.best_epoch})

    def load_checkpoint(self, path: Path) -> None:
        """Continue from the checkpoint at `path`, unless it is missing or damaged."""
        if not path.exists():
            return
        try:
            tensors, metadata = load_tensors(path)
        except DamagedFileError as error:
            log_message(f"{error} Training from the start.")
            return
        for section, targets in self._get_sections().items():
            prefix = f"{section}."
            stored = {k.removeprefix(prefix): t for k, t in tensors.items() if k.startswith(prefix)}
            _copy_tensors(migrate_weights(stored, self.design), targets)
        self.curve, self.best_epoch = metadata["curve"], metadata["kept_epoch"]
        log_message(f"Continuing after epoch {self.epoch_count}.")

    def _get_sections(self) -> dict[str, dict[str, Tensor]]:
        return {
            "weights": self.weights,
            "kept": self.best_weights,
            "adam": self.optimizer.state_dict(),
        }


def _copy_tensors(source: dict[str, Tensor], target: dict[str, Tensor]) -> None:
    for name, tensor in target.items():
        tensor.copy_(source[name])
