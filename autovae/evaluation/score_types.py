"""The scores of a model, and how they were measured. Reports read these without torch."""

from typing import Literal

from autovae.config.section import Section

GRID_ROW_COUNT = 6  # of images, in a figure of samples or reconstructions


class Scores(Section):
    """Means over the test images, unless named otherwise; the bounds are in nats."""

    elbo: float
    nll: float
    kl: float
    vr_bound: float
    ssim: float | None = None
    active_nodes: int | None = None
    # Student-t nodes: the prior's one ν₀, and the median of the encoder's ν.
    prior_df: float | None = None
    posterior_df: float | None = None
    # Masks: SSIM of whole images, and RMSE on masked pixels, for each imputation method.
    ssim_corrected: float | None = None
    rmse_corrected: float | None = None
    ssim_weighted: float | None = None
    rmse_weighted: float | None = None
    ssim_single: float | None = None
    rmse_single: float | None = None
    ssim_mean_fill: float | None = None
    rmse_mean_fill: float | None = None
    validation_elbo: float | None = None
    validation_rmse: float | None = None


class ImageProtocol(Section):
    """The settings of a FID and KID. Scores are comparable only if all fields are equal."""

    feature_network: str
    feature_precision: str
    fid_samples: int
    fid_reference: str
    fid_reference_samples: int

    def __str__(self) -> str:
        return (
            f"{self.feature_network} in {self.feature_precision}, {self.fid_samples:,} samples "
            f"against {self.fid_reference_samples:,} {self.fid_reference} images"
        )


class ImageScores(Section):
    fid: float
    kid: float
    kid_std: float
    kid_subset_size: int
    protocol: ImageProtocol


class LikelihoodProtocol(Section):
    """The settings of a log-likelihood. Estimates are comparable only if all fields are equal."""

    likelihood_samples: int
    likelihood_examples: int
    likelihood_precision: Literal["float32", "bfloat16"]

    def __str__(self) -> str:
        return (
            f"{self.likelihood_samples:,} importance samples in {self.likelihood_precision}, "
            f"on {self.likelihood_examples:,} test examples"
        )


class LogLikelihood(Section):
    log_likelihood: float
    protocol: LikelihoodProtocol
