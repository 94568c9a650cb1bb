"""`evaluate`: giving a trained run the scores that it lacks, or with `force` all of them again."""

import torch

from autovae.config.settings import EvaluateSettings
from autovae.data.loading import resolve_data_directory
from autovae.evaluation.scores import score_model
from autovae.inference.serialization import load_model
from autovae.runs.directory import RunDirectory
from autovae.runs.executor import Execution, execute_run
from autovae.runs.job import Outcome
from autovae.runs.locking import modify_run
from autovae.runs.resources import Resources
from autovae.runs.results import validate_results_file
from autovae.runtime.devices import choose_device
from autovae.runtime.errors import UserError
from autovae.runtime.plugins import use_plugins


def evaluate_run(settings: EvaluateSettings, resources: Resources) -> Outcome:
    directory = RunDirectory.find(settings.run, settings.output_dir)
    use_plugins(settings.plugins)
    device = choose_device(settings.device)
    if directory.output_dir:
        validate_results_file(directory.output_dir)
    return execute_run(
        device, modify_run(directory, _score(directory, settings, resources, device))
    )


def _score(
    directory: RunDirectory, settings: EvaluateSettings, resources: Resources, device: torch.device
) -> Execution[Outcome]:
    yield
    record = directory.read_record()
    if record.status != "ok":
        raise UserError(f"Run {record.run_id} {record.status}, so there is nothing to score.")
    requested_path = settings.data_dir or (record.data_dir if record.data_dir.exists() else None)
    if record.design.dataset.name == "custom" and not requested_path:
        raise UserError(
            f"data_dir={record.data_dir} of run {record.run_id} does not exist. "
            "Set data_dir=<path> to the training data."
        )
    data_dir = resolve_data_directory(requested_path)
    data = resources.load_dataset(record.design, data_dir, device, record.data_fingerprint)
    if data.fingerprint != record.data_fingerprint:
        raise UserError(
            f"The {record.design.dataset.name} data in {data_dir} are not those that run "
            f"{record.run_id} was trained on. Set data_dir=<path> to the training data."
        )
    metrics = resources.get_optional_metrics(settings.metrics, data, record.design, required=True)
    if settings.force:
        scores = score_model(load_model(directory.weights).to(device), metrics.get_splits(), data)
        directory.write_record(record := record.model_copy(update={"scores": scores}))
    return Outcome(metrics.add_scores(record, directory, settings.force), directory, is_cached=True)
