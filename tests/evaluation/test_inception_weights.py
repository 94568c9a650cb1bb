"""Downloading the Inception weights, from a server on loopback."""

import hashlib
import os
import socket
from pathlib import Path

import pytest
from huggingface_hub import constants

from autovae import UserError
from autovae.evaluation import inception_weights as weights

CONTENT = b"content"
HUB_PATH = f"timm/inception_v3.tv_in1k/resolve/{weights.HUB_REVISION}/model.safetensors"


def set_hub_endpoint(monkeypatch, url):
    template = url + "{repo_id}/resolve/{revision}/{filename}"
    monkeypatch.setattr(constants, "HUGGINGFACE_CO_URL_TEMPLATE", template)


@pytest.fixture(params=["inception_tv", "inception_fid"])
def network(request, server, monkeypatch, tmp_path):
    (server.directory / HUB_PATH).parent.mkdir(parents=True)
    (server.directory / HUB_PATH).write_bytes(CONTENT)
    set_hub_endpoint(monkeypatch, server.url)
    monkeypatch.setattr(constants, "HF_HUB_CACHE", str(tmp_path / "hub"))
    monkeypatch.setattr(constants, "HF_HUB_OFFLINE", False)
    monkeypatch.setattr(weights, "URL_INCEPTION_V3", server.url + HUB_PATH)
    for name in ("HUB_SHA256", "FIDELITY_SHA256"):
        monkeypatch.setattr(weights, name, hashlib.sha256(CONTENT).hexdigest())
    return request.param


def test_weights_are_downloaded_once_with_the_mode_that_the_umask_allows(network, server):
    previous_umask = os.umask(0o027)
    try:
        path = weights.find_weights(network, None)
    finally:
        os.umask(previous_umask)
    assert (path.read_bytes(), path.stat().st_mode & 0o777) == (CONTENT, 0o640)
    assert weights.find_weights(network, None) == path
    assert server.requests == [f"/{HUB_PATH}"]
    directory = "torch/hub/checkpoints" if network == "inception_fid" else "cache/weights"
    assert path.parent == Path(directory).absolute()


def test_a_wrong_checksum_is_refused_on_disk_and_in_a_download(network, server):
    path = weights.find_weights(network, None)
    path.write_bytes(b"other")
    with pytest.raises(UserError, match="wrong checksum"):
        weights.find_weights(network, None)
    path.replace(server.directory / HUB_PATH)
    with pytest.raises(weights.WeightsUnavailableError, match="wrong checksum"):
        weights.find_weights(network, None)
    assert not path.exists()


@pytest.mark.parametrize("network", ["inception_tv"], indirect=True)
def test_a_server_that_never_answers_gets_one_request(network, monkeypatch):
    monkeypatch.setattr(constants, "HF_HUB_DOWNLOAD_TIMEOUT", 0.2)
    with socket.create_server(("127.0.0.1", 0)) as listener:
        set_hub_endpoint(monkeypatch, f"http://127.0.0.1:{listener.getsockname()[1]}/")
        with pytest.raises(weights.WeightsUnavailableError, match="Timeout"):
            weights.find_weights(network, None)
        listener.setblocking(False)
        listener.accept()[0].close()
        with pytest.raises(BlockingIOError):
            listener.accept()
