"""Training a model on data in memory, with no Hydra, directory or lock."""

from torch import Tensor

from autovae.config.settings import RunSettings
from autovae.data.arrays import LazyArray, Values
from autovae.data.custom import create_dataset
from autovae.data.raw_splits import RawSplits
from autovae.data.splits import create_splits
from autovae.distributions.likelihoods import takes_reals
from autovae.inference.defaults import resolve_defaults
from autovae.inference.serialization import create_model, validate_components
from autovae.inference.trained_model import TrainedModel
from autovae.runtime.devices import choose_device
from autovae.runtime.errors import UserError
from autovae.training.limits import validate_training_size
from autovae.training.trainer import Trainer


def fit_model(values: Values, settings: RunSettings) -> TrainedModel:
    """Train `settings.design` on all of `values`, and return the model on the CPU."""
    design, device = settings.design, choose_device(settings.device)
    validate_components(design)
    array = LazyArray.from_values(values.cpu() if isinstance(values, Tensor) else values)
    if len(array.shape) > 4:
        raise UserError(f"data has shape {array.shape}. Give a table, or a batch of images.")
    raw, standardize = RawSplits("data", [array], []), takes_reals(design.likelihood.name)
    data = create_dataset(raw, design.dataset, standardize, test_fraction=0).to(device)
    design = resolve_defaults(design, settings.automatic, data)
    binarize = bool(design.dataset.binarise)
    splits = create_splits(data, design.mask, design.train.validation, binarize)
    model = create_model(design, data.schema)
    validate_training_size(model, len(splits.train), device)
    trainer = Trainer(model.to(device), splits, settings.model_copy(update={"design": design}))
    for _ in trainer.run():
        pass
    if trainer.error:
        raise UserError(f"Training diverged. {trainer.error} Try a lower train.lr.")
    model.zero_grad()
    return TrainedModel(model).cpu().eval()
