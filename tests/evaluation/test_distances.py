import numpy as np
import pytest
import scipy.linalg
import torch
from torch_fidelity.metric_kid import kid_features_to_metric

from autovae import UserError
from autovae.evaluation.distances import compute_distances


@pytest.mark.parametrize(("count", "width"), [(200, 16), (10, 50)])
def test_fid_is_the_frechet_distance(count, width):
    a, b = torch.randn(count + 5, width) @ torch.randn(width, width), torch.randn(count, width) + 1
    first, second = np.cov(a.T), np.cov(b.T)
    centered = [(x - x.mean(0)).double().numpy() / np.sqrt(len(x) - 1) for x in (a, b)]
    trace_term = (
        np.trace(first + second) - 2 * scipy.linalg.svdvals(centered[0] @ centered[1].T).sum()
    )
    expected = (a.mean(0) - b.mean(0)).square().sum().item() + trace_term
    assert compute_distances(a, b).fid == pytest.approx(expected, rel=1e-5)


@pytest.mark.parametrize("count", [2, 100])
def test_a_set_against_itself_has_a_real_fid_of_about_zero(count):
    features = torch.rand(count, 256)
    assert 0 <= compute_distances(features, features).fid < 1e-3


def test_identical_images_give_the_distance_between_them():
    actual = compute_distances(torch.ones(10, 64), torch.zeros(10, 64))
    assert actual.fid == pytest.approx(64)
    assert actual.kid == pytest.approx(2**3 + 1 - 2)


def test_kid_on_small_sets_has_a_positive_std_and_is_not_clipped():
    results = [compute_distances(torch.rand(500, 8), torch.rand(500, 8)) for _ in range(6)]
    assert all(result.kid_subset_size == 250 and result.kid_std > 1e-4 for result in results)
    assert min(result.kid for result in results) < 0 < max(result.kid for result in results)


@pytest.mark.parametrize(
    ("counts", "kernel_limit"),
    [((2, 3), 8192), ((300, 170), 8192), ((2048, 2048), 8192), ((300, 170), 400)],
)
def test_kid_is_torch_fidelitys_in_double_precision(counts, kernel_limit, monkeypatch):
    monkeypatch.setattr("autovae.evaluation.distances.MAX_SHARED_KERNEL", kernel_limit)
    a, b = torch.rand(counts[0], 32), 1.1 * torch.rand(counts[1], 32)
    actual = compute_distances(a, b)
    expected = kid_features_to_metric(
        a.double(), b.double(), kid_subset_size=actual.kid_subset_size, verbose=False
    )
    assert [actual.kid, actual.kid_std] == pytest.approx(list(expected.values()), abs=1e-6)


def test_one_image_is_refused():
    with pytest.raises(UserError, match="at least 2"):
        compute_distances(torch.rand(1, 8), torch.rand(5, 8))
