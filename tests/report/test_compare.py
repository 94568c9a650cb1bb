from autovae.report.compare import create_comparison_tables
from tests.report.factories import QUICK_PROTOCOL, create_rows, create_runs, get_column


def test_the_best_is_marked_only_when_its_gain_is_significant():
    def format_elbos(elbos):
        pair = create_runs(create_rows("", [-1, -2, -3]), create_rows("prior=laplace", elbos))
        return get_column(create_comparison_tables(pair)[0], "ELBO")

    assert format_elbos([-11, -12, -13]) == ["*-2.00 ± 2.48", "-12.00 ± 2.48"]
    assert format_elbos([-2, -3, -4]) == ["-2.00 ± 2.48", "-3.00 ± 2.48"]
    assert format_elbos([-100]) == ["-2.00 ± 2.48", "-100.00"]


def test_a_design_with_a_diverged_seed_is_flagged_and_not_the_best():
    with_divergence = create_rows("", [-1, -1.1]) + create_rows(
        "", [None], status="diverged", error="NaN"
    )
    table, failed = create_comparison_tables(
        create_runs(with_divergence, create_rows("prior=laplace", [-9, -9.1]))
    )
    assert get_column(table, "ELBO")[0] == "-1.05 ± 0.64 (!)"
    assert failed.rows[0][1:] == ["diverged", "NaN"]


def test_only_comparable_scores_are_ranked_together():
    incomparable = [
        "likelihood=normal",
        "likelihood=normal likelihood.scale_floor=0.1",
        "mask=ising",
    ]
    groups = [create_rows(overrides, [-1]) for overrides in ["", "dataset=kmnist", *incomparable]]
    groups.append(create_rows("", [-1], data_fingerprint="other"))
    assert len(create_comparison_tables(create_runs(*groups))) == 6

    groups = create_rows("divergence=iwae", [-1, -1.1]), create_rows("", [-9, -9.1])
    (table,) = create_comparison_tables(create_runs(*groups))
    assert get_column(table, "ELBO")[0].startswith("*")
    assert not get_column(table, "VR bound")[0].startswith("*")


def test_scores_measured_differently_are_never_pooled():
    few = create_rows("", [-1], fid=90, **QUICK_PROTOCOL)
    many = create_rows("", [-2], fid=40, **QUICK_PROTOCOL | {"fid_samples": 900})
    (table,) = create_comparison_tables(create_runs(few, many))
    assert get_column(table, "FID [1]") + get_column(table, "FID [2]") == ["90.0", "40.0"]
    assert "tv in float32, 900 samples" in table.notes[1]
    assert (
        len(create_comparison_tables(create_runs(few, create_rows("", [-2], revision=2)))[0].rows)
        == 2
    )


def test_designs_are_labeled_by_the_settings_that_differ():
    exact = "divergence=iwae divergence.gradient_samples=null"
    (table,) = create_comparison_tables(
        create_runs(create_rows("divergence=iwae", [-1]), create_rows(exact, [-1]))
    )
    assert table.header[: table.label_count] == ["pairs", "divergence.gradient_samples"]
    (table,) = create_comparison_tables(
        create_runs(create_rows("", [-1]), create_rows("prior=student_t train.lr=1", [-1]))
    )
    assert table.header[: table.label_count] == ["pairs", "train.lr"]
