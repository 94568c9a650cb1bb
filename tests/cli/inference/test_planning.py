"""No command writes over its input, the training data or a run."""

import os
import shutil
from pathlib import Path

import numpy as np
import pytest

import autovae
from tests.factories import create_color_images, write_images

IMAGES = create_color_images(24)
OVERRIDES = ("dataset=custom", "metrics=bounds", "device=cpu", "train.epochs=1")
OVERRIDES += ("model.encoder=[8]", "model.decoder=[8]")


def read_files():
    return {path: path.is_file() and path.read_bytes() for path in Path().rglob("*")}


@pytest.fixture(scope="module")
def stored_run(tmp_path_factory):
    directory = tmp_path_factory.mktemp("stored")
    write_images(directory / "photos", IMAGES)
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("AUTOVAE_CACHE", str(directory / "cache"))
        row = autovae.run(*OVERRIDES, f"dataset.path={directory}/photos", f"output_dir={directory}")
    return directory, row["run_id"]


@pytest.fixture
def run_subcommand(stored_run, cli):
    """Copies the run to `outputs/runs/a`, with its training data at `photos`."""
    directory, run_id = stored_run
    shutil.copytree(directory / "photos", "photos")
    shutil.copytree(directory / "runs" / run_id, "outputs/runs/a")
    record = Path("outputs/runs/a/record.json")
    record.write_text(record.read_text().replace(str(directory), str(Path.cwd())))
    write_images("new", IMAGES[:3])

    def run(command):
        subcommand, *arguments = command.split()
        return cli(
            subcommand, *arguments, *([] if subcommand in ("report", "figures") else ["run=a"])
        )

    return run


@pytest.mark.parametrize(
    ("command", "cause"),
    [
        ("reconstruct input=new/1.png output=new", "the input"),
        ("reconstruct input=new output=absent/../new/copies", "the input"),
        ("score input=link_to_new output=new/scores.csv", "the input"),
        ("reconstruct input=new/1.png output=hard_link.png", "the input"),
        ("reconstruct input=album output=new", "the input"),
        ("impute input=x_draw2.npy output=x.npy draws=2", "the input"),
        ("impute input=new output=y uncertainty=true", "the training data"),
        ("decode input=latents.npy output=latents.npy", "the input"),
        ("sample output=photos/0.png", "the training data"),
        ("sample output=link_to_photo.png", "the training data"),
        ("reconstruct input=new output=nested", "the training data"),
        ("encode input=new output=outputs/runs/a/curve.csv", "the run"),
        ("sample output=outputs/runs/b/samples.png", "the directory of a run"),
        ("report output=photos/report.md", "the training data"),
        ("report output=outputs/runs/a/curve.csv", "the directory of a run"),
        ("report input=outputs output=outputs/results.csv", "the results"),
        ("figures output=y_uncertainty", "the training data"),
    ],
)
def test_protected_paths_are_refused_even_with_overwrite(run_subcommand, command, cause):
    shutil.copytree("outputs/runs/a", "outputs/runs/b")
    Path("outputs/results.csv").touch()
    np.save("x_draw2.npy", IMAGES)
    np.save("latents.npy", np.zeros((2, 20)))
    for name in ("album", "nested"):
        Path(name).mkdir()
    links = {"link_to_new": "new", "link_to_photo.png": "photos/0.png", "y_uncertainty": "photos"}
    for link, target in (
        links | {"album/2.png": "new/2.png", "nested/2.png": "photos/2.png"}
    ).items():
        Path(link).symlink_to(Path(target).absolute())
    os.link("new/1.png", "hard_link.png")
    expected = read_files()
    result = run_subcommand(f"{command} overwrite=true")
    assert (result.code, read_files()) == (2, expected)
    assert f"lies within {cause}" in result.err


@pytest.mark.parametrize(
    ("command", "name"),
    [
        ("reconstruct input=new output=album", "album/2.png"),
        ("sample n=11 output=album", "album/10.png"),
        ("impute input=new output=album draws=1", "album_draw1/2.png"),
        ("figures output=album", "album/autovae_fig4.png"),
    ],
)
def test_existing_names_in_an_output_directory_need_overwrite(run_subcommand, command, name):
    Path(name).parent.mkdir()
    Path(name).write_text("unrelated")
    expected = read_files()
    result = run_subcommand(command)
    assert (result.code, read_files()) == (2, expected)
    assert f"{name} already exists" in result.err
    assert "overwrite=true" in result.err
    assert run_subcommand(f"{command} overwrite=true").code == 0
    assert Path(name).read_bytes().startswith(b"\x89PNG")


def test_a_named_file_and_its_side_files_are_replaced(run_subcommand):
    for name in ("x.npy", "x_draw1.npy"):
        Path(name).write_text("earlier")
    assert run_subcommand("impute input=new output=x.npy draws=1").code == 0
    assert len(np.load("x.npy")) == len(np.load("x_draw1.npy")) == 3


@pytest.mark.parametrize(
    ("subcommand", "names"),
    [
        ("reconstruct", ("a", "a.png")),
        ("impute", ("a.jpg", "a.jpg.png")),
        ("reconstruct", ("a", "a.png/b.png")),
        ("reconstruct", ("a.PNG", "a.png")),
    ],
)
def test_colliding_names_are_both_named(run_subcommand, subcommand, names, monkeypatch):
    monkeypatch.setattr("autovae.runs.output_paths._ignores_case", lambda directory: True)
    for name in names:
        Path("new", name).parent.mkdir(exist_ok=True)
        shutil.copy("new/0.png", Path("new", name))
    result = run_subcommand(f"{subcommand} input=new output=copies overwrite=true")
    assert f"{names[0]} and {names[1]} would both" in result.err
    assert not Path("copies").exists()


@pytest.mark.parametrize(
    ("name", "cause"),
    [
        ("../new/0.png", "not a path within output=decoded"),
        ("{directory}/new/0.png", "not a path within output=decoded"),
        ("0.png", "0.png and 0.png would both"),
    ],
)
def test_file_names_of_latents_are_validated(run_subcommand, name, cause):
    assert run_subcommand("encode input=new output=latents.csv").code == 0
    path = Path("latents.csv")
    path.write_text(path.read_text().replace("1.png", name.format(directory=Path.cwd())))
    expected = read_files()
    result = run_subcommand("decode input=latents.csv output=decoded overwrite=true")
    assert (result.code, read_files()) == (2, expected)
    assert cause in result.err


def test_names_in_any_case_and_encoding_get_one_result_each(run_subcommand):
    directory, names = os.fsdecode(b"\xe9t\xe9"), {"a.png", "a.PNG", os.fsdecode(b"caf\xe9.png")}
    Path(directory).mkdir()
    for name in names:
        shutil.copy("new/0.png", Path(directory, name))
    assert run_subcommand(f"reconstruct input={directory} output=copies").code == 0
    assert {path.name for path in Path("copies").iterdir()} == names
    assert run_subcommand(f"score input={directory} output=scores.csv").code == 0
    assert "caf\\xe9.png," in Path("scores.csv").read_text(encoding="utf-8")


@pytest.mark.parametrize("output", ["x.npy", "x.csv", "x"])
def test_output_larger_than_the_free_space_is_refused(run_subcommand, output, monkeypatch):
    usage = shutil.disk_usage(".")._replace(free=10**12)
    monkeypatch.setattr(shutil, "disk_usage", lambda path: usage)
    result = run_subcommand(f"sample n=1000000000 output={output}")
    assert result.code == 2
    assert "n=1000000000 needs about" in result.err
    assert not Path(output).exists()


def test_training_refuses_an_output_directory_within_a_run(run_subcommand, cli):
    result = cli(*OVERRIDES, "dataset.path=photos", "output_dir=outputs/runs/a")
    assert "lies within the directory of a run" in result.err
