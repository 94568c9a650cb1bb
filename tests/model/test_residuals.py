import torch

from autovae.model.residuals import condition_on_observed, estimate_residual_covariance

POSITIONS = torch.arange(6.0)
TRUE = 0.04 * torch.exp(-(POSITIONS[:, None] - POSITIONS).abs() / 3)


def fit_covariance(covariance, count):
    pixels = len(covariance)
    residuals = torch.distributions.MultivariateNormal(torch.zeros(pixels), covariance).sample(
        [count]
    )
    observed_mask = (torch.rand_like(residuals) < 0.4).float()
    batches = zip(residuals[200:].split(999), observed_mask[200:].split(999), strict=True)
    return estimate_residual_covariance(batches, (residuals[:200], observed_mask[:200]))


def test_the_covariance_is_recovered_from_incomplete_residuals():
    torch.testing.assert_close(fit_covariance(TRUE, 200_000), TRUE, atol=3e-3, rtol=0)


def test_a_few_independent_residuals_yield_no_correlations():
    torch.testing.assert_close(fit_covariance(torch.eye(40), 260), torch.eye(40), atol=0.15, rtol=0)


def test_conditioning_agrees_with_the_precision_matrix():
    observed_mask, means, x = (
        torch.tensor([1, 0, 0, 1, 1, 0]).bool(),
        torch.rand(2, 6),
        torch.rand(6),
    )
    precision = TRUE.inverse()[~observed_mask]
    std = precision[:, ~observed_mask].inverse()
    expected = (
        means[:, ~observed_mask]
        - (x - means)[:, observed_mask] @ precision[:, observed_mask].T @ std
    )
    actual, variance = condition_on_observed(
        TRUE, means[:, None], x[None], observed_mask.byte()[None]
    )
    actual, variance = actual[:, 0], variance[0]
    torch.testing.assert_close(
        (actual[:, ~observed_mask], variance[~observed_mask]), (expected, std.diagonal())
    )


def test_an_image_with_nothing_known_keeps_its_means():
    means = torch.rand(2, 6)
    actual = condition_on_observed(
        TRUE, means[:, None], torch.zeros(1, 6), torch.zeros(1, 6).byte()
    )
    torch.testing.assert_close(actual, (means[:, None], TRUE.diagonal()[None]))
