"""Text formats of tables. Cell contents are escaped in every format."""

import re
from collections.abc import Callable, Sequence
from itertools import groupby

from tabulate import tabulate

from autovae.report.table import Cell, Score, Table
from autovae.runs.record import Row
from autovae.runtime.csv_format import format_csv

LATEX_ROWS_PER_PAGE = 56
_LATEX_ESCAPES = {
    **{character: "\\" + character for character in "&%$#_{}"},
    **{character: f"{{{character}}}" for character in "[]*"},  # special after \\
    "\\": r"\textbackslash{}",
    "~": r"\textasciitilde{}",
    "^": r"\textasciicircum{}",
    "<": r"\textless{}",
    ">": r"\textgreater{}",
    "|": r"\textbar{}",
    "±": r"$\pm$",
}


def get_display_rows(table: Table) -> list[list[Cell]]:
    """Return the rows, with each group's label only in its first row."""
    if not table.has_row_groups:
        return table.rows
    groups = groupby(table.rows, key=lambda row: row[0])
    return [["" if i else row[0], *row[1:]] for _, rows in groups for i, row in enumerate(rows)]


def format_terminal(tables: Sequence[Table]) -> str:
    parts = []
    for table in tables:
        grid = _format_grid(table, _sanitize, "*{}".format, "simple")
        notes = map(_sanitize, table.list_notes())
        parts.append("\n".join([_sanitize(table.title), grid, *notes]))
    return "\n\n".join(parts) + "\n"


def format_markdown(tables: Sequence[Table]) -> str:
    def escape(text: str) -> str:
        return re.sub(r"([\\`*_\[\]<>|&~$])", r"\\\1", _sanitize(text))

    parts = []
    for table in tables:
        grid = _format_grid(table, escape, "**{}**".format, "pipe")
        parts += [f"### {escape(table.title)}", grid, *map(escape, table.list_notes())]
    return "\n\n".join(parts) + "\n"


def format_latex(tables: Sequence[Table]) -> str:
    """Return a complete LaTeX document, whose `tabular` environments also work on their own."""

    def escape(text: str) -> str:
        # pdfLaTeX stops at a character that its fonts lack.
        text = _sanitize(text)
        return "".join(_LATEX_ESCAPES.get(c, c if c.isascii() else f"(U+{ord(c):X})") for c in text)

    def format_cell(value: Cell) -> str:
        text = re.sub(r"^-(?=\d)", "$-$", escape(str(value)))
        return rf"\textbf{{{text}}}" if isinstance(value, Score) and value.is_best else text

    lines = [
        r"\documentclass{article}",
        r"\usepackage[margin=1.5cm]{geometry}",
        r"\usepackage{adjustbox,booktabs}",
        r"\setlength{\parindent}{0pt}",
        r"\begin{document}",
    ]
    for table in tables:
        columns = "l" * table.label_count + "r" * (len(table.header) - table.label_count)
        rows = [" & ".join(map(format_cell, row)) + r" \\" for row in get_display_rows(table)]
        lines.append(rf"\subsection*{{\raggedright {escape(table.title)}}}")
        for start in range(0, len(rows), LATEX_ROWS_PER_PAGE):
            lines += [
                r"\begin{adjustbox}{max width=\linewidth, max totalheight=0.85\textheight}",
                rf"\begin{{tabular}}{{{columns}}} \toprule",
                " & ".join(map(escape, table.header)) + r" \\ \midrule",
                *rows[start : start + LATEX_ROWS_PER_PAGE],
                r"\bottomrule \end{tabular} \end{adjustbox} \par\smallskip",
            ]
        lines += [rf"{{\footnotesize {escape(note)}\par}}" for note in table.list_notes()]
    return "\n".join([*lines, r"\end{document}"]) + "\n"


def format_csv_report(tables: Sequence[Table]) -> str:
    """Write each score at full precision, with its interval's half-width, seed count and mark."""
    rows = []
    for table in tables:
        for cells in table.rows:
            row: Row = {"table": table.title}
            for index, (name, cell) in enumerate(zip(table.header, cells, strict=True)):
                if isinstance(cell, Score):
                    row[name], row[f"{name} ci95"] = cell.estimate.mean, cell.estimate.margin
                    row[f"{name} n"], row[f"{name} best"] = cell.seed_count, cell.is_best
                else:
                    row[name] = cell if index < table.label_count else _parse_number(cell)
            rows.append(row | {"notes": " ".join(table.notes)})
    columns = dict.fromkeys(name for row in rows for name in row if name != "notes")
    return format_csv(rows, columns)


FORMATTERS = {
    "terminal": format_terminal,
    "markdown": format_markdown,
    "latex": format_latex,
    "csv": format_csv_report,
}


def _parse_number(text: str) -> float | None:
    return float(text) if re.fullmatch(r"-?\d+(\.\d+)?(e-?\d+)?", text) else None


def _sanitize(text: str) -> str:
    return text if text.isprintable() else "".join(c if c.isprintable() else " " for c in text)


def _format_grid(
    table: Table, escape: Callable[[str], str], mark: Callable[[str], str], style: str
) -> str:
    def format_cell(cell: Cell) -> str:
        return mark(str(cell)) if isinstance(cell, Score) and cell.is_best else escape(str(cell))

    alignments = ["left"] * table.label_count + ["right"] * (len(table.header) - table.label_count)
    rows = [list(map(format_cell, row)) for row in get_display_rows(table)]
    header = list(map(escape, table.header))
    return tabulate(rows, header, style, disable_numparse=True, colalign=alignments)
