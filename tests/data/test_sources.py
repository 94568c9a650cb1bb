"""Each loader, on small files in the data set's real format, served from loopback."""

import hashlib
import io
import pickle
import shutil
import socket
import tarfile
import zipfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest
import scipy.io
import torch
from PIL import Image
from torchvision import datasets

from autovae import UserError
from autovae.config.design import DatasetSettings
from autovae.data.loading import load_dataset
from autovae.runtime import download
from tests.factories import load_small_images, write_mnist

ROOT = Path("data")
RNG = np.random.default_rng(0)


def load_named(name, size=None):
    return load_dataset(DatasetSettings(name=name, size=size), ROOT)


def compute_md5(content):
    return hashlib.md5(content).hexdigest()


def serve_tar(source, files, server, patch):
    with tarfile.open(archive := server.directory / source.filename, "w:gz") as tar:
        for name, content in files.items():
            entry = tarfile.TarInfo(f"{source.base_folder}/{name}")
            entry.size = len(content)
            tar.addfile(entry, io.BytesIO(content))
    patch(source, "url", server.url + source.filename)
    patch(source, "tgz_md5", compute_md5(archive.read_bytes()))
    for listing in ("train_list", "test_list"):
        patch(
            source,
            listing,
            [[name, compute_md5(files[name])] for name, _ in getattr(source, listing)],
        )


def serve_mnist(source, server, patch):
    directory = write_mnist(server.directory, zipped=True)
    patch(source, "mirrors", [server.url + "gone/", server.url + "MNIST/raw/"])
    patch(
        source,
        "resources",
        [(path.name, compute_md5(path.read_bytes())) for path in directory.iterdir()],
    )
    return load_small_images()[:300], load_small_images()[300:]


def serve_cifar(source, server, patch):
    names = [name for name, _ in source.train_list + source.test_list]
    images = RNG.integers(256, size=(len(names), 2, 3, 32, 32), dtype=np.uint8)
    files = {
        name: pickle.dumps({"data": batch.reshape(2, -1), "labels": [0, 0]})
        for name, batch in zip(names, images, strict=True)
    }
    files[source.meta["filename"]] = meta = pickle.dumps({source.meta["key"]: ["thing"]})
    patch(source, "meta", source.meta | {"md5": compute_md5(meta)})
    serve_tar(source, files, server, patch)
    return np.concatenate(images[:-1]), images[-1]


def serve_stl10(source, server, patch):
    files = {name: b"\1\1" for name, _ in source.train_list + source.test_list}
    files |= {name: RNG.bytes(2 * 3 * 96 * 96) for name in ("train_X.bin", "test_X.bin")}
    serve_tar(source, files, server, patch)
    shutil.unpack_archive(server.directory / source.filename, server.directory, filter="data")
    return [source(server.directory, split).data for split in ("train", "test")]


def serve_svhn(source, server, patch):
    images, listing = RNG.integers(256, size=(2, 4, 3, 32, 32), dtype=np.uint8), {}
    for split, batch in zip(["train", "test"], images, strict=True):
        path = server.directory / f"{split}_32x32.mat"
        scipy.io.savemat(path, {"X": batch.transpose(2, 3, 1, 0), "y": np.ones((4, 1))})
        listing[split] = [server.url + path.name, path.name, compute_md5(path.read_bytes())]
    patch(source, "split_list", listing)
    return images


def serve_omniglot(source, server, patch):
    ink, checksums = RNG.random((2, 3, 1, 105, 105)) < 0.1, {}
    for stem, pages in zip(source.zips_md5, ink, strict=True):
        with zipfile.ZipFile(path := server.directory / f"{stem}.zip", "w") as archive:
            for index in (2, 0, 1):
                with archive.open(f"{stem}/Latin/character01/{index}.png", "w") as file:
                    Image.fromarray(~pages[index, 0]).save(file, "png")
        checksums[stem] = compute_md5(path.read_bytes())
    patch(source, "zips_md5", checksums)
    patch(source, "download_url_prefix", server.url.rstrip("/"))
    return ink * np.uint8(255)


FORMATS = {
    "mnist": (serve_mnist, datasets.MNIST, "MNIST/raw/t10k-images-idx3-ubyte.gz"),
    "kmnist": (serve_mnist, datasets.KMNIST, "KMNIST/raw/train-images-idx3-ubyte.gz"),
    "fashion_mnist": (
        serve_mnist,
        datasets.FashionMNIST,
        "FashionMNIST/raw/t10k-images-idx3-ubyte.gz",
    ),
    "cifar10": (serve_cifar, datasets.CIFAR10, "cifar-10-batches-py/data_batch_3"),
    "cifar100": (serve_cifar, datasets.CIFAR100, "cifar-100-python/test"),
    "stl10": (serve_stl10, datasets.STL10, "stl10_binary/train_X.bin"),
    "svhn": (serve_svhn, datasets.SVHN, "test_32x32.mat"),
    "omniglot": (serve_omniglot, datasets.Omniglot, "omniglot-py/images_evaluation.zip"),
}


@pytest.fixture
def serve(server, monkeypatch):
    return lambda name: FORMATS[name][0](FORMATS[name][1], server, monkeypatch.setattr)


@pytest.mark.parametrize("name", FORMATS)
def test_downloads_once_and_reads_every_pixel_in_place(name, serve, server):
    train, test = serve(name)
    data = load_named(name)
    assert data.shape == train.shape[1:]
    np.testing.assert_array_equal(data.train.values.view(train.shape), train)
    np.testing.assert_array_equal(data.test.values.view(test.shape), test)
    server.requests.clear()
    assert load_named(name).fingerprint == data.fingerprint
    assert not server.requests


@pytest.mark.parametrize("name", FORMATS)
def test_a_truncated_file_is_named(name, serve):
    serve(name)
    load_named(name)
    path = ROOT / FORMATS[name][2]
    path.write_bytes(path.read_bytes()[:-20])
    with pytest.raises(UserError, match=f"{path.name} is damaged"):
        load_named(name)


@pytest.mark.parametrize("length", [0, 10, 5000])
def test_a_truncated_unzipped_file_is_named(length):
    path = write_mnist(ROOT) / "train-images-idx3-ubyte"
    path.write_bytes(path.read_bytes()[:length])
    with pytest.raises(UserError, match="train-images-idx3-ubyte is damaged"):
        load_named("mnist")


def test_the_fingerprint_follows_the_pixels_and_not_the_files():
    write_mnist(ROOT, "MNIST")
    directory = write_mnist(ROOT, "KMNIST", zipped=True)
    assert load_named("mnist").fingerprint == load_named("kmnist").fingerprint
    assert len(list(directory.iterdir())) == 2  # nothing is written, so read-only directories work
    changed = load_small_images().copy()
    changed[-1, 0, 0, 0] ^= 1
    write_mnist(ROOT, "MNIST", images=changed)
    assert load_named("mnist").fingerprint != load_named("kmnist").fingerprint


def test_parallel_jobs_download_once(serve, server):
    serve("cifar10")
    with ThreadPoolExecutor(4) as pool:
        assert len({data.fingerprint for data in pool.map(load_named, ["cifar10"] * 4)}) == 1
    assert len(server.requests) == 1


def test_a_wrong_download_is_not_kept(serve, server):
    serve("svhn")
    (server.directory / "train_32x32.mat").write_text("<html>Please log in</html>")
    with pytest.raises(UserError, match="wrong checksum"):
        load_named("svhn")
    assert not list(ROOT.glob("[!.]*"))


def test_a_damaged_archive_is_named_and_leaves_no_directory(serve, server):
    serve("cifar100")
    ROOT.mkdir()
    name = datasets.CIFAR100.filename
    (ROOT / name).write_bytes((server.directory / name).read_bytes()[:9000])
    with pytest.raises(UserError, match=f"{name} is damaged"):
        load_named("cifar100")
    assert not (ROOT / "cifar-100-python").exists()


def test_a_silent_server_times_out(monkeypatch):
    monkeypatch.setattr(download, "TIMEOUT_SECONDS", 0.2)
    with socket.create_server(("127.0.0.1", 0)) as silent:
        url = f"http://127.0.0.1:{silent.getsockname()[1]}/"
        monkeypatch.setattr(datasets.MNIST, "mirrors", [url])
        with pytest.raises(UserError, match=r"Timeout.*Put the file at"):
            load_named("mnist")


def test_resizing_keeps_the_mean_intensity(serve):
    train, _ = serve("omniglot")
    data = load_named("omniglot", size=28)
    assert data.shape == (1, 28, 28)
    assert data.train.values.float().mean() == pytest.approx(train.mean(), rel=0.02)


def test_the_sample_needs_no_files():
    data = load_named("sample")
    assert (data.train.values.shape, data.test.values.shape) == ((5000, 784), (1000, 784))
    assert data.train.values.dtype == torch.uint8
    assert not ROOT.exists()
