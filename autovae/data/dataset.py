"""A data set in memory."""

from dataclasses import dataclass, replace

import torch

from autovae.data.examples import Examples, Shape
from autovae.data.schema import Schema
from autovae.runtime.devices import fits_on_device


@dataclass(frozen=True, eq=False)
class Dataset:
    """The unmasked examples, for scoring a model. Training takes `Splits` instead."""

    train: Examples
    test: Examples
    schema: Schema
    fingerprint: str
    copy_groups: torch.Tensor | None = None  # of `train`; see `duplicates.find_copy_groups`

    @property
    def shape(self) -> Shape:
        return self.schema.shape

    @property
    def device(self) -> torch.device:
        return self.test.values.device

    @property
    def has_missing_values(self) -> bool:
        return self.train.observed_mask is not None or self.test.observed_mask is not None

    @property
    def has_complete_images(self) -> bool:
        """Whether image metrics apply."""
        return self.schema.is_image and not self.has_missing_values

    def to(self, device: torch.device) -> "Dataset":
        """Training data that are too large for `device` stay on the host, and move in batches."""
        is_resident = fits_on_device(device, self.train.values.nbytes)
        train = self.train.to(device) if is_resident else replace(self.train, target_device=device)
        return replace(self, train=train, test=self.test.to(device))
