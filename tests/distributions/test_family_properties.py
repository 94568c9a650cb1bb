import math

import pytest
import torch

from autovae import Family, UserError
from autovae.distributions.families import Normal
from autovae.distributions.family_properties import estimate_properties
from autovae.distributions.pairs import FAMILIES
from tests.references import SCIPY


def create_plugin_class(noise, log_prob):
    return type("Plugin", (Family,), {"noise": noise, "log_prob": log_prob})


@pytest.mark.parametrize("name", SCIPY)
def test_estimates_equal_the_attributes_of_the_built_in_families(name):
    expected = FAMILIES[name]
    actual = estimate_properties(create_plugin_class(expected.noise, expected.log_prob), "plugin")
    for key in ("support", "moments", "left_decay", "growth", "mean", "entropy"):
        if (name, key) != ("exponential", "left_decay"):
            assert getattr(actual, key) == pytest.approx(getattr(expected, key), abs=1e-6), key
    assert actual.variance == pytest.approx(getattr(expected, "variance", math.inf))


def test_an_unnormalized_density_is_refused():
    family = create_plugin_class(Normal.noise, lambda self, x: -x * x / 2)
    with pytest.raises(UserError, match=r"integrates to 2\.507"):
        estimate_properties(family, "plugin")


def test_noise_that_does_not_follow_the_density_is_refused():
    family = create_plugin_class(lambda self, shape, _: 2 * torch.randn(shape), Normal.log_prob)
    with pytest.raises(UserError, match="does not follow"):
        estimate_properties(family, "plugin")
