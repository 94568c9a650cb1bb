"""The VampPrior against mixtures built from SciPy's distributions."""

import numpy as np
import pytest
from scipy import special, stats

from autovae import UserError
from autovae.data.examples import Examples
from tests.factories import create_small_model
from tests.references import SCIPY

FAMILIES = ["normal", "laplace", "logistic", "cauchy", "gumbel", "exponential", "student_t"]


def create_model_and_components(family):
    model = create_small_model("prior=vamp", "prior.pseudo_inputs=3", f"posterior={family}").eval()
    model.requires_grad_(False).prior.offsets.uniform_(0, 1)
    model.encoder[-1].weight.mul_(3)
    (group,) = model.encode(Examples(model.prior.offsets)).groups
    return model, group


@pytest.mark.parametrize("family", FAMILIES)
def test_density_and_samples_are_those_of_the_mixture_of_posteriors(family):
    model, group = create_model_and_components(family)
    df = [group.q.df.numpy()] if family == "student_t" else []
    components = (stats.t if df else SCIPY[family])(*df, group.loc.numpy(), group.scale.numpy())
    z = model.prior.sample(5000, model)
    expected = special.logsumexp(components.logpdf(z[:, None]).sum(-1), 1) - np.log(3)
    np.testing.assert_allclose(model.prior.log_prob(z, model), expected, atol=1e-4, rtol=1e-4)
    assert (
        stats.kstest(z[:, 0], lambda x: components.cdf(x[:, None, None])[..., 0].mean(1)).pvalue
        > 1e-3
    )


def test_a_multivariate_t_component_has_scipys_joint_density():
    model, group = create_model_and_components("multivariate_t")
    z = model.prior.sample(20, model)
    parameters = zip(group.loc.numpy(), group.scale.numpy(), group.q.df[:, 0].tolist(), strict=True)
    terms = [
        stats.multivariate_t(loc, np.diag(scale**2), df).logpdf(z) for loc, scale, df in parameters
    ]
    expected = special.logsumexp(terms, 0) - np.log(3)
    np.testing.assert_allclose(model.prior.log_prob(z, model), expected, atol=1e-4)


def test_a_posterior_that_can_leave_the_components_support_is_refused():
    with pytest.raises(UserError, match=r"prior=vamp .* uniform"):
        create_small_model("prior=vamp", "posterior=uniform")
