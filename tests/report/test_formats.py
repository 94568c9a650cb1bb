import io
import shutil
import subprocess
from pathlib import Path

import pandas as pd
import pytest

from autovae.papers.tables import create_paper_tables
from autovae.report import formats
from autovae.report.compare import create_comparison_tables
from autovae.report.page import format_html
from autovae.report.table import Table
from tests.report.factories import create_rows, create_runs

SPECIAL_CHARACTERS = Table(
    "<b>_x_</b>", ["=name"], [[r"[a]|\input{x}$%<script>é"], ["=1+1"]], ["a\x1b[2Jb"]
)


def test_special_characters_are_escaped_in_every_format():
    assert "<script>" not in format_html([SPECIAL_CHARACTERS], [])
    assert r"\[a\]\|\\input{x}\$%\<script\>é" in formats.format_markdown([SPECIAL_CHARACTERS])
    assert r"\textbackslash{}input\{x\}\$\%" in formats.format_latex([SPECIAL_CHARACTERS])
    assert "\x1b" not in formats.format_terminal([SPECIAL_CHARACTERS])
    assert (
        pd.read_csv(io.StringIO(formats.format_csv_report([SPECIAL_CHARACTERS])))["'=name"][1]
        == "'=1+1"
    )


def test_csv_keeps_numbers_as_numbers():
    tables = create_comparison_tables(create_runs(create_rows("", [-1, -2, -3])))
    table = pd.read_csv(io.StringIO(formats.format_csv_report(tables)))
    assert (table["ELBO"][0], table["ELBO n"][0]) == (-2, 3)
    assert table["ELBO ci95"][0] == pytest.approx(2.48414)


@pytest.mark.skipif(not shutil.which("pdflatex"), reason="no LaTeX")
def test_latex_compiles():
    tables = [
        SPECIAL_CHARACTERS,
        *create_paper_tables("table6", create_runs(create_rows("", [-102.4, -102.6]))),
    ]
    Path("report.tex").write_text(formats.format_latex(tables))
    result = subprocess.run(
        ["pdflatex", "-halt-on-error", "report.tex"], capture_output=True, text=True
    )
    assert result.returncode == 0, result.stdout
