"""FID and KID of a model's samples, from one feature pass."""

from contextlib import suppress

import torch
from torch import Tensor

from autovae.config.settings import MetricsSettings
from autovae.data.dataset import Dataset
from autovae.data.examples import Examples, convert_to_bytes
from autovae.evaluation.distances import compute_distances
from autovae.evaluation.images import generate_examples
from autovae.evaluation.inception import FeatureNetwork
from autovae.evaluation.score_types import ImageProtocol, ImageScores
from autovae.model.vae import VAE
from autovae.runtime.errors import DamagedFileError
from autovae.runtime.seeding import CPU, use_seed
from autovae.runtime.tensors import load_tensors, save_tensors

DEFAULT_SAMPLE_COUNT = 2048


class SampleScorer:
    """Scores any model of one data set under one protocol."""

    def __init__(self, network: FeatureNetwork, data: Dataset, settings: MetricsSettings) -> None:
        self.network, self.shape = network, data.shape
        self.reference: Examples = getattr(data, settings.reference)
        samples = settings.samples or min(DEFAULT_SAMPLE_COUNT, len(self.reference))
        self.protocol = ImageProtocol(
            feature_network=network.label,
            feature_precision=network.precision,
            fid_samples=samples,
            fid_reference=settings.reference,
            fid_reference_samples=min(samples, len(self.reference)),
        )

    def score(self, model: VAE) -> ImageScores:
        real, count = self._load_real_features(), self.protocol.fid_samples
        with use_seed(model.device, model.design.seed, "samples"):
            chunks = generate_examples(model, count)
            images = (convert_to_bytes(rows).view(-1, *self.shape) for rows in chunks)
            features = self.network.compute_features(images, count, "Scoring samples")
        return ImageScores(**compute_distances(features, real)._asdict(), protocol=self.protocol)

    def _load_real_features(self) -> Tensor:
        # A random subset, the same for every run: some data sets are stored class by class.
        with use_seed(CPU, "reference"):
            indices = torch.randperm(len(self.reference))[: self.protocol.fid_reference_samples]
        images = convert_to_bytes(self.reference[indices].values).view(-1, *self.shape)
        path = self.network.get_cache_path(images)
        with suppress(DamagedFileError):
            return load_tensors(path)[0]["features"]
        features = self.network.compute_features([images], len(images), "Scoring real images")
        save_tensors(path, {"features": features}, {})
        return features
