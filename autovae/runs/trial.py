"""Measuring the designs of a search, all by one selection metric."""

import math
from dataclasses import replace
from pathlib import Path

from pydantic import ValidationError

from autovae.config.design import Design
from autovae.config.section import Section
from autovae.config.settings import SelectionMetric
from autovae.data.examples import Examples
from autovae.evaluation.bounds import compute_bounds
from autovae.evaluation.images import reconstruct_examples
from autovae.evaluation.scores import compute_mean_ssim
from autovae.inference.serialization import load_model
from autovae.model.components import create_objective
from autovae.model.vae import VAE
from autovae.runs.executor import Execution
from autovae.runs.job import Job
from autovae.runs.locking import run_exclusively
from autovae.runs.record import Record
from autovae.runtime.files import write_text
from autovae.runtime.seeding import use_seed
from autovae.training.trainer import Trainer


class TrialResult(Section):
    value: float | None  # None if the design diverged


def read_trial_result(path: Path) -> TrialResult | None:
    try:
        return TrialResult.model_validate_json(path.read_bytes())
    except (FileNotFoundError, ValidationError):
        return None  # so it is measured again


def train_and_validate(
    job: Job, metric: SelectionMetric, path: Path, similar_run_count: int
) -> Execution[TrialResult]:
    """Train and measure on validation data. The test set is not read, and no row is written."""

    def execute() -> Execution[TrialResult]:
        if result := read_trial_result(path):
            return result
        model, splits, checkpoint = (
            job.create_untrained_model(),
            job.splits,
            path.with_suffix(".safetensors"),
        )
        assert splits.validation
        trainer = Trainer(model, splits, job.settings, similar_run_count)
        yield from trainer.run(checkpoint)
        value = None if trainer.error else _measure(model, splits.validation, metric, job)
        result = _write_trial_result(value, path)
        checkpoint.unlink(missing_ok=True)
        return result

    return run_exclusively(path.with_suffix(".lock"), execute())


def measure_on_test_set(
    job: Job, record: Record, metric: SelectionMetric, path: Path
) -> TrialResult:
    if column := find_equivalent_column(metric, record.design):  # so that it agrees with the tables
        return _write_trial_result(getattr(record.scores, column), path)
    model = load_model(job.directory.weights).to(job.device)
    return _write_trial_result(_measure(model, job.splits.test, metric, job), path)


def find_equivalent_column(metric: SelectionMetric, design: Design) -> str | None:
    """The score in the row of `design` that already is `metric`, if there is one."""
    if metric.objective != "bound":
        return None
    if metric.is_elbo:
        return "elbo"
    objective = create_objective(design.divergence)
    is_same = (metric.alpha, metric.samples) == (objective.bound_alpha, objective.samples)
    return "vr_bound" if is_same else None


def _write_trial_result(value: float | None, path: Path) -> TrialResult:
    result = TrialResult(value=value if value is not None and math.isfinite(value) else None)
    write_text(path, result.model_dump_json())
    return result


def _measure(model: VAE, examples: Examples, metric: SelectionMetric, job: Job) -> float | None:
    with use_seed(model.device, "yardstick"):
        if metric.objective == "bound":
            means = compute_bounds(model, examples, metric.alpha, metric.samples).compute_means()
            return means["elbo" if metric.is_elbo else "vr_bound"]
        data = replace(job.data, test=examples.to(model.device))
        if metric.objective == "ssim":
            return compute_mean_ssim(reconstruct_examples(model, examples), data)
    settings = job.settings.metrics.model_copy(update={"reference": "test"})
    scorer = job.resources.get_scorer(settings, data, required=True)
    assert scorer
    distance: float = getattr(scorer.score(model), metric.objective)
    return distance
