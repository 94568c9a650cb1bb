"""What a search recommends, and which runs count as separate seeds."""

import pytest
from scipy import stats

from autovae.report.compare import create_comparison_tables
from autovae.report.rows import Run
from autovae.report.searches import create_search_table, format_verdict
from autovae.runs.searches import SearchSummary

COMMAND = "autovae dataset.path=/home/ann/a.npy pairs=laplace/normal:2+normal/normal:1 flow.steps=2"


def make_summary(winner_values, baseline_values):
    """A summary without `baseline_command`. Equal values stand for the same run."""
    overrides = COMMAND.split()[2:]
    return SearchSummary(
        name="search",
        question="hash",
        yardstick={"objective": "bound", "alpha": 1, "samples": 1},
        trial_epochs=1,
        trials=[],
        finalists=[{"overrides": [], "value": 1}, {"overrides": overrides, "value": 2}],
        command=COMMAND,
        winner=[{"run_id": f"winner {value}", "value": value} for value in winner_values],
        baseline=[{"run_id": f"baseline {value}", "value": value} for value in baseline_values],
    )


@pytest.mark.parametrize("gain", [-5, 0.5, 2.2, 2.4, 5])
def test_a_winner_is_named_only_if_welchs_test_favors_it(gain):
    baseline_values = [0, 1, 2]
    winner_values = [value + gain for value in baseline_values]
    lines = format_verdict(make_summary(winner_values, baseline_values))
    welch = stats.ttest_ind(winner_values, baseline_values, equal_var=False)
    expected = (
        f"Winner:   {COMMAND}"
        if gain > 0 and welch.pvalue < 0.05
        else "Baseline: autovae dataset.path=/home/ann/a.npy pairs=normal/normal:3"
    )
    assert [line for line in lines if "autovae" in line] == [expected]


def test_a_run_listed_three_times_gives_no_interval():
    text = "\n".join(format_verdict(make_summary([3, 3, 3], [1, 1, 1])))
    assert "an interval needs two seeds" in text
    assert "Winner" not in text


def test_a_report_names_the_data_without_its_directory():
    notes = create_search_table(make_summary([0, 1], [0, 1.5])).notes
    assert notes[-1] == "Baseline: autovae dataset.path=a.npy pairs=normal/normal:3"


def test_settings_that_differ_by_rounding_are_not_further_seeds():
    shared = {"status": "ok", "dataset": "mnist", "pairs": "normal/normal:2"}
    runs = [
        Run.from_row(
            {
                **shared,
                "run_id": str(rate) + str(seed),
                "train.lr": rate,
                "seed": seed,
                "elbo": elbo,
            }
        )
        for rate, seed, elbo in [(0.0003, 0, -1), (3 * 1e-4, 0, -1), (3 * 1e-4, 1, -3)]
    ]
    (table,) = create_comparison_tables(runs)
    cells = dict(zip(table.header, table.rows[0], strict=True))
    assert (cells["seeds"], cells["ELBO"].seed_count, cells["ELBO"].estimate.mean) == ("2", 2, -2)
