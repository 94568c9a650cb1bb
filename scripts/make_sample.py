"""Rebuild the embedded sample: the first 5,000 training and 1,000 test images of Fashion-MNIST."""

from pathlib import Path

import numpy as np

from autovae.data.loading import resolve_data_directory
from autovae.data.sources import SOURCES

train, test = SOURCES["fashion_mnist"](resolve_data_directory(None))
output_path = Path(__file__).parent.parent / "autovae" / "data" / "sample" / "images.npz"
np.savez_compressed(output_path, train=train[:5000], test=test[:1000])
