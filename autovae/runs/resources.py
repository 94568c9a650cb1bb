"""The data set and feature networks that the runs of one command share."""

from functools import cache, lru_cache, partial
from pathlib import Path

import torch

from autovae.config.design import DatasetSettings, Design
from autovae.config.settings import MetricsSettings
from autovae.data.dataset import Dataset
from autovae.data.loading import load_dataset
from autovae.data.splits import Splits, create_splits
from autovae.distributions.likelihoods import takes_reals
from autovae.evaluation.inception import FeatureNetwork
from autovae.evaluation.inception_weights import WeightsUnavailableError, find_weights
from autovae.evaluation.log_likelihood import create_likelihood_protocol
from autovae.evaluation.sample_quality import SampleScorer
from autovae.runs.optional_metrics import OptionalMetrics
from autovae.runs.output_paths import list_training_paths, validate_output_paths
from autovae.runtime.devices import choose_precision
from autovae.runtime.progress import log_message


class Resources:
    """Keeps the latest data set and every feature network for as long as it lives."""

    def __init__(self) -> None:
        self._load_dataset = lru_cache(maxsize=1)(_load_dataset)
        self._create_splits = lru_cache(maxsize=1)(create_splits)
        self._load_feature_network = cache(_load_feature_network)
        self.validate_output_directory = lru_cache(maxsize=1)(_validate_output_directory)

    def load_dataset(
        self,
        design: Design,
        data_dir: Path,
        device: torch.device,
        expected_fingerprint: str | None = None,
    ) -> Dataset:
        standardize = data_dir.is_file() and takes_reals(design.likelihood.name)  # perhaps a table
        return self._load_dataset(
            design.dataset, data_dir, standardize, device, expected_fingerprint
        )

    def get_splits(self, data: Dataset, design: Design) -> Splits:
        binarise = bool(design.dataset.binarise)
        return self._create_splits(data, design.mask, design.train.validation, binarise)

    def get_optional_metrics(
        self, metrics: MetricsSettings, data: Dataset, design: Design, required: bool = False
    ) -> OptionalMetrics:
        scorer = self.get_scorer(metrics, data, required)
        likelihood = create_likelihood_protocol(metrics, data.test, data.device)
        return OptionalMetrics(
            scorer, likelihood, partial(self.get_splits, data, design), data.device
        )

    def get_scorer(
        self, metrics: MetricsSettings, data: Dataset, required: bool = False
    ) -> SampleScorer | None:
        if not (
            data.has_complete_images and data.schema.supports_image_files and len(data.test) > 1
        ):
            return None
        network = self._load_feature_network(metrics, data.device, required)
        return SampleScorer(network, data, metrics) if network else None


def _load_dataset(
    settings: DatasetSettings,
    data_dir: Path,
    standardize: bool,
    device: torch.device,
    expected_fingerprint: str | None,
) -> Dataset:
    return load_dataset(settings, data_dir, standardize, expected_fingerprint).to(device)


def _validate_output_directory(output_dir: Path, dataset_name: str, data_dir: Path) -> None:
    protected_paths = list_training_paths(dataset_name, data_dir)
    directories = [output_dir, *(output_dir / name for name in ("runs", "searches", "sweeps"))]
    validate_output_paths(f"output_dir={output_dir}", protected_paths, directories=directories)


def _load_feature_network(
    metrics: MetricsSettings, device: torch.device, required: bool
) -> FeatureNetwork | None:
    if metrics.network is None:
        return None
    try:
        weights = find_weights(metrics.network, metrics.weights)
    except WeightsUnavailableError as error:
        if required or metrics.network == "inception_fid":
            raise
        log_message(
            f"{error} FID and KID will be left empty; `autovae evaluate` fills them in later."
        )
        return None
    precision = choose_precision(metrics.precision, device)
    return FeatureNetwork(metrics.network, weights, precision, device)


@cache
def get_shared_resources() -> Resources:
    """One for the process, so that the jobs of a sweep load their data once."""
    return Resources()
