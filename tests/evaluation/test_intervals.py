import numpy as np
import pytest
from scipy import stats

from autovae.evaluation.intervals import Estimate


@pytest.mark.parametrize("seed", range(5))
def test_intervals_are_scipys(seed):
    generator = np.random.default_rng(seed)
    a, b = generator.normal(1, 1, 2 + seed), generator.normal(0, 3, 4)
    estimate, difference = (
        Estimate.from_values(a),
        Estimate.from_values(a) - Estimate.from_values(b),
    )
    welch = stats.ttest_ind(a, b, equal_var=False)
    for actual, expected in ((estimate, stats.ttest_1samp(a, 0)), (difference, welch)):
        interval = actual.mean - actual.margin, actual.mean + actual.margin
        assert interval == pytest.approx(expected.confidence_interval())


def test_one_seed_has_no_interval_and_is_never_significant():
    difference = Estimate.from_values([100.0]) - Estimate.from_values([0.0, 0.1])
    assert (difference.margin, difference.is_significant_gain, f"{difference:.1f}") == (
        None,
        False,
        "100.0",
    )
