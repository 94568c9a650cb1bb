"""Readers for the named data sets, in torchvision's layout, zipped or not.

Addresses and checksums are torchvision's. Its own downloads are not used: they have no lock or
time-out and write straight to the final names.
"""

import gzip
import struct
import zipfile
import zlib
from collections.abc import Callable, Iterable, Sequence
from functools import partial
from importlib import resources
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray
from PIL import Image
from torchvision import datasets
from torchvision.datasets.utils import check_integrity

from autovae.runtime.download import download_and_unpack, download_file
from autovae.runtime.errors import DamagedFileError

Images = NDArray[np.uint8]  # (count, channels, height, width)
ImageSplits = tuple[Images, Images]  # training, test

IDX_IMAGES_MAGIC = 2051


def read_sample(root: Path) -> ImageSplits:
    resource = resources.files("autovae.data") / "sample" / "images.npz"
    with resource.open("rb") as file, np.load(file) as arrays:
        return arrays["train"], arrays["test"]


def read_mnist_family(source: Any, root: Path) -> ImageSplits:
    def read_split(name: str) -> Images:
        path = root / source.__name__ / "raw" / name
        if not path.exists():
            path = path.with_suffix(".gz")
            urls = [mirror + path.name for mirror in source.mirrors]
            download_file(urls, path, md5=dict(source.resources)[path.name])
        return _read_idx(path)

    return read_split("train-images-idx3-ubyte"), read_split("t10k-images-idx3-ubyte")


def _read_idx(path: Path) -> Images:
    try:
        content = path.read_bytes()
        content = gzip.decompress(content) if path.suffix == ".gz" else content
        magic, count, height, width = struct.unpack_from(">4I", content)
        if magic != IDX_IMAGES_MAGIC or count == 0:
            raise ValueError("it holds no IDX images")
        return np.frombuffer(content, np.uint8, offset=16).reshape(count, 1, height, width).copy()
    except (gzip.BadGzipFile, EOFError, zlib.error, struct.error, ValueError) as error:
        raise _create_damage_error(path, str(error)) from error


def read_cifar(source: Any, root: Path) -> ImageSplits:
    checksums = [
        *source.train_list,
        *source.test_list,
        (source.meta["filename"], source.meta["md5"]),
    ]
    directory = _download_archive(source, root)
    _verify_checksums(directory, checksums)
    train, test = (source(root, train=train).data.transpose(0, 3, 1, 2) for train in (True, False))
    return train, test


def read_stl10(root: Path) -> ImageSplits:
    source = datasets.STL10
    directory = _download_archive(source, root)
    # Read directly: torchvision would checksum 2.8 GB of unlabelled images for each split.
    checksums = [source.train_list[0], source.test_list[0]]
    _verify_checksums(directory, checksums)
    train, test = (
        np.fromfile(directory / name, np.uint8).reshape(-1, 3, 96, 96).transpose(0, 1, 3, 2)
        for name, _ in checksums
    )
    return train, test


def read_svhn(root: Path) -> ImageSplits:
    def read_split(split: str) -> Images:
        url, name, md5 = datasets.SVHN.split_list[split]
        download_file([url], root / name, md5=md5)
        _verify_checksums(root, [(name, md5)])
        images: Images = datasets.SVHN(root, split=split).data
        return images

    return read_split("train"), read_split("test")


def read_omniglot(root: Path) -> ImageSplits:
    """White strokes on black, like the other grey sets, in the order of the files' names."""
    source = datasets.Omniglot

    def read_split(stem: str) -> Images:
        path, md5 = root / source.folder / f"{stem}.zip", source.zips_md5[stem]
        download_file([f"{source.download_url_prefix}/{path.name}"], path, md5=md5)
        _verify_checksums(path.parent, [(path.name, md5)])
        # From the checked zip: a half-unpacked directory would load without an error.
        with zipfile.ZipFile(path) as archive:
            names = sorted(name for name in archive.namelist() if name.endswith(".png"))
            drawings = [np.asarray(Image.open(archive.open(name)).convert("L")) for name in names]
        images: Images = np.invert(drawings)[:, None]
        return images

    return read_split("images_background"), read_split("images_evaluation")


def _download_archive(source: Any, root: Path) -> Path:
    directory: Path = root / source.base_folder
    download_and_unpack([source.url], root / source.filename, directory, md5=source.tgz_md5)
    return directory


def _verify_checksums(directory: Path, checksums: Iterable[Sequence[str]]) -> None:
    for name, md5 in checksums:
        if not (path := directory / name).exists():
            raise DamagedFileError(f"{path} is missing. Delete {directory} and run again.")
        if not check_integrity(path, md5):
            raise _create_damage_error(path, "its checksum is wrong")


def _create_damage_error(path: Path, reason: str) -> DamagedFileError:
    return DamagedFileError(f"{path} is damaged ({reason}). Delete it and run again.")


SOURCES: dict[str, Callable[[Path], ImageSplits]] = {
    "sample": read_sample,
    "mnist": partial(read_mnist_family, datasets.MNIST),
    "fashion_mnist": partial(read_mnist_family, datasets.FashionMNIST),
    "kmnist": partial(read_mnist_family, datasets.KMNIST),
    "omniglot": read_omniglot,
    "cifar10": partial(read_cifar, datasets.CIFAR10),
    "cifar100": partial(read_cifar, datasets.CIFAR100),
    "svhn": read_svhn,
    "stl10": read_stl10,
}
