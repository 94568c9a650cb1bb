import numpy as np
import pytest
import torch
from skimage.metrics import structural_similarity

from autovae.evaluation.ssim import compute_ssim
from tests.factories import load_small_images


# The warning recommends `skimage2`, which is not importable yet, and concerns only `data_range`.
@pytest.mark.parametrize("channels", [1, 3])
def test_ssim_is_scikit_images_for_bytes_floats_and_any_order(channels, device):
    references = torch.tensor(load_small_images()[:60]).view(-1, channels, 14, 14)
    # Dim images, on which a data range taken from the batch would inflate the score.
    images = (0.4 * references + 20 * torch.rand(references.shape)).byte()
    expected = np.array(
        [
            structural_similarity(a.numpy() / 255, b.numpy() / 255, data_range=1, channel_axis=0)
            for a, b in zip(images, references, strict=True)
        ]
    )
    images, references = images.to(device), references.to(device)
    order = torch.randperm(len(images))
    np.testing.assert_allclose(compute_ssim(images, references).cpu(), expected, atol=3e-5)
    shuffled = compute_ssim(images[order] / 255, references[order]).cpu()
    np.testing.assert_allclose(shuffled, expected[order], atol=3e-5)
