"""Finding copies of examples, and holding examples out without separating copies."""

from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from autovae.data.arrays import LazyArray

BLOCK_COUNT = 32
MAX_CHANCE_RATIO = 0.02  # of the repeats that chance predicts for an example to its copy count
SAFETY_FACTOR = 4  # on the predicted number of repeated examples, as columns may be dependent
SIGNIFICANCE = 0.01
MAX_COPY_COUNT = 25  # if every column has few values, a more frequent row is just a common one
MISSING_VALUE = 1.2345e38  # replaces NaN, which has many bit patterns

Indices = NDArray[np.intp]
Floats = NDArray[np.float64]


def find_copy_groups(arrays: list[LazyArray]) -> Tensor | None:
    """Return each example's group, as the index of its first copy; None if there are no copies.

    Equal examples are copies only if chance does not explain them. Those that repeat because the
    columns have few values each keep a group of their own.
    """
    hashes = _hash_blocks(arrays, 1)[:, 0]
    _, first_indices, inverse, counts = np.unique(
        hashes, return_index=True, return_inverse=True, return_counts=True
    )
    if len(counts) == len(hashes):
        return None
    if _has_excess_multiplicity(counts):
        is_copied = counts > 1
    else:
        block_hashes = _hash_blocks(arrays, BLOCK_COUNT)
        expected_counts = _estimate_chance_copies(block_hashes, counts[inverse])[first_indices]
        is_copied = _find_improbable_repeats(counts, expected_counts)
    if not is_copied.any():
        return None
    return torch.from_numpy(
        np.where(is_copied[inverse], first_indices[inverse], np.arange(len(hashes)))
    )


def hold_out(order: Tensor, count: int, groups: Tensor | None) -> tuple[Tensor, Tensor]:
    """Return the remaining indices of `order`, and about `count` held out, in whole `groups`."""
    if groups is None or not torch.isin(groups[order[:count]], groups[order[count:]]).any():
        return order[count:], order[:count]
    _, inverse, sizes = groups[order].unique(return_inverse=True, return_counts=True)
    # Each group is equally likely to be held out, except one that would dominate the result.
    ranks = create_permutation(len(sizes)) + len(sizes) * (sizes > max(count / 2, sizes.min()))
    group_order = ranks.argsort()
    group_count = min(int((sizes[group_order].cumsum(0) < count).sum()) + 1, len(sizes) - 1)
    is_held_out = torch.isin(inverse, group_order[:group_count])
    return order[~is_held_out], order[is_held_out]


def create_permutation(count: int) -> Tensor:
    """Return a fixed permutation. NumPy promises never to change this generator's stream."""
    return torch.from_numpy(np.random.RandomState(0).permutation(count))


def _hash_blocks(arrays: list[LazyArray], block_count: int) -> NDArray[np.uint64]:
    """Return a linear 64-bit hash of each example's columns i, i + block_count, ... for each i."""
    hashes = []
    for chunk in (chunk for array in arrays for chunk in array.iterate_chunks()):
        rows = chunk.flatten(1).contiguous()
        if rows.is_floating_point():
            words = (rows.nan_to_num(MISSING_VALUE) + 0.0).numpy().view(np.uint16)  # -0.0 is 0.0
        else:
            words = rows.numpy()
        words = words.reshape(*rows.shape, -1)
        weights = np.random.RandomState(0).randint(2**64, size=words.shape[1:], dtype=np.uint64)
        blocks = [slice(i, None, block_count) for i in range(min(block_count, rows.shape[1]))]
        sums = [np.einsum("ncw,cw->n", words[:, block], weights[block]) for block in blocks]
        hashes.append(np.stack(sums, 1))
    return np.concatenate(hashes)


def _has_excess_multiplicity(counts: Indices) -> bool:
    """Return True if more examples occur exactly k times than any independent sampling allows.

    With N(k) such examples, N(k)² ≤ (k + 1) / k · N(k - 1) · N(k + 1) for every distribution, by
    the Cauchy-Schwarz inequality. Each N gets three standard deviations of slack.
    """
    roots = np.sqrt(np.bincount(counts, minlength=MAX_COPY_COUNT + 2)[: MAX_COPY_COUNT + 2])
    lower, upper = (roots - 1.5).clip(0) ** 2, (roots + 1.5) ** 2
    k = np.arange(2, MAX_COPY_COUNT + 1)
    return bool((lower[k] ** 2 > (k + 1) / k * upper[k - 1] * upper[k + 1]).any())


def _find_improbable_repeats(counts: Indices, expected_counts: Floats) -> NDArray[np.bool_]:
    """Return which distinct examples repeat too often, unless chance explains that many of them."""
    from scipy.stats import poisson

    min_counts = np.maximum(np.floor(expected_counts / MAX_CHANCE_RATIO) + 1, 2)
    is_repeated: NDArray[np.bool_] = counts >= min_counts
    # The probability of reaching `min_counts`, given that the example occurs.
    occurrence_probabilities = poisson.sf(0, expected_counts).clip(1e-300)
    probabilities = poisson.sf(min_counts - 1, expected_counts) / occurrence_probabilities
    p_value = poisson.sf(is_repeated.sum() - 1, SAFETY_FACTOR * probabilities.sum())
    return is_repeated & bool(p_value < SIGNIFICANCE)


def _estimate_chance_copies(hashes: NDArray[np.uint64], copy_counts: Indices) -> Floats:
    """Return how often chance would produce each example, as the largest of several estimates.

    They take as independent: all blocks of columns; two halves of them; or one block and the rest.
    An example's own copies are no evidence that a value is common, unless its block has few values.
    """
    example_count = len(hashes)

    def count_equal(values: NDArray[Any]) -> Indices:
        _, inverse, counts = np.unique(values, return_inverse=True, return_counts=True)
        return counts[inverse]

    even, odd = (count_equal(hashes[:, start::2].sum(1)) - copy_counts for start in (0, 1))
    estimates: Floats = even * odd / example_count
    independent, totals = np.full(example_count, float(example_count)), hashes.sum(1)
    max_distinct_count = max(example_count / 8, min(example_count / 2, 64))
    is_discrete = True
    for block in hashes.T:
        counts = count_equal(block)
        distinct_count = (1 / counts).sum()
        has_few_values = bool(distinct_count < max_distinct_count)
        frequencies = (counts if has_few_values else counts - copy_counts) / example_count
        neighbor_counts = count_equal(totals - block) - copy_counts
        estimates = np.maximum(estimates, neighbor_counts * frequencies)
        independent *= frequencies
        is_discrete &= has_few_values
    is_common = is_discrete & (copy_counts > min(MAX_COPY_COUNT, example_count / 8))
    return np.where(is_common, copy_counts, np.maximum(estimates, independent))
