from autovae.papers.tables import create_paper_tables
from tests.report.factories import create_rows, create_runs, get_column


def test_table6_shows_reproduced_printed_and_missing_values():
    mixture = "pairs=logistic/normal:12+laplace/laplace:8"
    (table,) = create_paper_tables(
        "table6",
        create_runs(
            create_rows("", [-102.4, -102.6]),
            create_rows("row=g pair=cauchy_cauchy", [-99], status="diverged"),
            create_rows(mixture, [-101], search="long", search_trials=40),
            create_rows("pair=logistic_normal", [-103], search="short", search_trials=5),
            create_rows("train.epochs=1", [-200]),
            create_rows("dataset.size=14", [-30]),
        ),
    )
    assert table.title.endswith("with the paper's settings")
    assert (len(table.rows), len(table.header)) == (56, 16)
    assert get_column(table, "N/N")[:2] == ["-", "-19.74"]
    assert get_column(table, "N/N")[8:10] == ["-102.50 ± 1.27", "-102.5"]
    assert get_column(table, "N/N")[49] == "-94.08"
    assert get_column(table, "C/C")[48] == "diverged"
    assert get_column(table, "Auto")[8:10] == ["-101.00", "-101.6"]


def test_a_table_with_other_settings_lists_them_in_its_title():
    short = [create_rows(f"row={row} dataset=sample", [-1]) for row in "ab"]
    exact, shortened = create_paper_tables("table6", create_runs(*short, create_rows("", [-102])))
    assert get_column(exact, "N/N")[0:9:8] == ["-", "-102.00"]
    assert shortened.title.endswith("dataset=sample train.epochs=30 train.batch_size=100")


def test_table1_shows_both_models_and_any_control():
    base = "dataset=fashion_mnist preset=table1_student_t"
    (table,) = create_paper_tables(
        "table1",
        create_runs(create_rows(base, [-243]), create_rows(f"{base} pair=normal_normal", [-242])),
    )
    assert get_column(table, "Model") == ["VAE-G", "VAE-St", "VAE-G"]
    assert get_column(table, "encoder") == ["[1453,44]", "[1419,42]", "[1419,42]"]
    assert get_column(table, "printed SSIM") == ["0.829", "0.949", "-"]
    assert get_column(table, "SSIM") == ["-", "0.700", "0.700"]
