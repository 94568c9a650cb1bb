"""FID and KID between two sets of features, equal to torch-fidelity's."""

from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor
from torch_fidelity import KEY_METRIC_FID, KEY_METRIC_KID_MEAN, KEY_METRIC_KID_STD
from torch_fidelity.metric_fid import fid_features_to_statistics, fid_statistics_to_metric
from torch_fidelity.metric_kid import kid_features_to_metric

from autovae.runtime.errors import UserError

KID_SUBSET_COUNT, KID_SUBSET_SIZE, KID_SEED = 100, 1000, 2020  # as in torch-fidelity
MAX_SHARED_KERNEL = 8192  # images in both sets together; their kernel matrix takes 0.3 GB


class Distances(NamedTuple):
    fid: float
    kid: float  # unbiased, so it can be below 0
    kid_std: float
    kid_subset_size: int


def compute_distances(generated: Tensor, real: Tensor) -> Distances:
    min_count = min(len(generated), len(real))
    if min_count < 2:
        raise UserError(f"FID and KID need at least 2 images in each set, not {min_count}.")
    statistics = map(fid_features_to_statistics, _project_onto_span(generated, real))
    fid = fid_statistics_to_metric(*statistics, verbose=False)[KEY_METRIC_FID]
    # Subsets as large as the set would be identical, and have a standard deviation of 0.
    subset_size = max(2, min(KID_SUBSET_SIZE, min_count // 2))
    # FID is a squared distance: anything below 0 is rounding.
    return Distances(max(fid, 0.0), *_compute_kid(generated, real, subset_size), subset_size)


def _compute_kid(generated: Tensor, real: Tensor, size: int) -> tuple[float, float]:
    """Return the mean and standard deviation over subsets of the unbiased MMD².

    The kernel is k(x, y) = (x·y / d + 1)³. Small sets share one kernel matrix among their subsets.
    """
    if len(generated) + len(real) > MAX_SHARED_KERNEL:
        kid = kid_features_to_metric(generated, real, kid_subset_size=size, verbose=False)
        return kid[KEY_METRIC_KID_MEAN], kid[KEY_METRIC_KID_STD]
    features, generator = torch.cat([generated, real]), np.random.RandomState(KID_SEED)
    kernel = (features @ features.T).div_(features.shape[1]).add_(1).pow_(3).fill_diagonal_(0)
    generated_mask, real_mask = masks = torch.zeros(2, KID_SUBSET_COUNT, len(features))
    for index in range(KID_SUBSET_COUNT):
        generated_mask[index, generator.choice(len(generated), size, replace=False)] = 1
        real_mask[index, len(generated) + generator.choice(len(real), size, replace=False)] = 1
    sums = torch.einsum("asi,bsi->abs", (masks @ kernel).double(), masks.double())
    mmd = (sums[0, 0] + sums[1, 1]) / (size * (size - 1)) - 2 * sums[0, 1] / size**2
    return mmd.mean().item(), mmd.std(correction=0).item()


def _project_onto_span(*sets: Tensor) -> tuple[Tensor, ...]:
    """Project the sets onto their joint span, where few images give the same FID faster."""
    combined = torch.cat(sets)
    if len(combined) >= combined.shape[1]:
        return sets
    coordinates: Tensor = torch.linalg.qr(combined.T.double(), mode="r").R.T
    return tuple(coordinates.split([len(features) for features in sets]))
