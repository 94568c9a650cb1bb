"""CSV formatting that prevents formula injection in spreadsheets."""

import csv
import io
import re
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

# Leading quotes count too, so that `unescape_cell` is the exact inverse of `escape_cell`.
_FORMULA = re.compile(r"'*[-=+@\t\r]")
_NEGATIVE_NUMBER = re.compile(r"-(inf|[0-9]+(\.[0-9]+)?(e[+-]?[0-9]+)?)")


def format_csv(rows: Sequence[Mapping[str, Any]], leading: Iterable[str] = ()) -> str:
    """Format rows whose keys may differ, with the columns in `leading` first."""
    columns = dict.fromkeys([*leading, *(column for row in rows for column in row)])
    text = io.StringIO()
    writer = csv.writer(text, lineterminator="\n")
    for row in [{column: column for column in columns}, *rows]:
        writer.writerow(map(escape_cell, map(row.get, columns)))
    return text.getvalue()


def escape_cell(cell: Any) -> Any:
    """Prefix a quote to text that a spreadsheet would evaluate, except to a negative number."""
    is_formula = isinstance(cell, str) and _FORMULA.match(cell)
    return f"'{cell}" if is_formula and not _NEGATIVE_NUMBER.fullmatch(cell) else cell


def unescape_cell(cell: str) -> str:
    return cell.removeprefix("'") if _FORMULA.match(cell) else cell
