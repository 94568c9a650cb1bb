from autovae.papers.claims import create_claim_tables
from autovae.papers.tables import read_printed_table6
from tests.report.factories import QUICK_PROTOCOL, create_rows, create_runs


def test_claims_are_tested_against_the_runs():
    runs = create_runs(
        create_rows("", [-102.0, -102.2, -102.4]),
        create_rows("pair=logistic_normal", [-101.2]),
        create_rows("pair=uniform_normal", [-107.5]),
        create_rows("row=g", [-98.5]),
    )
    agreement, pairing, *_ = create_claim_tables(runs)
    assert agreement.rows[1][1:5] == ["3 of 14", "+0.30", "2", "U/N -1.60"]
    assert agreement.rows[6][2:5] == ["-0.51", "1", "none"]
    # One seed against three: t(2) times 0.2 times the root of 1 + 1/3.
    assert [pairing.rows[1][1], *pairing.rows[1][3:]] == ["Lo/N", "+1.00 ± 0.99", "-", "+0.90"]


def test_a_gain_that_rounds_to_zero_is_no_loss():
    _, pairing, *_ = create_claim_tables(
        create_runs(create_rows("", [-102.0]), create_rows("pair=logistic_normal", [-102.001]))
    )
    assert pairing.rows[1][3] == "+0.00"


def test_claims_rank_the_pairs_and_count_a_lower_fid_as_a_gain():
    printed = read_printed_table6()
    bounds, fids = printed["b", "bound"], printed["b", "fid"]
    groups = [
        create_rows(
            f"pairs={pair}:20",
            [float(bounds[pair]) - 1],
            fid=500 - float(fids[pair]),
            **QUICK_PROTOCOL,
        )
        for pair in bounds
        if pair != "auto"
    ]
    groups[0][0] |= {"search": "one", "search_trials": 40}
    agreement, by_bound, by_fid, *_ = create_claim_tables(create_runs(*groups[1:], groups[0]))
    assert by_bound.rows[1][4] == "it chose N/N"
    assert [by_fid.rows[1][i] for i in (1, 3, 5)] == ["E/La", "+109.7", "+2.7"]
    assert create_claim_tables(create_runs(*groups[1:]))[0].rows[1][5:] == ["1.00", "-1.00"]
    assert agreement.rows[0][5:] == ["-", "-"]
