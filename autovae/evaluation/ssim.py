"""Structural similarity, equal to scikit-image's with its defaults and data range 1."""

import torch
from torch import Tensor

from autovae.runtime.devices import use_precision

WINDOW_SIZE = 7


def compute_ssim(images: Tensor, references: Tensor) -> Tensor:
    """Return each image's SSIM. Inputs are (count, channels, height, width), uint8 or in [0, 1]."""
    pairs = zip(images.split(256), references.split(256), strict=True)
    return torch.cat([_compute_chunk_ssim(*pair) for pair in pairs])


def _compute_chunk_ssim(*pair: Tensor) -> Tensor:
    # This import takes a second, which a cached run should not spend.
    from torchmetrics.functional.image import structural_similarity_index_measure

    images, references = (x / 255 if x.dtype == torch.uint8 else x for x in pair)
    # scikit-image uses the sample covariance, n/(n-1) times torchmetrics'. Dividing the constant
    # beside it by the same factor gives the same ratio.
    k2 = 0.03 * ((WINDOW_SIZE**2 - 1) / WINDOW_SIZE**2) ** 0.5
    with use_precision("float32", images.device):
        _, ssim_map = structural_similarity_index_measure(
            images,
            references,
            gaussian_kernel=False,
            kernel_size=WINDOW_SIZE,
            data_range=1.0,
            k2=k2,
            return_full_image=True,
        )
    border = WINDOW_SIZE // 2  # windows that extend past the image are excluded
    return ssim_map[..., border:-border, border:-border].mean((1, 2, 3))
