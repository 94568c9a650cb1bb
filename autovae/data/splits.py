"""The masked splits of a data set that a model is trained and scored on."""

from dataclasses import dataclass, replace

from torch import Tensor

from autovae.config.design import MaskSettings
from autovae.data.dataset import Dataset
from autovae.data.duplicates import create_permutation, hold_out
from autovae.data.examples import Examples
from autovae.data.masks import draw_masks
from autovae.runtime.errors import UserError
from autovae.runtime.seeding import CPU, use_seed

EXTRA_MASK_COUNT = 10_000
WITHHELD_RATE, MAX_WITHHELD_EXAMPLES = 0.25, 4000


@dataclass(frozen=True)
class Splits:
    """Masked values are absent, so they cannot reach training, imputation or selection."""

    train: Examples
    validation: Examples | None
    test: Examples
    # Further masks for the encoder's input in training, so that it learns to impute.
    extra_masks: Tensor | None
    # Masks that withhold some observed validation values, on which imputers can be compared.
    withheld_masks: Tensor | None


def create_splits(
    data: Dataset, mask: MaskSettings | None, validation_fraction: float, binarize: bool = False
) -> Splits:
    """The splits do not depend on a run's seed, so runs differ only in their training."""

    def draw_split_masks(purpose: int, rate: float, count: int) -> Tensor:
        assert mask
        return draw_masks(mask.name, rate, count, data.schema.mask_shape, [mask.seed, purpose])

    if mask and mask.name == "ising" and not data.schema.is_image:
        raise UserError("mask=ising masks regions of an image. For a table, use mask=random.")
    train, test = data.train, data.test
    if mask:  # either split may have no missing values
        train, test = (replace(split, observed_mask=split.get_mask()) for split in (train, test))
    if mask and mask.rate:  # `apply_mask` moves a mask to its examples, which may be on the host
        train = train.apply_mask(draw_split_masks(0, mask.rate, len(train)))
        test = test.apply_mask(draw_split_masks(1, mask.rate, len(test)))
    validation = None
    if validation_fraction:
        train, validation = _split_validation(train, validation_fraction, data.copy_groups)
    if binarize:  # once and on the CPU; training batches are binarized in each step
        if not data.schema.is_bounded:
            raise UserError("dataset.binarise needs values in [0, 1]. Use likelihood=bernoulli.")
        with use_seed(CPU, "binarise"):
            test = test.to(CPU).binarize().to(data.device)
            validation = validation and validation.to(CPU).binarize().to(data.device)
    extra_masks = withheld_masks = None
    if mask and mask.extra_rate:
        extra_masks = draw_split_masks(2, mask.extra_rate, EXTRA_MASK_COUNT).to(data.device)
    if mask and validation:
        withheld_count = min(MAX_WITHHELD_EXAMPLES, len(validation))
        withheld_masks = draw_split_masks(3, WITHHELD_RATE, withheld_count).to(data.device)
    return Splits(train, validation, test, extra_masks, withheld_masks)


def _split_validation(
    examples: Examples, fraction: float, copy_groups: Tensor | None
) -> tuple[Examples, Examples]:
    order, count = create_permutation(len(examples)), round(fraction * len(examples))
    train_indices, validation_indices = hold_out(order, count, copy_groups)
    if not (len(train_indices) and len(validation_indices)):
        raise UserError(
            f"train.validation={fraction} of {len(examples)} examples leaves a split empty."
        )
    return examples[train_indices], examples[validation_indices]
