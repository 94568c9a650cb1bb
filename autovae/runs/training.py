"""Training a run that has no result yet, and writing its directory."""

import math
from contextlib import nullcontext

from autovae.config.settings import RunSettings
from autovae.data.dataset import Dataset
from autovae.data.splits import Splits
from autovae.evaluation import figures as pictures
from autovae.evaluation.scores import score_model
from autovae.inference.serialization import save_model
from autovae.model.vae import VAE
from autovae.runs.directory import RunDirectory
from autovae.runs.executor import Execution
from autovae.runs.record import Record, TrainingSummary
from autovae.runtime.devices import describe_device
from autovae.runtime.version import __version__
from autovae.training.tensorboard import open_summary_writer
from autovae.training.trainer import Trainer


def train_and_record(
    record: Record,
    model: VAE,
    splits: Splits,
    data: Dataset,
    directory: RunDirectory,
    settings: RunSettings,
) -> Execution[Record]:
    """Complete `record`, which is written last: a directory that has one is complete."""
    directory.write_config(record.design, record.data_dir)
    try:
        trainer = Trainer(model, splits, settings)
        writer = (
            open_summary_writer(directory.tensorboard) if settings.tensorboard else nullcontext()
        )
        with writer as epoch_callback:
            yield from trainer.run(directory.checkpoint, epoch_callback)
        save_model(model, directory.weights)
        directory.write_curve(trainer.history.curve)
        pictures.save_curve(trainer.history.curve, directory.get_figure_path("curve"))
        result = (
            _describe_divergence(trainer.error)
            if trainer.error
            else _score(model, splits, data, directory)
        )
    except Exception as error:
        failure = {"status": "failed", "error": f"{type(error).__name__}: {error}"}
        directory.write_record(record.model_copy(update=failure))
        raise
    record = record.model_copy(update={"training": _summarize_training(trainer), **result})
    directory.write_record(record)
    directory.checkpoint.unlink(missing_ok=True)
    return record


def _summarize_training(trainer: Trainer) -> TrainingSummary:
    return TrainingSummary(
        epochs_trained=trainer.history.epoch_count,
        kept_epoch=trainer.history.best_epoch,
        train_seconds=round(trainer.history.seconds, 3),
        device=describe_device(trainer.model.device),
        precision=trainer.precision,
        compiled=trainer.is_compiled,
        version=__version__,
        bound_alpha=trainer.model.objective.bound_alpha,
    )


def _score(model: VAE, splits: Splits, data: Dataset, directory: RunDirectory) -> dict[str, object]:
    scores = score_model(model, splits, data)
    if not all(map(math.isfinite, scores.model_dump(exclude_none=True).values())):
        return _describe_divergence("The objective was not finite on the test set.")
    if model.schema.is_image:
        pictures.save_samples(model, directory.get_figure_path("samples"))
        path = directory.get_figure_path("reconstructions")
        pictures.save_reconstructions(model, splits.test, data.test, path)
    return {"scores": scores}


def _describe_divergence(cause: str) -> dict[str, object]:
    return {"status": "diverged", "error": f"{cause} Try a lower train.lr."}
