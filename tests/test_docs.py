import re
import shlex
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import autovae
from tests.factories import create_color_images, write_documented_plugins, write_images, write_mnist

PROJECT = Path(__file__).parent.parent
PAGES = [PROJECT / "README.md", *sorted((PROJECT / "docs").glob("*.md"))]


def test_the_python_examples_run():
    names = {}
    for example in re.findall(
        r"```python\n(.*?)```", (PROJECT / "docs/python.md").read_text(), re.S
    ):
        exec(example, names)
    assert names["filled"].isfinite().all()
    assert names["z"].shape == (32, 20)


def shown_commands(page):
    lines = "".join(re.findall(r"```bash\n(.*?)```", page.read_text(), re.S)).splitlines()
    return [shlex.split(line, comments=True)[1:] for line in lines if line.startswith("autovae")]


@pytest.mark.parametrize("page", [p for p in PAGES if shown_commands(p)], ids=lambda p: p.name)
def test_the_commands_run(page, cli, tiny, feature_counts, monkeypatch):
    """As shown, but on tiny data, for one epoch, and with a stand-in for Inception."""
    monkeypatch.setattr("autovae.runtime.plugins._plugin_directory", None)
    write_mnist("data", "FashionMNIST")
    write_images("photos", create_color_images(30))
    np.save("table.npy", np.where(np.eye(40, 4), np.nan, np.arange(160).reshape(40, 4)))
    write_documented_plugins()
    shutil.copytree(PROJECT / "outputs/paper", "outputs/paper")
    latest = autovae.run(*tiny)["run_id"]
    for arguments in shown_commands(page):
        arguments = [argument.replace("<id>", latest) for argument in arguments]
        if not (arguments and arguments[0].isalpha()):
            arguments += ["train.epochs=1", "metrics=bounds"]
            arguments += [] if "dataset=custom" in arguments else ["dataset=mnist"]
        if "sweep=auto" in arguments:
            arguments += ["hydra.sweeper.n_trials=2", "search.finalists=1", "search.seeds=1"]
        if "metrics=paper" in arguments:
            arguments += ["metrics.weights=weights", "metrics.samples=50"]
        done = cli(*arguments)
        assert done.code == 0, (arguments, done.err)
        latest = next(iter(re.findall(r"^Run (\w+)", done.out, re.M)), latest)


def test_the_tables_are_those_of_the_published_rows():
    def check():
        script = PROJECT / "scripts/publish.py"
        return subprocess.run([sys.executable, script, "--check"], capture_output=True, text=True)

    for directory in ("docs", "outputs/paper"):
        shutil.copytree(PROJECT / directory, directory)
    assert (done := check()).returncode == 0, done.stderr
    rows = pd.read_csv("outputs/paper/results.csv", dtype=str)
    rows.assign(ssim="0.999").to_csv("outputs/paper/results.csv", index=False)
    assert "docs/reproduction.md" in check().stderr


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for target, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text()):
        text = (page.parent / (target or page.name)).read_text(errors="replace")
        titles = [re.sub(r"[^\w -]", "", title).lower() for title in re.findall(r"#+ (.*)", text)]
        assert not anchor or anchor in [title.replace(" ", "-") for title in titles]
