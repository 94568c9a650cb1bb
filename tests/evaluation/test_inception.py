import os
import pickle
from pathlib import Path

import pytest
import torch
import torch_fidelity
from safetensors.torch import load_file, save_file
from torch.nn.functional import interpolate
from torchvision.models import Inception3

from autovae import UserError
from autovae.data.examples import convert_to_bytes
from autovae.evaluation import inception, inception_fusion
from autovae.evaluation.distances import compute_distances
from autovae.evaluation.inception import FeatureNetwork
from autovae.runtime.seeding import CPU
from tests.factories import load_small_images

IMAGES = torch.tensor(load_small_images()[:12])


def extract_features(network, images):
    return network.compute_features([images], len(images), "features")


def test_scores_equal_calculate_metrics_with_the_same_weights(inception_weights, device):
    path = inception_weights["inception_fid"]
    darkened, real = IMAGES[:6] // 2, IMAGES[6:]
    expected = torch_fidelity.calculate_metrics(
        input1=torch.utils.data.Subset(darkened.expand(-1, 3, -1, -1), range(6)),
        input2=torch.utils.data.Subset(real.expand(-1, 3, -1, -1), range(6)),
        feature_extractor_weights_path=str(path),
        **dict.fromkeys(["fid", "kid", "save_cpu_ram"], True),
        **dict.fromkeys(["cuda", "cache", "verbose"], False),
        kid_subset_size=3,
    )
    network = FeatureNetwork("inception_fid", path, "float32", device)
    generated = extract_features(network, convert_to_bytes(darkened / 255))
    actual = compute_distances(generated, extract_features(network, real))
    assert actual.fid == pytest.approx(expected["frechet_inception_distance"], rel=1e-3)
    assert actual.kid == pytest.approx(expected["kernel_inception_distance_mean"], rel=1e-3)


def test_quick_features_are_torchvisions_whatever_the_batch_or_autocast(
    inception_weights, device, monkeypatch
):
    path, images = inception_weights["inception_tv"], IMAGES[:5]
    reference = Inception3(aux_logits=False, init_weights=False).eval()
    reference.load_state_dict(load_file(path))
    reference.fc = torch.nn.Identity()
    with torch.no_grad():
        resized = interpolate(images.expand(-1, 3, -1, -1) / 255, 299, mode="bilinear")
        expected = reference(2 * resized - 1)
    network = FeatureNetwork("inception_tv", path, "float32", device)
    for batch_size in (2, 500):
        monkeypatch.setitem(inception.BATCH_SIZES, device.type, batch_size)
        with torch.autocast(device.type, torch.bfloat16):
            actual = extract_features(network, images)
        assert (actual - expected).norm() < 1e-4 * expected.norm()
    rounded = extract_features(FeatureNetwork("inception_tv", path, "bfloat16", device), images[:2])
    assert 0 < (rounded - expected[:2]).norm() < 0.05 * expected[:2].norm()


def test_a_cpu_without_bfloat16_rounds_as_torchs_bfloat16_convolution_does(monkeypatch):
    monkeypatch.setattr(inception_fusion, "has_bfloat16", lambda device: False)
    torch.manual_seed(0)
    conv, x = torch.nn.Conv2d(16, 8, 1).requires_grad_(False), torch.randn(2, 16, 9, 9)
    unrounded = conv(x).relu().bfloat16()
    expected = conv.bfloat16()(x.bfloat16()).relu()
    actual = inception_fusion.PackedConvReLU(conv)(x)
    assert (actual != expected).float().mean() < 0.01 < (unrounded != expected).float().mean()


def test_other_data_weights_or_precision_miss_the_cache():
    def get_cache_path(images=IMAGES, precision="float32", weight=0.0):
        save_file({"weight": torch.tensor([weight])}, "weights")
        return FeatureNetwork("inception_tv", Path("weights"), precision, CPU).get_cache_path(
            images
        )

    assert get_cache_path() == get_cache_path(IMAGES.clone())
    others = [
        get_cache_path(IMAGES ^ 1),
        get_cache_path(IMAGES.view(-1, 3, 14, 14)),
        get_cache_path(precision="bfloat16"),
        get_cache_path(weight=1.0),
    ]
    assert len({get_cache_path(), *others}) == 5


class MkdirOnUnpickle:
    def __reduce__(self):
        return os.mkdir, ("unpickled",)


@pytest.mark.parametrize("name", inception.NETWORKS)
@pytest.mark.parametrize("content", [b"", b"<html>", pickle.dumps(MkdirOnUnpickle(), protocol=2)])
def test_a_bad_weights_file_is_named_and_runs_no_code(name, content):
    Path("weights").write_bytes(content)
    with pytest.raises(UserError, match="weights is damaged"):
        FeatureNetwork(name, Path("weights"), "float32", CPU).load()
    assert not Path("unpickled").exists()


def test_one_network_never_takes_the_others_weights(inception_weights):
    with pytest.raises(UserError, match="not the weights of inception_fid"):
        FeatureNetwork("inception_fid", inception_weights["inception_tv"], "float32", CPU).load()
