import os
import sys
import threading
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from types import SimpleNamespace

import pytest
import torch

from autovae.cli.main import main
from autovae.cli.saved_run import SAVED_RUN
from autovae.config.composition.composer import Composer
from autovae.config.composition.location import CONFIG_DIRECTORY, find_plugin_directory
from autovae.evaluation.inception import FeatureNetwork
from autovae.runs.resources import get_shared_resources
from autovae.training.trainer import Trainer
from tests.factories import write_inception_weights, write_mnist

# The tests run in parallel, and start commands of their own.
os.environ["OMP_NUM_THREADS"] = "1"
torch.set_num_threads(1)


def pytest_runtest_setup(item):
    if item.get_closest_marker("cuda") and not torch.cuda.is_available():
        pytest.skip("no GPU")


@pytest.fixture(autouse=True)
def isolated(tmp_path, monkeypatch):
    """No test reads or writes the user's data, caches or working directory."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("AUTOVAE_CACHE", str(tmp_path / "cache"))
    monkeypatch.setenv("AUTOVAE_DATA", str(tmp_path / "data"))
    monkeypatch.setenv("TORCH_HOME", str(tmp_path / "torch"))
    torch.manual_seed(0)


@pytest.fixture(params=["cpu", pytest.param("cuda", marks=pytest.mark.cuda)])
def device(request):
    return torch.device(request.param)


@pytest.fixture
def tiny(tmp_path):
    """Overrides for a run that takes a moment, on small files in MNIST's format."""
    write_mnist(tmp_path / "data")
    return [
        *("dataset=mnist", "metrics=bounds", "device=cpu", "train.epochs=3", "train.batch_size=50"),
        *("model.encoder=[32]", "model.decoder=[32]"),
    ]


class _Handler(SimpleHTTPRequestHandler):
    def do_GET(self):
        self.server.requests.append(self.path)
        super().do_GET()

    def log_message(self, *args):
        pass


@pytest.fixture
def server(tmp_path):
    """Serves `server.directory` at `server.url`, on loopback, and lists `server.requests`."""
    directory = tmp_path / "served"
    directory.mkdir()
    with ThreadingHTTPServer(("127.0.0.1", 0), partial(_Handler, directory=directory)) as http:
        http.directory, http.url, http.requests = (
            directory,
            f"http://127.0.0.1:{http.server_port}/",
            [],
        )
        threading.Thread(target=http.serve_forever, args=[0.01], daemon=True).start()
        yield http
        http.shutdown()


@pytest.fixture(scope="session")
def inception_weights(tmp_path_factory):
    """Files of random weights for both feature networks, so that no test needs a download."""
    return write_inception_weights(tmp_path_factory.mktemp("inception"))


@pytest.fixture
def before_epoch(monkeypatch):
    """Call `hook(number of this call, model)` ahead of each epoch from now on."""
    enqueue_steps = Trainer.enqueue_steps

    def install(hook):
        calls = []

        def hooked(trainer):
            calls.append(None)
            hook(len(calls), trainer.model)
            enqueue_steps(trainer)

        monkeypatch.setattr(Trainer, "enqueue_steps", hooked)
        return calls

    return install


@pytest.fixture
def feature_counts(monkeypatch):
    """Stands in for Inception, which has its own tests. Lists the image counts it was given."""
    seen = []

    def compute_features(self, chunks, count, title):
        seen.append(count)
        return torch.cat(list(chunks)).flatten(1)[:, 90:106] / 255

    monkeypatch.setattr(FeatureNetwork, "compute_features", compute_features)
    monkeypatch.setattr(FeatureNetwork, "load", lambda self: None)
    Path("weights").write_bytes(b"unread")
    return seen


@pytest.fixture
def cli(monkeypatch, capsys):
    """The command in this process, which saves importing torch each time."""

    def run(*arguments):
        monkeypatch.setattr(sys, "argv", ["autovae", *map(str, arguments)])
        monkeypatch.setenv("HYDRA_FULL_ERROR", "0")  # so that it is put back afterwards
        get_shared_resources.cache_clear()
        capsys.readouterr()
        try:
            main()
            code = 0
        except SystemExit as exit:
            code = exit.code
        out, err = capsys.readouterr()
        return SimpleNamespace(code=code, out=out, err=err)

    return run


_BASE_CONFIGS = {}


@pytest.fixture(autouse=True)
def share_built_in_configs(monkeypatch):
    """Compose each selection of built-in options once per process, not once per command.

    Composition takes most of a short command's time. Configs that tests write are not cached.
    """
    compose_base = Composer._compose_base

    def compose_cached_base(composer, group_overrides, overrides):
        location = composer.location
        if (
            location.directories != (CONFIG_DIRECTORY,)
            or location.name == SAVED_RUN
            or find_plugin_directory(overrides)
            or composer.list_search_path_overrides()
        ):
            return compose_base(composer, group_overrides, overrides)
        # Composition compares each base with the command's first one, so that is part of the key.
        first_overrides = next(iter(composer._bases), None)
        key = (location.name, first_overrides, *composer.hydra_overrides, *group_overrides)
        if key not in _BASE_CONFIGS:
            _BASE_CONFIGS[key] = compose_base(composer, group_overrides, overrides)
        _BASE_CONFIGS[key].config.hydra.runtime.cwd = str(Path.cwd())
        return _BASE_CONFIGS[key]

    monkeypatch.setattr(Composer, "_compose_base", compose_cached_base)
