"""The report as one self-contained HTML page."""

import base64
import io
from collections.abc import Sequence
from importlib import resources

from jinja2 import Environment

from autovae.report.formats import get_display_rows
from autovae.report.rows import Run
from autovae.report.searches import format_verdict, plot_history
from autovae.report.table import Table
from autovae.runs.directory import FIGURE_NAMES
from autovae.runs.searches import SearchSummary

MAX_GALLERY_COUNT = 100


def format_html(
    tables: Sequence[Table], searches: Sequence[SearchSummary], include_examples: bool = False
) -> str:
    """Without `include_examples`, a run on the user's own data shows only its curve.

    Its samples are left out too, as a model of few images can reproduce them.
    """
    limit = max(1, MAX_GALLERY_COUNT // len(tables))
    template = resources.files("autovae.report").joinpath("page.html").read_text(encoding="utf-8")
    page = Environment(autoescape=True, trim_blocks=True, lstrip_blocks=True).from_string(template)
    sections = []
    for table in tables:
        galleries = [(run, _embed_figures(run, include_examples)) for run in table.runs[:limit]]
        sections.append((table, get_display_rows(table), galleries))
    has_own_data = any(run.uses_own_data for table in tables for run in table.runs)
    return page.render(
        sections=sections,
        searches=[(search, format_verdict(search), _embed_history(search)) for search in searches],
        hides_examples=has_own_data and not include_examples,
    )


def _embed_figures(run: Run, include_examples: bool) -> dict[str, str]:
    names = FIGURE_NAMES if include_examples or not run.uses_own_data else ["curve"]
    paths = {name: run.find_figure(name) for name in names}
    return {name: _encode_uri(path.read_bytes()) for name, path in paths.items() if path}


def _embed_history(search: SearchSummary) -> str:
    plot_history(search).savefig(buffer := io.BytesIO(), format="png", dpi=110)
    return _encode_uri(buffer.getvalue())


def _encode_uri(png: bytes) -> str:
    return f"data:image/png;base64,{base64.b64encode(png).decode()}"
