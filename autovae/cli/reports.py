"""The `report` and `figures` subcommands."""

from dataclasses import replace
from pathlib import Path

from omegaconf import DictConfig

from autovae.config.composition import convert_settings
from autovae.config.settings import ReportSettings, TableSettings
from autovae.runtime.errors import UserError
from autovae.runtime.files import replace_atomically, write_text
from autovae.runtime.progress import log_message

FORMATS = {".txt": "terminal", ".md": "markdown", ".tex": "latex", ".csv": "csv", ".html": "html"}


def run_report(config: DictConfig) -> None:
    settings = convert_settings(TableSettings, config)
    output, sources = settings.output, _list_sources(settings)
    format = settings.format or (FORMATS.get(output.suffix.lower()) if output else "terminal")
    if format is None:
        raise UserError(f"End output= in one of {', '.join(FORMATS)}, or give format=.")
    if format == "html" and output is None:
        output = settings.output_dir / "report.html"
    if output:
        _validate_outputs(settings, output, {output: True})
    from autovae.papers.claims import create_claim_tables
    from autovae.papers.methods import create_methods_table
    from autovae.papers.tables import create_paper_tables
    from autovae.report.compare import create_comparison_tables
    from autovae.report.formats import FORMATTERS
    from autovae.report.page import format_html
    from autovae.report.rows import read_runs
    from autovae.report.searches import create_search_table
    from autovae.runs.searches import read_summaries

    runs = read_runs(sources, settings.where)
    run_ids = {run.run_id for run in runs}
    searches = []
    if format == "html" or settings.table == "searches":
        by_name = {search.name: search for source in sources for search in read_summaries(source)}
        searches = [s for s in by_name.values() if any(run.run_id in run_ids for run in s.winner)]
    match settings.table:
        case None:
            tables = create_comparison_tables(runs)
        case "claims":
            tables = create_claim_tables(runs)
        case "methods":
            tables = create_methods_table(runs)
        case "searches":
            if not (tables := [create_search_table(search) for search in searches]):
                raise UserError("There is no finished search to report.")
        case name:
            tables = create_paper_tables(name, runs)
    if format == "html":
        text = format_html(tables, searches, settings.include_examples)
    else:
        text = FORMATTERS[format](tables)
    if output:
        write_text(output, text)
        log_message(f"Wrote {output}")
    else:
        print(text, end="")


def run_figures_subcommand(config: DictConfig) -> None:
    settings = convert_settings(ReportSettings, config)
    from autovae.papers import family_figures, run_figures
    from autovae.report.rows import read_runs

    has_runs = settings.input or settings.published or (settings.output_dir / "runs").is_dir()
    runs = read_runs(_list_sources(settings), settings.where) if has_runs else []
    directory = settings.output or settings.output_dir / "figures"
    if not settings.include_examples and any(run.uses_own_data for run in runs):
        log_message("Omitting the images of runs on custom data; include_examples=true shows them.")
        runs = [replace(run, directory=None) if run.uses_own_data else run for run in runs]
    figures = {
        "autovae_fig2": (family_figures.plot_densities(), ""),
        "autovae_fig3": (family_figures.plot_kl_contours(), ""),
        "autovae_fig4": (family_figures.plot_kl_by_location(), ""),
        "autovae_fig5": (run_figures.plot_bound_by_order(runs), "sweep=fig5"),
        "autovae_fig6": (run_figures.plot_samples(runs), "sweep=table6 row=g"),
        "student_t_fig2": (run_figures.plot_student_t_images("table1", runs), "sweep=table1"),
        "student_t_fig3": (run_figures.plot_student_t_images("table2", runs), "sweep=table2"),
    }
    paths = {name: directory / f"{name}.png" for name, (figure, _) in figures.items() if figure}
    # The default directory holds only this command's earlier results.
    may_replace = settings.overwrite or settings.output is None
    _validate_outputs(settings, directory, dict.fromkeys(paths.values(), may_replace))
    for name, (figure, sweep) in figures.items():
        if figure is None:
            log_message(f"Missing {name}: `autovae {sweep}` trains its runs.")
            continue
        with replace_atomically(paths[name]) as temporary_path:
            figure.savefig(temporary_path, dpi=130, bbox_inches="tight")
        log_message(f"Wrote {paths[name]}")


def _validate_outputs(
    settings: ReportSettings, output: Path, may_replace: dict[Path, bool]
) -> None:
    """Protect the results that are read, and the training data of every run among them."""
    from autovae.runs.directory import RunDirectory
    from autovae.runs.output_paths import OutputFile, read_training_paths, validate_output_paths

    protected_paths = {}
    for source in (*_list_sources(settings), settings.output_dir):
        directory = source.parent if source.is_file() else source
        results_path = source if source.is_file() else source / "results.csv"
        for path in (results_path, directory / "searches"):
            protected_paths[path] = "the results that it would overwrite"
        for record_path in directory.glob("runs/*/record.json"):
            protected_paths |= read_training_paths(RunDirectory(record_path.parent))
    files = [OutputFile(path, None, is_allowed) for path, is_allowed in may_replace.items()]
    validate_output_paths(f"output={output}", protected_paths, files)


def _list_sources(settings: ReportSettings) -> tuple[Path, ...]:
    sources = settings.input or settings.output_dir
    sources = sources if isinstance(sources, tuple) else (sources,)
    if settings.published is None:
        return sources
    return (*(path for path in sources if settings.input or path.exists()), settings.published)
