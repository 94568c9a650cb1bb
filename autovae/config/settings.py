"""The settings of each command: where and how work is done, and what is measured."""

from pathlib import Path
from typing import Annotated, Any, Literal

from pydantic import (
    Field,
    StrictInt,
)

from autovae.config.design import Design
from autovae.config.section import (
    Device,
    PrecisionChoice,
    SampleCount,
    Section,
    Seed,
    StudyName,
    UserPath,
)


class MetricsSettings(Section):
    network: Literal["inception_tv", "inception_fid"] | None
    weights: UserPath | None
    samples: Annotated[StrictInt, Field(ge=2, le=1_000_000)] | None
    reference: Literal["train", "test"]
    precision: PrecisionChoice
    likelihood_samples: SampleCount | None = None
    likelihood_examples: Annotated[StrictInt, Field(ge=1)] | None = None


class ExecutionSettings(Section):
    """Where and how work is done. None of it is part of a run's id."""

    device: Device
    output_dir: UserPath
    data_dir: UserPath | None  # with dataset=custom, its path
    plugins: UserPath | None
    force: bool


class RunSettings(ExecutionSettings):
    design: Design
    automatic: frozenset[
        str
    ]  # the `train` settings that hold a placeholder until the data are loaded
    metrics: MetricsSettings
    compile: bool | Literal["auto"]
    cuda_graph: bool
    checkpoint_seconds: Annotated[float, Field(ge=0)]
    tensorboard: bool
    published: UserPath | None


class EvaluateSettings(ExecutionSettings):
    run: UserPath
    metrics: MetricsSettings


class InferenceSettings(Section):
    """For the subcommands that use a trained model."""

    run: UserPath
    output: UserPath
    output_dir: UserPath
    device: Device
    plugins: UserPath | None
    seed: Seed = 0
    n: Annotated[StrictInt, Field(ge=1, le=1_000_000_000)] = 1
    input: UserPath = Path()
    key: str | None = None
    samples: SampleCount = 1
    uncertainty: bool = False
    draws: Annotated[StrictInt, Field(ge=0, le=100)] = 0
    overwrite: bool


class SelectionMetric(Section):
    """The metric by which a search compares designs, whatever their training objectives."""

    objective: Literal["bound", "fid", "kid", "ssim"]
    alpha: float
    samples: SampleCount

    @property
    def sign(self) -> int:
        """+1 if the metric is maximized, and -1 if it is minimized."""
        return -1 if self.objective in ("fid", "kid") else 1

    @property
    def is_elbo(self) -> bool:
        return self.alpha == 1 or self.samples == 1

    def __str__(self) -> str:
        if self.objective != "bound":
            return self.objective.upper()
        return "ELBO" if self.is_elbo else f"VR bound (alpha {self.alpha:g}, K {self.samples})"


class SearchSettings(Section):
    space: Literal["pairs", "wide", "architecture"]
    pairs: Annotated[tuple[str, ...], Field(min_length=1)]
    objective: Literal["bound", "fid", "kid", "ssim"]
    alpha: Annotated[float, Field(ge=0)] | None  # below 0 it is not a lower bound
    samples: SampleCount | None
    validation: Annotated[float, Field(gt=0, le=0.9)]
    trial_epochs: Annotated[StrictInt, Field(ge=1)] | None
    finalists: Annotated[StrictInt, Field(ge=1)]
    seeds: Annotated[StrictInt, Field(ge=1, le=1000)]


class StudySettings(Section):
    """Under `hydra.sweeper`, with the names that Hydra's Optuna sweeper gives them."""

    n_trials: Annotated[StrictInt, Field(ge=1, le=100_000)]
    n_jobs: Annotated[StrictInt, Field(ge=1)]
    storage: str | None
    study_name: StudyName | None


class ReportSettings(Section):
    output_dir: UserPath
    input: UserPath | tuple[UserPath, ...] | None
    published: UserPath | None
    where: dict[str, Any]
    output: UserPath | None
    overwrite: bool
    include_examples: bool


class TableSettings(ReportSettings):
    table: Literal["table6", "table1", "table2", "claims", "methods", "searches"] | None
    format: Literal["terminal", "markdown", "latex", "csv", "html"] | None
