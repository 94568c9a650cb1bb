"""The methods of AutoVAE's Table I, side by side on MNIST."""

from collections.abc import Sequence

from autovae.papers.matching import find_runs
from autovae.report.compare import ACTIVE_NODES, ELBO, KL, create_protocol_columns
from autovae.report.rows import Run
from autovae.report.table import Cell, Table

METHODS = {
    "vae": "Standard VAE",
    "beta_vae": "beta-VAE",
    "cb_vae": "CB-VAE",
    "sparse_vae": "Sparse-VAE",
    "iaf_vi": "IAF-VI",
    "iwae": "IWAE",
    "renyi_vae": "Renyi-VAE",
    "gibbs_vi": "Gibbs VI",
    "generalised_vi": "Generalised VI",
    "mismatched_vae": "Mismatched VAE",
    "autovae": "AutoVAE",
}


def find_method_runs(runs: Sequence[Run]) -> list[list[Run]]:
    return [find_runs(runs, "dataset=mnist", f"preset={preset}") for preset in METHODS]


def create_methods_table(runs: Sequence[Run]) -> list[Table]:
    designs = find_method_runs(runs)
    columns: dict[str, list[Cell]] = {"Method": [*METHODS.values()], "preset": [*METHODS]}
    columns["seeds"] = [str(len({run.seed for run in seeds})) for seeds in designs]
    for measure in (ELBO, KL, ACTIVE_NODES):
        columns[measure.title] = [measure.summarize(seeds) for seeds in designs]
    score_columns, notes = create_protocol_columns(designs, ranked=False)
    columns |= score_columns
    notes.append("CB-VAE's nats are of a density on [0, 1], and do not compare with the others.")
    rows = [list(row) for row in zip(*columns.values(), strict=True)]
    gallery_runs = [seeds[0] for seeds in designs if seeds]
    return [Table("AutoVAE's Table I on MNIST", list(columns), rows, notes, 2, gallery_runs)]
