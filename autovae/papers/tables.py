"""The papers' tables in their printed layout, with reproduced values above the printed ones."""

import csv
from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from functools import cache
from importlib import resources

from autovae.papers.matching import Experiment, compose_settings, find_experiments, get_single_pair
from autovae.report.compare import ELBO, FID, KID, NLL, RMSE, SSIM, VR_BOUND, filter_by_protocol
from autovae.report.rows import Run
from autovae.report.table import MISSING, Cell, Measure, Table, mark_best

ROW_TITLES = {
    "a": "(a) MSE",
    "b": "(b) Bernoulli",
    "c": "(c) MAE",
    "d": "(d) normal",
    "e": "(e) cont. Bernoulli",
    "f": "(f) beta",
    "g": "(g) Bernoulli, IWAE",
}
ABBREVIATIONS = {
    "normal": "N",
    "laplace": "La",
    "logistic": "Lo",
    "uniform": "U",
    "gumbel": "G",
    "exponential": "E",
    "cauchy": "C",
    "auto": "Auto",
}
TABLE6_NOTES = [
    "Columns are posterior/prior: N normal, La Laplace, Lo logistic, U uniform, G Gumbel, "
    "E exponential, C Cauchy. Bounds and losses are in nats per test image; - is missing.",
    "The level of rows (d) to (f) is set by floors and caps that the paper does not give: compare "
    "within a row.",
    "Row (g)'s printed values appear to have the KL in place of eq. 7's log ratio, which gives "
    "no bound and another loss. Ours are eq. 7 and the plain mean loss over its 50 samples.",
    "The printed KID of E/N in row (c) repeats the FID above it.",
]
# The Student-t paper's models, and their printed SSIMs.
STUDENT_T_TABLES = {
    "table1": {"gaussian": "0.829", "student_t": "0.949"},
    "table2": {"gaussian": "0.678", "student_t": "0.831"},
}
MODEL_NAMES = {"normal/normal": "VAE-G", "multivariate_t/multivariate_t": "VAE-St"}
IMPUTATION_MEASURES = [
    Measure("rmse_single", "RMSE", 3, -1),
    Measure("ssim_weighted", "SSIM, weighted", 3, +1),
    RMSE,
    Measure("ssim_mean_fill", "SSIM, mean fill", 3),
    Measure("rmse_mean_fill", "RMSE, mean fill", 3),
]


def create_paper_tables(name: str, runs: Sequence[Run]) -> list[Table]:
    if name == "table6":
        experiments = find_table6_experiments(runs)
        tables = [_create_table6(experiment) for experiment in experiments]
    else:
        experiments = find_student_t_experiments(name, runs)
        tables = [_create_student_t_table(name, experiment) for experiment in experiments]
    if omitted_count := len(runs) - sum(len(experiment.runs) for experiment in experiments):
        tables[-1].notes.append(f"Not shown: {omitted_count} runs with other settings.")
    return tables


@cache
def read_printed_table6() -> dict[tuple[str, str], dict[str, str]]:
    """Return Koike-Akino and Wang's values, by row and score, then by pair."""
    text = resources.files("autovae.papers").joinpath("printed_table6.csv").read_text()
    return {(row.pop("row"), row.pop("score")): row for row in csv.DictReader(text.splitlines())}


def get_bound_measure(row_name: str) -> Measure:
    return VR_BOUND if row_name == "g" else ELBO


def find_table6_experiments(runs: Sequence[Run]) -> list[Experiment]:
    rows = {row: compose_settings("dataset=mnist", f"row={row}") for row in ROW_TITLES}
    return find_experiments(runs, rows, ("likelihood", "divergence", "mask"))


def find_student_t_experiments(name: str, runs: Sequence[Run]) -> list[Experiment]:
    # With the shared ν in both rows, a Student-t model on either network has the paper's settings.
    settings = {m: compose_settings(f"preset={name}_{m}") for m in STUDENT_T_TABLES[name]}
    df = {key: value for key, value in settings["student_t"].items() if key.startswith("df.")}
    rows = {model: paper | df for model, paper in settings.items()}
    return find_experiments(runs, rows, ("model.encoder", "model.decoder", "model.latent"))


def abbreviate_pair(pair: str) -> str:
    return "/".join(ABBREVIATIONS.get(name, name) for name in pair.split("/"))


def list_fid_protocols(experiment: Experiment) -> list[str]:
    """Return the experiment's FID protocols, the most frequent first."""
    counts = Counter(run.protocols["fid"] for run in experiment.runs if "fid" in run.protocols)
    return sorted(counts, key=lambda name: (-counts[name], name))


def _create_table6(experiment: Experiment) -> Table:
    printed = read_printed_table6()
    pairs = list(printed["a", "bound"])
    protocols = list_fid_protocols(experiment)
    protocol = protocols[0] if protocols else None
    rows: list[list[Cell]] = []
    gallery_runs = []
    for row_name, title in ROW_TITLES.items():
        cells = [experiment.select_cell(row_name, pair) for pair in pairs]
        gallery_runs += [seeds[0] for seeds in cells if seeds]
        comparable = [filter_by_protocol(protocol, seeds) for seeds in cells]
        bound, loss = get_bound_measure(row_name), replace(NLL, sign=-1)
        for score, measure in {"bound": bound, "loss": loss, "fid": FID, "kid": KID}.items():
            groups = comparable if measure in (FID, KID) else cells
            reproduced = [measure.summarize(seeds) for seeds in groups]
            printed_values = printed[row_name, score].values()
            rows.append([title, measure.title, *mark_best(reproduced, measure.sign)])
            rows.append([title, "printed", *(value or MISSING for value in printed_values)])
    notes = [*TABLE6_NOTES, _format_protocol_note(protocol, len(protocols) > 1)]
    notes += [
        f"Auto in row ({row_name}), after {max(run.search_trials for run in seeds)} trials: "
        f"{seeds[0].settings['pairs']}."
        for row_name in ROW_TITLES
        if (seeds := experiment.select_cell(row_name, "auto"))
    ]
    header = ["Likelihood", "Score", *map(abbreviate_pair, pairs)]
    title = f"AutoVAE, Table VI, {experiment.caption}"
    return Table(title, header, rows, notes, 2, gallery_runs, has_row_groups=True)


def _format_protocol_note(protocol: str | None, has_others: bool) -> str:
    printed = "The printed FID and KID are by the standard network, from 50,000 samples."
    if protocol is None:
        return printed
    others = " Scores measured in any other way are left out." if has_others else ""
    return f"{printed} Ours are by {protocol}; unless that is the same, compare only ranks.{others}"


def _create_student_t_table(name: str, experiment: Experiment) -> Table:
    labels: list[list[Cell]] = []
    cells, printed = [], []
    for (model, ssim), paper_pair in zip(STUDENT_T_TABLES[name].items(), MODEL_NAMES, strict=True):
        paper = compose_settings(f"preset={name}_{model}")
        # The paper's two models differ in their networks, so show any control that was run.
        controls = set(map(get_single_pair, experiment.rows.get(model, []))) - {paper_pair}
        for pair in [paper_pair, *sorted(pair for pair in controls if pair)]:
            cells.append(seeds := experiment.select_cell(model, pair))
            settings = seeds[0].settings if seeds else paper
            encoder, decoder = settings["model.encoder"], settings["model.decoder"]
            latent_dim = settings["model.latent"]
            layers = f"{encoder[:-1]},{latent_dim}]", f"[{latent_dim},{decoder[1:]}"
            keys = "model.activation", "train.lr", "train.batch_size", "train.epochs"
            labels.append([MODEL_NAMES.get(pair, pair), *layers, *(settings[key] for key in keys)])
            printed.append(ssim if pair == paper_pair else MISSING)

    measures = [SSIM, *(IMPUTATION_MEASURES if name == "table2" else []), ELBO]
    columns = [mark_best([m.summarize(seeds) for seeds in cells], m.sign) for m in measures]
    rows = [[*label, *rest] for label, *rest in zip(labels, printed, *columns, strict=True)]
    header = ["Model", "encoder", "decoder", "act", "lr", "batch", "epochs", "printed SSIM"]
    notes = [
        "SSIM is of one sample, with a 7 x 7 uniform window and data range 1; the paper does not "
        "give its definition. The ELBO is a true bound, under one prior; - is missing."
    ]
    if name == "table2":
        notes.append("RMSE is on hidden pixels. Weighted is the importance-weighted imputation.")
    title = f"Student-t VAE, Table {name[-1]}, {experiment.caption}"
    gallery_runs = [seeds[0] for seeds in cells if seeds]
    return Table(title, [*header, *(m.title for m in measures)], rows, notes, 4, gallery_runs)
