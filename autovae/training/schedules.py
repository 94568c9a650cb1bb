"""The KL weight and the learning rate as functions of the epoch, which starts at 1."""

import math

from autovae.config.design import TrainSettings

STAGE_COUNT = 8


def compute_warmup_weight(train: TrainSettings, epoch: int) -> float:
    """It rises linearly to 1 over the fraction `train.warmup` of the epochs."""
    return min(1, epoch / (train.warmup * train.epochs)) if train.warmup else 1


def count_warmup_epochs(train: TrainSettings) -> int:
    """The number of the first epoch whose warm-up weight is 1, but for rounding."""
    return max(1, math.ceil(round((train.warmup or 0) * train.epochs, 9)))


def compute_learning_rate(train: TrainSettings, epoch: int) -> float:
    """With `schedule=iwae`, that of Burda et al. (2016), scaled to any number of epochs.

    Stage i of 8 lasts 3ⁱ times as long as the first, at lr · 10^(-i/7): 3,280 epochs in the paper.
    """
    if train.schedule is None:
        return train.lr
    position = (epoch - 1) * (3**STAGE_COUNT - 1) // train.epochs
    stage = sum(position >= 3**i - 1 for i in range(1, STAGE_COUNT))
    return train.lr * math.pow(10, -stage / (STAGE_COUNT - 1))
