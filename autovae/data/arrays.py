"""Arrays of examples, in memory or on disk, as chunks of tensors."""

import math
import sys
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import torch
from numpy.lib.recfunctions import structured_to_unstructured
from numpy.typing import ArrayLike, NDArray
from torch import Tensor

from autovae.data.examples import Shape
from autovae.runtime.errors import UserError

VALUES_PER_CHUNK = 1 << 21
REAL_KINDS = "biuf"  # values of `dtype.kind`

Array = NDArray[Any]
Values = Tensor | ArrayLike


@dataclass(frozen=True)
class LazyArray:
    """Examples along the first axis of an array, which is opened again for each chunk."""

    shape: Shape
    dtype: str  # as NumPy and torch name it, such as uint8
    open: Callable[[], Array | Tensor]

    @classmethod
    def from_values(cls, values: Values, stored_dtype: str | None = None) -> Self:
        """`values` is a tensor, an array, a DataFrame of numbers or nested lists."""
        array = values if isinstance(values, Tensor) else _convert_to_array(values)
        dtype = str(array.dtype).split(".")[1] if isinstance(array, Tensor) else array.dtype.name
        shape = tuple(array.shape)
        if len(shape) < 2 or not all(shape):
            raise UserError(f"Give a batch of examples, not an array of shape {shape}.")
        return cls(shape, stored_dtype or dtype, lambda: array)

    @property
    def is_uint8(self) -> bool:
        return self.dtype == "uint8"

    def __len__(self) -> int:
        return self.shape[0]

    def iterate_chunks(self, size: int | None = None) -> Iterator[Tensor]:
        size = size or choose_chunk_size(self.shape[1:])
        for start in range(0, len(self), size):
            chunk = self.open()[start : start + size]
            if not isinstance(chunk, Tensor) and chunk.dtype.names:  # a table with named columns
                chunk = structured_to_unstructured(chunk)
            yield convert_to_tensor(chunk)

    def validate_finite(self, name: str = "The data") -> None:
        if self.dtype.startswith(("float", "bfloat", "void")):
            for chunk in self.iterate_chunks():
                if not chunk.sum().isfinite() and chunk.isinf().any():  # the sum is faster
                    raise UserError(
                        f"{name} must not hold infinite values. Mark missing ones with NaN."
                    )


def choose_chunk_size(example_shape: Shape) -> int:
    """Return the number of examples to process at once."""
    return max(1, VALUES_PER_CHUNK // math.prod(example_shape))


def convert_to_tensor(array: Tensor | Array) -> Tensor:
    """Return uint8, float32 or float64, whichever keeps the values exact. Masked ones are NaN."""
    if isinstance(array, np.ma.MaskedArray) and np.ma.is_masked(array):
        values = convert_to_tensor(array.data)
        values = values if values.is_floating_point() else values.float()
        return values.masked_fill(convert_to_tensor(np.ma.getmaskarray(array)) > 0, math.nan)
    if array.is_complex() if isinstance(array, Tensor) else array.dtype.kind not in REAL_KINDS:
        raise UserError(f"Give real numbers, not {array.dtype}. Mark missing ones with NaN.")
    if not isinstance(array, Tensor):
        # torch has no long double.
        dtype = np.float64 if array.dtype.char == "g" else array.dtype.newbyteorder("=")
        array = torch.from_numpy(np.array(array, dtype, order="C"))
    if array.dtype in (torch.uint8, torch.float32):
        return array.detach()
    return array.detach().to(torch.float32 if array.itemsize <= 2 else torch.float64)


def _convert_to_array(values: Any) -> Array:
    pandas = sys.modules.get("pandas")  # the owner of a DataFrame has already imported it
    if pandas and isinstance(values, pandas.DataFrame):
        return _convert_frame(values)
    try:
        # `np.ma` keeps the masks of a list of masked arrays.
        return np.ma.asarray(values) if isinstance(values, list | tuple) else np.asanyarray(values)
    except ValueError as error:
        raise UserError(f"Give examples that all have the same shape: {error}") from error


def _convert_frame(frame: Any) -> Array:
    columns = [
        f"{name} ({dtype})" for name, dtype in frame.dtypes.items() if dtype.kind not in REAL_KINDS
    ]
    if columns:
        raise UserError(
            f"These columns are not numeric: {', '.join(columns)}. Convert them to numbers, or "
            "drop them."
        )
    array: Array = frame.to_numpy()
    # Nullable columns, and booleans beside numbers, give objects.
    return frame.astype(float).to_numpy() if array.dtype == object else array
