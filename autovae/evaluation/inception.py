"""Inception-v3 features from either of two networks, whose scores are not comparable."""

import pickle
from collections.abc import Iterable
from pathlib import Path

import torch
from safetensors import SafetensorError
from safetensors.torch import load_file
from torch import Tensor, nn
from torch.nn.functional import interpolate
from torch_fidelity.feature_extractor_inceptionv3 import FeatureExtractorInceptionV3
from torchvision.models import Inception3

from autovae.evaluation.inception_fusion import fuse_convolutions
from autovae.runtime.devices import Precision, use_precision
from autovae.runtime.errors import DamagedFileError
from autovae.runtime.files import compute_fingerprint, get_cache_directory
from autovae.runtime.progress import Progress

# Small enough on a CPU for the activations to stay in cache.
BATCH_SIZES = {"cpu": 8, "cuda": 250}


class TorchvisionInception(nn.Module):
    """torchvision's network, with the ImageNet weights of `timm/inception_v3.tv_in1k`."""

    def __init__(self, weights: Path) -> None:
        super().__init__()
        with torch.device("meta"):
            self.network = Inception3(aux_logits=False, init_weights=False)
        self.network.load_state_dict(load_file(weights), assign=True)
        self.network.fc = nn.Identity()

    def forward(self, images: Tensor) -> Tensor:
        scaled = interpolate(images / 127.5 - 1, (299, 299), mode="bilinear")
        features: Tensor = self.network(scaled)
        return features


class FidelityInception(nn.Module):
    """torch-fidelity's port of the 2015 TensorFlow network: the one behind published FIDs."""

    def __init__(self, weights: Path) -> None:
        super().__init__()
        # torch-fidelity would execute pickled code in the file, so this verifies that it has none.
        torch.load(weights, weights_only=True)
        self.network = FeatureExtractorInceptionV3("inception", ["2048"], str(weights))

    def forward(self, images: Tensor) -> Tensor:
        features: Tensor = self.network(images)[0]
        return features


NETWORKS = {"inception_tv": TorchvisionInception, "inception_fid": FidelityInception}


class FeatureNetwork:
    """A network with its weights and precision. `label` includes a hash of the weights."""

    def __init__(
        self, name: str, weights: Path, precision: Precision, device: torch.device
    ) -> None:
        self.name, self.weights, self.precision, self.device = name, weights, precision, device
        self.label = f"{name}@{compute_fingerprint(weights.read_bytes())[:6]}"
        self._module: nn.Module | None = None

    def load(self) -> nn.Module:
        """Build the network on first use: a run that already has its scores needs only `label`."""
        if self._module is not None:
            return self._module
        try:
            with torch.random.fork_rng([]):
                module = NETWORKS[self.name](self.weights).eval().requires_grad_(False)
        except (SafetensorError, pickle.UnpicklingError, EOFError, RuntimeError, OSError) as error:
            raise DamagedFileError(
                f"{self.weights} is damaged, or is not the weights of {self.name}. "
                "Delete it, or name another file with metrics.weights."
            ) from error
        fuse_convolutions(module, self.device, getattr(torch, self.precision))
        self._module = module
        return module

    @torch.no_grad()
    def compute_features(self, chunks: Iterable[Tensor], count: int, title: str) -> Tensor:
        """Return 2,048 features for each of `count` uint8 images with 1 or 3 channels."""
        module, result, offset = self.load(), torch.empty(count, 2048, device=self.device), 0
        with Progress(title, count, "image") as progress:
            for chunk in chunks:
                for images in chunk.split(BATCH_SIZES[self.device.type]):
                    rgb = images.to(self.device).expand(-1, 3, -1, -1)
                    rgb = rgb.contiguous(memory_format=torch.channels_last)
                    with use_precision(self.precision, self.device):
                        result[offset : offset + len(images)] = module(rgb)
                    offset += len(images)
                    progress.advance(len(images))
        return result.cpu()

    def get_cache_path(self, images: Tensor) -> Path:
        """Return the cache file for the features of `images`, named by a hash of all inputs."""
        content = images.cpu().contiguous().numpy().data
        key = compute_fingerprint(
            self.label, self.precision, self.device.type, str(images.shape), content
        )
        return get_cache_directory() / "features" / f"{key}.safetensors"
