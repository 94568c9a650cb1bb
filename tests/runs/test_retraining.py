"""Training a finished run again never loses it."""

import shutil
from pathlib import Path

import pytest

import autovae
from autovae.runs.directory import RunDirectory
from tests.factories import create_failing_hook


def read_files(directory):
    return {path.name: path.read_bytes() for path in directory.glob("[!.]*")}


@pytest.mark.parametrize("error", [KeyboardInterrupt, RuntimeError])
def test_a_forced_run_that_stops_leaves_the_old_one_whole_and_resumes(tiny, before_epoch, error):
    row = autovae.run(*tiny)
    directory = Path("outputs/runs", row["run_id"])
    expected = read_files(directory)
    before_epoch(create_failing_hook(error, at=3))
    with pytest.raises(error):
        autovae.run(*tiny, "force=true", "checkpoint_seconds=0")
    assert read_files(directory) == expected
    assert autovae.run(*tiny) == row

    epochs = before_epoch(lambda *_: None)
    assert autovae.run(*tiny, "force=true")["elbo"] == row["elbo"]
    assert len(epochs) == 1
    assert read_files(directory).keys() == expected.keys()
    assert not RunDirectory(directory).replacement.path.exists()


def test_an_interrupted_installation_is_completed_by_the_next_command(tiny, monkeypatch):
    directory = RunDirectory(Path("outputs/runs", autovae.run(*tiny)["run_id"]))
    copy_file = shutil.copyfile

    def copy_all_but_the_record(source, target):
        if source.name == directory.record.name:
            raise KeyboardInterrupt
        copy_file(source, target)

    with monkeypatch.context() as patch:
        patch.setattr(shutil, "copyfile", copy_all_but_the_record)
        with pytest.raises(KeyboardInterrupt):
            autovae.run(*tiny, "force=true")
    expected = directory.replacement.read_record()
    assert autovae.run(*tiny) == expected.row()
    assert not directory.replacement.path.exists()


@pytest.mark.parametrize("damage", ["truncated", "overwritten", "deleted"])
def test_damaged_weights_are_trained_again(tiny, damage, capsys):
    weights = Path("outputs/runs", autovae.run(*tiny)["run_id"], "model.safetensors")
    expected = weights.read_bytes()
    weights.write_bytes(expected[:-500] + (b"\1" * 500 if damage == "overwritten" else b""))
    if damage == "deleted":
        weights.unlink()
    autovae.run(*tiny)
    assert weights.read_bytes() == expected
    assert "model.safetensors is damaged" in capsys.readouterr().err
