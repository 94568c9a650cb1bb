"""The scores that are computed for every run."""

import torch
from torch import Tensor

from autovae.data.dataset import Dataset
from autovae.data.examples import Examples
from autovae.data.splits import Splits
from autovae.distributions.student_t import StudentT
from autovae.evaluation.bounds import compute_bounds, iterate_posteriors
from autovae.evaluation.images import reconstruct_examples
from autovae.evaluation.imputation import impute
from autovae.evaluation.score_types import Scores
from autovae.evaluation.ssim import WINDOW_SIZE, compute_ssim
from autovae.model.vae import VAE
from autovae.runtime.seeding import use_seed

ACTIVE_VARIANCE = 0.01

ScoreValues = dict[str, float | None]


@torch.no_grad()
def score_model(model: VAE, splits: Splits, truth: Dataset) -> Scores:
    """Score the model on `splits`, comparing its images with the complete ones in `truth`."""
    objective, test = model.objective, splits.test
    with use_seed(model.device, model.design.seed, "test"):
        bounds = compute_bounds(model, test, objective.bound_alpha, objective.samples)
        scores: ScoreValues = {**bounds.compute_means()}
        reconstructions = reconstruct_examples(model, test)
        scores["ssim"] = compute_mean_ssim(reconstructions, truth)
        scores["active_nodes"] = count_active_nodes(model, test)
        scores |= _summarize_degrees_of_freedom(model, test)
        if model.design.mask and model.design.mask.rate:
            scores |= _score_imputation(model, test, reconstructions, truth)
    with use_seed(model.device, model.design.seed, "held out"):
        scores |= _score_validation_data(model, splits)
    return Scores.model_validate(scores)


def _score_imputation(
    model: VAE, test: Examples, reconstructions: Tensor, truth: Dataset
) -> ScoreValues:
    assert test.observed_mask is not None
    methods = {
        "single": reconstructions,
        "weighted": impute(model, test, correct=False).images,
        "mean_fill": test.fill_missing(model.fill),
    }
    if model.residual_covariance is not None:
        methods["corrected"] = impute(model, test).images
    scores: ScoreValues = {}
    scored_mask = truth.test.get_mask() - test.observed_mask
    for method, images in methods.items():
        scores[f"ssim_{method}"] = compute_mean_ssim(images, truth)
        scores[f"rmse_{method}"] = _compute_rmse(images, truth.test, scored_mask)
    return scores


def _score_validation_data(model: VAE, splits: Splits) -> ScoreValues:
    """Return the scores for model selection. The RMSE is on observed values that are withheld."""
    if not (examples := splits.validation):
        return {}
    bounds = compute_bounds(model, examples, 1, 1)
    scores: ScoreValues = {"validation_elbo": bounds.compute_means()["elbo"]}
    if (input_mask := splits.withheld_masks) is not None:
        examples = examples.get_batch(slice(len(input_mask)))
        assert examples.observed_mask is not None
        images = impute(model, examples.apply_mask(input_mask)).images
        withheld_mask = examples.observed_mask * (1 - input_mask)
        scores["validation_rmse"] = _compute_rmse(images, examples, withheld_mask)
    return scores


def count_active_nodes(model: VAE, examples: Examples) -> int:
    """Count the nodes whose posterior mean has a variance above 0.01 (Burda et al., 2016)."""
    centers = [posterior.center for _, posterior in iterate_posteriors(model, examples, 1)]
    return int((torch.cat(centers).var(0, correction=0) > ACTIVE_VARIANCE).sum())


def _summarize_degrees_of_freedom(model: VAE, examples: Examples) -> ScoreValues:
    scores: ScoreValues = {}
    if model.latent.prior_df and model.prior.uses_standard_families:
        scores["prior_df"] = model.latent.prior_df().item()
    if model.design.df:
        posteriors = iterate_posteriors(model, examples, 1)
        groups = (group for _, posterior in posteriors for group in posterior.groups)
        if dfs := [group.q.df.flatten() for group in groups if isinstance(group.q, StudentT)]:
            scores["posterior_df"] = torch.cat(dfs).median().item()
    return scores


def has_ssim(data: Dataset) -> bool:
    return data.has_complete_images and min(data.shape[1:]) >= WINDOW_SIZE


def compute_mean_ssim(images: Tensor, truth: Dataset) -> float | None:
    """Return the mean SSIM between `images` and the test images, or None if it is undefined."""
    if not has_ssim(truth):
        return None
    both = (rows.view(-1, *truth.shape) for rows in (images, truth.test.values))
    return compute_ssim(*both).double().mean().item()


def _compute_rmse(images: Tensor, truth: Examples, mask: Tensor) -> float | None:
    if not mask.any():
        return None
    squared_error = ((images - truth.to_floats()) ** 2 * mask).sum(1).double().sum()
    return (squared_error / mask.sum()).sqrt().item()
