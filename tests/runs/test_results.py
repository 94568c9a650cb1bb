"""`results.csv`: what it may replace, what it reveals, and how it is read back."""

import os
import shutil
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest

import autovae
from autovae import UserError
from autovae.report.rows import read_runs
from autovae.runs import results
from autovae.runs.directory import RunDirectory
from autovae.runs.record import remove_directories
from autovae.runs.results import read_rows, rebuild_results
from autovae.runtime.csv_format import format_csv

RESULTS = Path("outputs/results.csv")


@pytest.fixture
def stored_runs():
    shutil.copytree(Path(__file__).with_name("format1"), "outputs")


@pytest.mark.parametrize("text", ["patient,dose\n17,0.5\n", "run_id,status,seed,fid\n1,ok,0,3\n"])
def test_a_users_own_results_file_is_never_replaced(tiny, text):
    RESULTS.parent.mkdir()
    RESULTS.write_text(text)
    with pytest.raises(UserError, match=r"results\.csv .* output_dir="):
        autovae.run(*tiny)
    assert (RESULTS.read_text(), list(RESULTS.parent.iterdir())) == (text, [RESULTS])


@pytest.mark.parametrize(
    "options",
    [
        {"sep": ";", "decimal": ",", "encoding": "utf-8-sig", "lineterminator": "\r\n"},
        {"sep": "\t", "encoding": "utf-16"},
        {"quoting": 1, "encoding": "cp1252"},
    ],
)
def test_a_results_file_saved_by_a_spreadsheet_is_rebuilt(stored_runs, options):
    expected = pd.read_csv(RESULTS)
    expected[:1].to_csv(RESULTS, index=False, **options)
    rebuild_results(RESULTS.parent)
    assert pd.read_csv(RESULTS).run_id.tolist() == expected.run_id.tolist()


def test_a_locked_results_file_costs_no_run(tiny, monkeypatch, capsys):
    replace = os.replace

    def replace_unless_locked(source, target):
        if Path(target).name == RESULTS.name:
            raise PermissionError
        replace(source, target)

    with monkeypatch.context() as patch:
        patch.setattr(os, "replace", replace_unless_locked)
        assert autovae.run(*tiny)["status"] == "ok"
    assert "results.csv is stale" in capsys.readouterr().err
    autovae.run(*tiny)
    assert pd.read_csv(RESULTS).status.tolist() == ["ok"]


def test_only_changed_records_are_read_again(stored_runs, monkeypatch):
    changed = RunDirectory.from_id(RESULTS.parent, read_rows(RESULTS.parent)[0]["run_id"])
    changed.write_record(changed.read_record().model_copy(update={"status": "failed"}))
    read_record, names = RunDirectory.read_record, []
    monkeypatch.setattr(
        RunDirectory, "read_record", lambda self: names.append(self.path.name) or read_record(self)
    )
    assert [row["status"] for row in read_rows(RESULTS.parent)] == ["failed", "ok", "ok"]
    assert names == [changed.path.name]


@pytest.mark.parametrize("name", ["scans.npy", os.fsdecode(b"caf\xe9.npy")])
def test_a_row_names_the_data_without_its_directory(name):
    (path := Path("private", name).absolute()).parent.mkdir()
    np.save(path, np.random.default_rng(0).normal(size=(40, 3)))
    row = autovae.run("dataset=custom", f"dataset.path={path}", "train.epochs=1", "device=cpu")
    assert row["data_path"] == name
    assert "private" not in RESULTS.read_text(encoding="utf-8")
    assert RunDirectory.from_id(RESULTS.parent, row["run_id"]).read_record().data_dir == path


@pytest.mark.parametrize(
    ("error", "expected"),
    [
        (
            "OSError: No space left: '/home/a b/runs/model.bin'",
            "OSError: No space left: 'model.bin'",
        ),
        ("/home/a/x.json is damaged. Use normal/normal.", "x.json is damaged. Use normal/normal."),
        (r"Cannot read C:\Users\a\x.npy: gone", "Cannot read x.npy: gone"),
        ("ValueError: 1 / 2 of normal/normal", "ValueError: 1 / 2 of normal/normal"),
    ],
)
def test_an_error_in_a_row_names_no_directory(error, expected):
    assert remove_directories({"error": error}) == {"error": expected}


@pytest.mark.parametrize("option", ["=1+1", "-x", "@a", "+1e", "'=a", "'quoted'", "None", "-1.5"])
def test_a_plugin_option_survives_the_results_file(stored_runs, option):
    row = read_rows(RESULTS.parent)[0] | {"likelihood.label": option}
    Path("copy.csv").write_text(format_csv([row]))
    assert read_runs([Path("copy.csv")], {})[0].settings["likelihood.label"] == option


def test_deferred_rebuilds_take_a_bounded_fraction_of_the_time(monkeypatch):
    clock, rebuild_times = SimpleNamespace(time=0.0), []

    def rebuild_slowly(output_dir):
        rebuild_times.append(clock.time)
        clock.time += 1

    monkeypatch.setattr(results, "time", SimpleNamespace(monotonic=lambda: clock.time))
    monkeypatch.setattr(results, "rebuild_results", rebuild_slowly)
    with results.defer_rebuilds():
        for _ in range(20):
            results.update_results(Path.cwd())
            clock.time += 1
    results.update_results(Path.cwd())
    assert rebuild_times == [0, 10, 20, 23]
