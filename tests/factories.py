"""Small models, data and files for the tests."""

import gzip
import math
import os
import re
import struct
import subprocess
import sys
from functools import cache
from pathlib import Path
from unittest import mock

import numpy as np
import torch
from PIL import Image
from safetensors.torch import save_file

from autovae.config.composition import compose_config, convert_run_settings
from autovae.data.examples import Examples
from autovae.data.schema import create_identity_schema
from autovae.data.sources import read_sample
from autovae.data.splits import Splits
from autovae.inference.serialization import create_model
from autovae.model.priors.prior import StandardPrior
from autovae.training.optimizer import ClippedAdam
from autovae.training.step import StepState

DOCS = Path(__file__).parent.parent / "docs"
SHAPE = (1, 14, 14)
SCHEMA = create_identity_schema(SHAPE)


@cache
def compose_settings(*overrides):
    return convert_run_settings(compose_config(overrides))


def compose_design(*overrides):
    return compose_settings(*overrides).design


def create_small_model(*overrides, pairs=None):
    design = compose_design(
        "model.encoder=[16]", "model.decoder=[16]", "model.latent=4", *overrides
    )
    return create_model(design.model_copy(update={"pairs": pairs}) if pairs else design, SCHEMA)


@cache
def load_small_images():
    """400 real images at half size."""
    return np.ascontiguousarray(read_sample(None)[0][:400, :, ::2, ::2])


def load_small_examples(count):
    return Examples(torch.tensor(load_small_images()[:count]).flatten(1))


def create_color_images(count):
    """(count, 14, 12, 3), each from black to white."""
    planes = load_small_images()[: 3 * count, 0, :, 1:13].reshape(count, 3, 14, 12)
    images = np.ascontiguousarray(planes.transpose(0, 2, 3, 1))
    images[:, 0, :2] = [[0], [255]]
    return images


def write_images(directory, images, save=lambda image, path: Image.fromarray(image).save(path)):
    (directory := Path(directory)).mkdir(parents=True, exist_ok=True)
    for index, image in enumerate(images):
        save(image, directory / f"{index}.png")
    return directory


def write_documented_plugins():
    """The manual's examples that start with the name of a file."""
    text = (DOCS / "extending.md").read_text()
    for name, content in re.findall(r"```\w+\n# (mine/\S+)\n(.*?)```", text, re.S):
        Path(name).parent.mkdir(parents=True, exist_ok=True)
        Path(name).write_text(content)
    return Path("mine")


def encode_idx(images):
    return struct.pack(">4I", 2051, len(images), *images.shape[-2:]) + images.tobytes()


def write_mnist(root, name="MNIST", zipped=False, images=None):
    images = load_small_images() if images is None else images
    directory = Path(root, name, "raw")
    directory.mkdir(parents=True, exist_ok=True)
    for stem, split in (("train", images[:-100]), ("t10k", images[-100:])):
        path = directory / f"{stem}-images-idx3-ubyte{'.gz' if zipped else ''}"
        path.write_bytes(gzip.compress(encode_idx(split)) if zipped else encode_idx(split))
    return directory


def write_inception_weights(directory):
    from torch_fidelity.feature_extractor_inceptionv3 import FeatureExtractorInceptionV3
    from torchvision.models import Inception3

    with (
        mock.patch("torch.load"),
        mock.patch.object(FeatureExtractorInceptionV3, "load_state_dict"),
    ):
        fidelity = FeatureExtractorInceptionV3("inception", ["2048"], "unread")
    torchvision = Inception3(aux_logits=False, init_weights=False)
    torch.manual_seed(0)
    for module in [*fidelity.modules(), *torchvision.modules()]:
        if isinstance(module, torch.nn.Conv2d):
            torch.nn.init.kaiming_normal_(module.weight)
        if isinstance(module, torch.nn.BatchNorm2d):  # not the identity, so folding is tested
            module.running_mean.normal_(0, 0.1)
            module.running_var.uniform_(0.8, 1.2)
    paths = {"inception_fid": directory / "fid.pth", "inception_tv": directory / "tv.safetensors"}
    torch.save(fidelity.state_dict(), paths["inception_fid"])
    save_file(torchvision.state_dict(), paths["inception_tv"])
    return paths


def start(*arguments, **environment):
    return subprocess.Popen(
        [sys.executable, "-m", "autovae", *map(str, arguments)],
        env=os.environ | environment,
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
        text=True,
    )


def command(*arguments, **environment):
    """Run the real command to its end."""
    process = start(*arguments, **environment)
    stdout, stderr = process.communicate(timeout=500)
    return subprocess.CompletedProcess(process.args, process.returncode, stdout, stderr)


def create_failing_hook(error, at):
    def hook(call, model):
        if call == at:
            raise error

    return hook


def compute_terms(model, batch, warmup_weight=1.0):
    return model.compute_objective(batch, batch, torch.tensor(warmup_weight))


def create_step_state(model, batch, precision="float32", lr=1e-3, clip_norm=math.inf):
    optimizer = ClippedAdam(model.parameters(), lr, clip_norm)
    splits = Splits(batch, None, batch, extra_masks=None, withheld_masks=None)
    return StepState(model, optimizer, splits, precision, torch.ones((), device=model.device))


def compute_log_ratio(draws):
    """log q/p of draws from a `Latent` alone, which has the standard prior."""
    return draws.compute_log_q() - StandardPrior().log_prob_of_draws(draws, None)
