import pytest
import torch

from autovae.data.dataset import Dataset
from autovae.data.examples import Examples
from autovae.data.masks import draw_masks
from autovae.data.schema import create_identity_schema
from autovae.data.splits import create_splits
from tests.factories import compose_design


def compute_neighbor_agreement(observed_mask):
    images = observed_mask.view(-1, 28, 28)
    return (images == images.roll(1, 1)).float().mean().item()


@pytest.mark.parametrize("rate", [0.05, 0.3, 0.78, 0.95])
@pytest.mark.parametrize("kind", ["ising", "random"])
@pytest.mark.parametrize("shape", [(1, 28, 28), (3, 15, 32)])
def test_the_rate_is_met_and_channels_share_a_mask(kind, rate, shape):
    observed_mask = draw_masks(kind, rate, 2000, shape, [0]).view(-1, *shape)
    assert 1 - observed_mask.float().mean().item() == pytest.approx(rate, abs=0.008)
    assert (observed_mask == observed_mask[:, :1]).all()


def test_ising_masks_are_blobs_and_random_ones_are_not():
    ising, random = (draw_masks(kind, 0.78, 2000, (1, 28, 28), [0]) for kind in ("ising", "random"))
    assert compute_neighbor_agreement(ising) == pytest.approx(0.905, abs=0.005)
    assert compute_neighbor_agreement(random) == pytest.approx(0.78**2 + 0.22**2, abs=0.005)


def test_masks_follow_their_seed():
    first, repeated, other = (
        draw_masks("ising", 0.78, 9, (1, 28, 28), [seed]) for seed in (0, 0, 1)
    )
    assert torch.equal(first, repeated)
    assert not torch.equal(first, other)


def test_the_validation_split_is_fixed_and_apart_from_training():
    numbered = Examples(torch.arange(100, dtype=torch.uint8)[:, None])
    data = Dataset(numbered, numbered, create_identity_schema((1, 1, 1)), "")
    first, repeated = (create_splits(data, None, 0.2) for _ in range(2))
    assert len(first.validation) == 20
    assert torch.equal(first.validation.values, repeated.validation.values)
    all_values = torch.cat([first.train.values, first.validation.values])
    assert all_values.flatten().sort().values.tolist() == list(range(100))


def test_the_fill_is_each_pixels_mean_over_its_observed_values():
    nan = float("nan")
    values = torch.tensor([[0.2, nan, nan], [0.4, 0.9, nan]])
    examples = Examples(values).apply_mask((~values.isnan()).byte())
    expected = torch.tensor([[0.2, 0.9, 0.5], [0.4, 0.9, 0.5]])
    torch.testing.assert_close(examples.fill_missing(examples.compute_feature_means()), expected)


def test_training_and_test_images_get_different_masks():
    ones = Examples(torch.ones(50, 196, dtype=torch.uint8))
    splits = create_splits(
        Dataset(ones, ones, create_identity_schema((1, 14, 14)), ""),
        compose_design("mask=ising").mask,
        0,
    )
    assert not torch.equal(splits.train.observed_mask, splits.test.observed_mask)
    assert torch.equal(splits.train.values, splits.train.observed_mask)
