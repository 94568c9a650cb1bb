"""Examples in memory."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace

import torch
from torch import Tensor

Shape = tuple[int, ...]


@dataclass(frozen=True)
class Examples:
    """A split or a batch: one flat row for each example, as bytes or as floats.

    Floats lie in [0, 1], unless they are the standard scores of a table.
    A missing value is 0 in both `observed_mask` and `values`, so its true value cannot leak.
    """

    values: Tensor
    observed_mask: Tensor | None = None  # bytes, because compiled code reads booleans slowly
    target_device: torch.device | None = None  # for its batches, if it is too large to be there

    @classmethod
    def concatenate(cls, chunks: Sequence["Examples"]) -> "Examples":
        is_uint8 = all(chunk.values.dtype == torch.uint8 for chunk in chunks)
        values = torch.cat([chunk.values if is_uint8 else chunk.to_floats() for chunk in chunks])
        if all(chunk.observed_mask is None for chunk in chunks):
            return cls(values)
        return cls(values, torch.cat([chunk.get_mask() for chunk in chunks]))

    def __len__(self) -> int:
        return len(self.values)

    def __getitem__(self, rows: slice | Tensor) -> "Examples":
        if isinstance(rows, slice):
            return self._map(lambda tensor: tensor[rows])
        index = rows.to(self.values.device)
        return self._map(lambda tensor: tensor.index_select(0, index))  # faster than indexing

    def get_batch(self, rows: slice | Tensor) -> "Examples":
        """Return `rows` on the device that computes with them."""
        return self[rows] if self.target_device is None else self[rows].to(self.target_device)

    def iterate_chunks(self, size: int) -> Iterator["Examples"]:
        return (self.get_batch(slice(start, start + size)) for start in range(0, len(self), size))

    def to(self, device: torch.device) -> "Examples":
        return replace(self._map(lambda tensor: tensor.to(device)), target_device=None)

    def get_mask(self) -> Tensor:
        if self.observed_mask is None:
            return torch.ones_like(self.values, dtype=torch.uint8)
        return self.observed_mask

    def apply_mask(self, mask: Tensor) -> "Examples":
        """Return these examples with the values missing where `mask` is 0."""
        mask = mask.to(self.values.device)
        mask = mask if self.observed_mask is None else mask & self.observed_mask
        may_be_nan = self.values.is_floating_point()
        values = self.values.where(mask.bool(), 0) if may_be_nan else self.values * mask
        return replace(self, values=values, observed_mask=mask)

    def binarize(self) -> "Examples":
        """Draw each value as black or white, with its grey level as the probability of white."""
        probabilities = self.to_floats()
        return replace(self, values=(torch.rand_like(probabilities) < probabilities).byte() * 255)

    def to_floats(self) -> Tensor:
        return self.values * (1 / 255) if self.values.dtype == torch.uint8 else self.values

    def fill_missing(self, fill: Tensor) -> Tensor:
        """`to_floats`, with the missing values taken from `fill`."""
        if self.observed_mask is None:
            return self.to_floats()
        return self.to_floats() + (1 - self.observed_mask.float()) * fill

    def sum_observed(self, terms: Tensor) -> Tensor:
        return (terms if self.observed_mask is None else terms * self.observed_mask).sum(-1)

    def compute_feature_means(self) -> Tensor:
        """Each feature's mean over its observed values; the overall mean if it has none."""
        device = self.target_device or self.values.device
        sums = torch.zeros(self.values.shape[1], dtype=torch.float64, device=device)
        counts = torch.zeros_like(sums)
        for chunk in self.iterate_chunks(1000):
            sums += chunk.to_floats().sum(0)
            mask = chunk.observed_mask
            counts += len(chunk) if mask is None else mask.float().sum(0)
        overall_mean = sums.sum() / counts.sum().clamp(min=1)
        return torch.where(counts > 0, sums / counts, overall_mean).float()

    def _map(self, function: Callable[[Tensor], Tensor]) -> "Examples":
        mask = None if self.observed_mask is None else function(self.observed_mask)
        return Examples(function(self.values), mask, self.target_device)


def convert_to_bytes(values: Tensor) -> Tensor:
    """Floats in [0, 1] as the nearest of 256 levels, as an image file would store them."""
    if values.dtype == torch.uint8:
        return values
    return (values * 255).round().clamp(0, 255).to(torch.uint8)
