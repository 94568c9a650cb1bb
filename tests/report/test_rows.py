from pathlib import Path

import pandas as pd
import pytest

from autovae import UserError
from autovae.report import formats
from autovae.report.compare import create_comparison_tables
from autovae.report.rows import read_runs
from autovae.runtime.csv_format import format_csv
from tests.report.factories import QUICK_PROTOCOL, create_rows


def test_results_files_read_the_same_however_a_spreadsheet_saved_them():
    Path("clean.csv").write_text(
        format_csv(create_rows("", [-1.5, -2]) + create_rows("likelihood=normal", [9]))
    )
    table = pd.read_csv("clean.csv")
    table.to_csv(
        "saved.csv", sep=";", encoding="utf-8-sig", lineterminator="\r\n", float_format="%.4f"
    )
    clean, saved = (read_runs([Path(name)], {}) for name in ("clean.csv", "saved.csv"))
    actual, expected = map(create_comparison_tables, (saved, clean))
    assert formats.format_terminal(actual) == formats.format_terminal(expected)
    assert len(read_runs([Path("clean.csv"), Path("saved.csv")], {})) == 3
    assert len(read_runs([Path("saved.csv")], {"likelihood": {"scale_floor": 1e-2}})) == 1
    table.to_csv("commas.csv", sep=";", decimal=",")
    with pytest.raises(UserError, match="elbo='-1,5'"):
        read_runs([Path("commas.csv")], {})


@pytest.mark.parametrize("order", [1, -1])
def test_two_rows_of_one_run_keep_its_scores_and_its_search(order):
    (row,) = create_rows("", [-100.0])
    Path("scored.csv").write_text(format_csv([row | {"fid": 60.0, **QUICK_PROTOCOL}]))
    Path("won.csv").write_text(format_csv([row | {"search": "one", "search_trials": 40}]))
    (run,) = read_runs([Path("scored.csv"), Path("won.csv")][::order], {})
    assert (run.scores["fid"], run.search_trials, run.row["search"]) == (60, 40, "one")


def test_rows_that_were_read_can_be_written_again():
    Path("first.csv").write_text(format_csv(create_rows("divergence=vr_max", [-1.5, -2e-7])))
    first = read_runs([Path("first.csv")], {})
    Path("second.csv").write_text(format_csv([run.row for run in first]))
    assert [run.row for run in read_runs([Path("second.csv")], {})] == [run.row for run in first]
