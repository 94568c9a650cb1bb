"""The settings that determine a trained model.

A field has a default here only if it may not apply, or if runs were stored before it existed. A
new one's default is None, which is left out of a run's id and row, so adding it changes neither.
"""

import math
from typing import Annotated, Literal, Self

from pydantic import (
    AfterValidator,
    Field,
    FiniteFloat,
    StrictInt,
    model_validator,
)

from autovae.config.pairs import PairGroup, format_pairs, parse_pairs
from autovae.config.section import (
    FalseAsNone,
    ImageSide,
    LayerWidth,
    OpenSection,
    PositiveFloat,
    PrecisionChoice,
    SampleCount,
    Section,
    Seed,
)


class DatasetSettings(Section):
    name: str
    size: ImageSide | tuple[ImageSide, ImageSide] | None = None
    channels: Literal["first", "last"] | None = None
    key: str | None = None
    binarise: Annotated[bool | None, FalseAsNone] = None
    modality: Literal["image", "table"] | None = None
    value_range: tuple[FiniteFloat, FiniteFloat] | None = None


class LikelihoodSettings(OpenSection):
    logit_bound: PositiveFloat | None = None
    scale_floor: PositiveFloat | None = None
    scale_cap: PositiveFloat | None = None
    concentration_floor: Annotated[float, Field(ge=1e-6, lt=1)] | None = None
    concentration_cap: Annotated[float, Field(gt=1, le=1e6)] | None = None
    margin: Annotated[float, Field(ge=1e-6, lt=0.5)] | None = None

    @model_validator(mode="after")
    def _validate_order(self) -> Self:
        return self._require_ascending("scale_floor", "scale_cap")


class LatentSettings(Section):
    """The limits that keep a posterior trainable."""

    scale_floor: Annotated[float, Field(ge=1e-6, lt=0.5)]
    initial_scale: PositiveFloat
    scale_cap: PositiveFloat
    loc_cap: PositiveFloat
    compress_tails: bool

    @model_validator(mode="after")
    def _validate_order(self) -> Self:
        return self._require_ascending("scale_floor", "initial_scale", "scale_cap")


class DegreesOfFreedom(Section):
    """ν, for designs with Student-t nodes."""

    prior: Literal["learned", "shared"] | Annotated[float, Field(ge=1, le=1000)]
    floor: Annotated[float, Field(gt=2)]  # so that every prior with a finite KL will do
    initial: PositiveFloat
    cap: Annotated[float, Field(le=1000)]

    @model_validator(mode="after")
    def _validate_order(self) -> Self:
        return self._require_ascending("floor", "initial", "cap")


class MaskSettings(Section):
    """Which pixels are masked, and how the model handles them."""

    name: Literal["ising", "random", "given"]
    rate: Annotated[float, Field(ge=0, le=0.99)]
    seed: Seed
    encoder_sees_mask: bool
    correct_residuals: bool
    extra_rate: Literal[0] | Annotated[float, Field(ge=0.01, le=0.99)]

    @model_validator(mode="after")
    def _validate_rate(self) -> Self:
        if not (self.rate == 0 if self.name == "given" else self.rate >= 0.01):
            raise ValueError("mask.rate is 0 with mask=given, and at least 0.01 otherwise")
        return self


class FlowSettings(Section):
    steps: Annotated[StrictInt, Field(ge=1, le=64)]
    hidden: Annotated[StrictInt, Field(ge=1, le=4096)]
    context: Annotated[StrictInt, Field(ge=1, le=4096)]


class MixtureSettings(Section):
    components: Annotated[StrictInt, Field(ge=2, le=10_000)]


class DivergenceSettings(OpenSection):
    """The objective. Its class decides which of these it takes, and checks their combination."""

    alpha: float = 1.0
    samples: SampleCount = 1
    beta: Annotated[float, Field(ge=0, allow_inf_nan=False)] = 1.0
    gradient_samples: SampleCount | None = None
    dreg: Annotated[bool | None, FalseAsNone] = None
    temperature: PositiveFloat | None = None
    kind: str | None = None
    group_size: Annotated[StrictInt, Field(ge=2, le=4096)] | None = None

    @model_validator(mode="after")
    def _validate_alpha(self) -> Self:
        if math.isnan(self.alpha):
            raise ValueError("alpha must be a number, not nan")
        return self


class ModelSettings(OpenSection):
    encoder: tuple[LayerWidth, ...] | None = None
    decoder: tuple[LayerWidth, ...] | None = None
    activation: Literal["relu", "tanh", "elu", "gelu", "silu"] | None = None
    hidden: LayerWidth | None = None


class TrainSettings(Section):
    epochs: Annotated[StrictInt, Field(ge=1, le=1_000_000)]
    batch_size: Annotated[StrictInt, Field(ge=1)]
    lr: PositiveFloat
    clip_norm: Annotated[float, Field(gt=0)]
    precision: PrecisionChoice
    validation: Annotated[float, Field(ge=0, le=0.9)]
    patience: Annotated[StrictInt, Field(ge=1)] | None = None
    warmup: Annotated[Annotated[float, Field(gt=0, le=1)] | None, FalseAsNone] = None
    schedule: Literal["iwae"] | None = None
    adam_eps: PositiveFloat | None = None

    @model_validator(mode="after")
    def _validate_patience(self) -> Self:
        if self.patience and not self.validation:
            raise ValueError("patience needs train.validation above 0")
        return self


class Design(Section):
    """Everything, except the data's content, that determines a trained model."""

    dataset: DatasetSettings
    likelihood: LikelihoodSettings
    pairs: Annotated[str, AfterValidator(lambda text: format_pairs(parse_pairs(text)))]
    latent: LatentSettings
    divergence: DivergenceSettings
    model: ModelSettings
    train: TrainSettings
    seed: Seed
    df: DegreesOfFreedom | None = None
    mask: MaskSettings | None = None
    plugin_code: str | None = None  # a fingerprint of the user's own classes
    flow: FlowSettings | None = None
    mixture: MixtureSettings | None = None
    # The options of a plugin family, for each of its nodes on that side, or of a `Prior` class.
    posterior: OpenSection | None = None
    prior: OpenSection | None = None

    @property
    def groups(self) -> list[PairGroup]:
        return parse_pairs(self.pairs)

    @property
    def has_prior_class(self) -> bool:
        """Whether the `prior` section names a `Prior` class, and not a family in `pairs`."""
        return self.prior is not None and all(self.prior.name != g.prior for g in self.groups)

    @property
    def learned_prior(self) -> OpenSection | None:
        """The `Prior` class over the nodes' standard priors, if there is one, with its options."""
        if self.mixture:  # its one option has a section of its own
            return OpenSection(name="mixture", **self.mixture.model_dump())
        return self.prior if self.has_prior_class else None

    def __str__(self) -> str:
        options = self.divergence.model_dump(include={"kind", "alpha"}, exclude_defaults=True)
        options_text = ", ".join(f"{key} {value}" for key, value in options.items())
        mask_text = f" with {self.mask.name} mask_text" if self.mask else ""
        parts = [
            f"{self.dataset.name}{mask_text}: {self.pairs}",
            self.flow and f"{self.flow.steps} flow steps",
            self.learned_prior and f"{self.learned_prior.name} prior",
            f"{self.likelihood.name} likelihood",
            self.divergence.name + (options_text and f" ({options_text})"),
            f"seed {self.seed}",
        ]
        return ", ".join(str(part) for part in parts if part)
