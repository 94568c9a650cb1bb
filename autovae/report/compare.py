"""Comparison of arbitrary runs: seeds are pooled, and only comparable scores are ranked."""

import math
from collections.abc import Hashable, Iterable, Mapping, Sequence

from autovae.report.rows import Run, format_value
from autovae.report.table import MISSING, Cell, Measure, Table, mark_best
from autovae.runs.record import get_bound_alpha

ELBO = Measure("elbo", "ELBO", 2, +1)
VR_BOUND = Measure("vr_bound", "VR bound", 2, +1)
NLL = Measure("nll", "NLL", 2)
KL = Measure("kl", "KL", 2)
ACTIVE_NODES = Measure("active_nodes", "Active nodes", 1)
LOG_LIKELIHOOD = Measure("log_likelihood", "Log-likelihood", 2, +1)
SSIM = Measure("ssim", "SSIM", 3, +1)
RMSE = Measure("rmse_weighted", "RMSE, weighted", 3, -1)
CORRECTED_RMSE = Measure("rmse_corrected", "RMSE, corrected", 3, -1)
FID = Measure("fid", "FID", 1, -1)
KID = Measure("kid", "KID", 4, -1)

# Bounds are comparable only on the same data and mask, with the same likelihood and options.
_SHARED_KEYS = ("dataset", "data_fingerprint", "likelihood", "mask.rate", "mask.seed")


def group_by_design(runs: Iterable[Run]) -> list[list[Run]]:
    """Group the runs that differ only in their seed."""
    groups: dict[Hashable, list[Run]] = {}
    for run in runs:
        groups.setdefault(frozenset(run.settings.items()), []).append(run)
    return list(groups.values())


def filter_by_protocol(protocol: str | None, seeds: Iterable[Run]) -> list[Run]:
    """Return the runs measured with `protocol`, and the failed runs, so that they are flagged."""
    return [run for run in seeds if protocol in run.protocols.values() or run.status != "ok"]


def create_comparison_tables(runs: Sequence[Run]) -> list[Table]:
    """Return one table for each data set and likelihood, with a row for each design."""
    designs = group_by_design(run for run in runs if run.settings)
    sections: dict[tuple[tuple[str, str], ...], list[list[Run]]] = {}
    for seeds in designs:
        sections.setdefault(_get_shared_settings(seeds[0].settings), []).append(seeds)
    versions = {(dict(key)["dataset"], dict(key).get("data_fingerprint")) for key in sections}
    has_versions = len(versions) > len({name for name, _ in versions})
    tables = [_create_table(dict(key), has_versions, sections[key]) for key in sorted(sections)]
    if failed := [run for run in runs if run.status != "ok"]:
        rows: list[list[Cell]] = [[r.run_id, r.status, r.row.get("error", "")] for r in failed]
        header = ["run_id", "status", "error"]
        tables.append(Table("Runs without scores", header, rows, label_count=3))
    return tables


def _get_shared_settings(settings: Mapping[str, str]) -> tuple[tuple[str, str], ...]:
    items = [(k, v) for k, v in settings.items() if k == "mask" or k.startswith(_SHARED_KEYS)]
    return tuple(sorted(items, key=lambda item: (item[0] == "data_fingerprint", item)))


def _create_table(shared: dict[str, str], has_versions: bool, designs: list[list[Run]]) -> Table:
    shared["dataset.path"] = designs[0][0].row.get("data_path", "none")
    if not has_versions:
        shared.pop("data_fingerprint", None)
    title = " ".join(f"{key}={value}" for key, value in shared.items() if value != "none")
    designs.sort(key=lambda seeds: -max(run.scores.get("elbo", -math.inf) for run in seeds))
    settings = [seeds[0].settings for seeds in designs]
    # Rényi bounds are comparable only at the same order and K.
    orders = [
        (format_value(get_bound_alpha(r.row)), r.settings.get("samples")) for r, *_ in designs
    ]
    labels = _choose_label_keys(settings)
    columns = {key: list[Cell](row.get(key, MISSING) for row in settings) for key in labels}
    columns["seeds"] = [str(len({run.seed for run in seeds})) for seeds in designs]
    for measure in (ELBO, NLL, KL, ACTIVE_NODES, VR_BOUND, SSIM, RMSE, CORRECTED_RMSE):
        cells = [measure.summarize(seeds) for seeds in designs]
        repeats_elbo = measure is VR_BOUND and all(samples == "1" for _, samples in orders)
        if measure is ELBO or not (repeats_elbo or all(isinstance(cell, str) for cell in cells)):
            columns[measure.title] = mark_best(cells, measure.sign, orders * (measure is VR_BOUND))
    score_columns, notes = create_protocol_columns(designs)
    columns |= score_columns
    rows = [list(row) for row in zip(*columns.values(), strict=True)]
    return Table(title, list(columns), rows, notes, len(labels), [seeds[0] for seeds in designs])


def create_protocol_columns(
    designs: Sequence[Sequence[Run]], ranked: bool = True
) -> tuple[dict[str, list[Cell]], list[str]]:
    """Return numbered columns for each protocol of FID and log-likelihood, and their notes."""
    columns, notes = dict[str, list[Cell]](), list[str]()
    protocols = {item for seeds in designs for run in seeds for item in run.protocols.items()}
    for number, (score, protocol) in enumerate(sorted(protocols), start=1):
        notes.append(f"[{number}] {protocol}.")
        comparable = [filter_by_protocol(protocol, seeds) for seeds in designs]
        for measure in (FID, KID) if score == "fid" else (LOG_LIKELIHOOD,):
            cells = [measure.summarize(seeds) for seeds in comparable]
            columns[f"{measure.title} [{number}]"] = mark_best(cells, measure.sign * ranked)
    return columns, notes


def _choose_label_keys(settings: Sequence[Mapping[str, str]]) -> list[str]:
    """Return the keys whose values differ, and any absent key needed to distinguish designs."""
    keys = dict.fromkeys(key for row in settings for key in row if key != "model.latent")
    differing = (key for key in keys if len({row[key] for row in settings if key in row}) > 1)
    labels = list(dict.fromkeys(["pairs", *differing]))

    def count_distinct(columns: list[str]) -> int:
        return len({tuple(map(row.get, columns)) for row in settings})

    for key in (key for key in keys if any(key not in row for row in settings)):
        if count_distinct([*labels, key]) > count_distinct(labels):
            labels.append(key)
    return labels
