"""Tables that test the papers' claims against the reproduced runs."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import replace
from statistics import median

from autovae.papers.matching import AUTO, Experiment, find_runs
from autovae.papers.tables import (
    MODEL_NAMES,
    ROW_TITLES,
    STUDENT_T_TABLES,
    abbreviate_pair,
    find_student_t_experiments,
    find_table6_experiments,
    get_bound_measure,
    list_fid_protocols,
    read_printed_table6,
)
from autovae.report.compare import ELBO, FID, SSIM, filter_by_protocol
from autovae.report.rows import Run
from autovae.report.table import MISSING, Cell, Measure, Score, Table

BASELINE = "normal/normal"
# The rows whose values do not depend on a floor or cap that the paper omits.
COMPARABLE_ROWS = "abcg"
TOLERANCE = 0.01
ROW_G_EXCESS = math.log(50)
MIN_RANKED_PAIRS = 10
FID_NOTE = "As above; a gain is a fall in FID. The search goes by the bound."
GAIN_NOTE = (
    "A gain has Welch's 95% interval. A design with one seed is given the other's spread, and two "
    "such designs get no interval."
)


def create_claim_tables(runs: Sequence[Run]) -> list[Table]:
    table6 = _find_exact_experiment(find_table6_experiments(runs))
    tables = [_create_agreement_table(table6)]
    tables += [_create_pairing_table(table6, score) for score in ("bound", "fid")]
    return [*tables, _create_student_t_table(runs), _create_ssim_limit_table(runs)]


def _format_gain(measure: Measure, runs: Sequence[Run], baseline_runs: Sequence[Run]) -> str:
    """Format the improvement of `runs` over `baseline_runs`, with its 95% interval."""
    score, baseline = measure.summarize(runs), measure.summarize(baseline_runs)
    if not (isinstance(score, Score) and isinstance(baseline, Score)):
        return MISSING
    difference = score.estimate - baseline.estimate
    difference = replace(difference, mean=measure.sign * difference.mean)
    larger = max(score, baseline, key=lambda candidate: candidate.seed_count)
    if difference.variance is None and larger.estimate.variance is not None:
        variance = larger.estimate.variance * (1 + larger.seed_count)
        difference = replace(larger.estimate, mean=difference.mean, variance=variance)
    return f"{difference:+z.{measure.digits}f}"


def _find_exact_experiment(experiments: Sequence[Experiment]) -> Experiment:
    return next((e for e in experiments if not e.deviations), Experiment((), {}))


def _select_cells(table6: Experiment, row_name: str, measure: Measure) -> dict[str, list[Run]]:
    """Return the runs in each column of `row_name`; for FID, those of the commonest protocol."""
    pairs = read_printed_table6()[row_name, "bound"]
    cells = {pair: table6.select_cell(row_name, pair) for pair in pairs}
    if measure is FID:
        protocol = next(iter(list_fid_protocols(table6)), None)
        cells = {pair: filter_by_protocol(protocol, seeds) for pair, seeds in cells.items()}
    return cells


def _compute_means(table6: Experiment, row_name: str, measure: Measure) -> dict[str, float]:
    cells = _select_cells(table6, row_name, measure)
    scores = {pair: measure.summarize(seeds) for pair, seeds in cells.items()}
    return {pair: cell.estimate.mean for pair, cell in scores.items() if isinstance(cell, Score)}


def _correlate_ranks(means: Mapping[str, float], printed: Mapping[str, str]) -> str:
    from scipy.stats import spearmanr  # slow to import

    values = [(value, float(printed[pair])) for pair, value in means.items() if printed[pair]]
    if len(values) < MIN_RANKED_PAIRS:
        return MISSING
    return f"{spearmanr(*zip(*values, strict=True)).statistic:.2f}"


def _create_agreement_table(table6: Experiment) -> Table:
    rows: list[list[Cell]] = []
    for row_name, title in ROW_TITLES.items():
        means = _compute_means(table6, row_name, get_bound_measure(row_name))
        printed = read_printed_table6()[row_name, "bound"]
        row: list[Cell] = [title, f"{len(means)} of {len(printed)}", *[MISSING] * 3]
        if means and row_name in COMPARABLE_ROWS:
            offset = ROW_G_EXCESS * (row_name == "g")
            targets = {pair: float(printed[pair]) - offset for pair in means}
            differences = {pair: means[pair] - targets[pair] for pair in means}
            worse = [
                f"{abbreviate_pair(pair)} {difference:+.2f}"
                for pair, difference in differences.items()
                if difference < TOLERANCE * targets[pair]
            ]
            row[2] = f"{median(differences.values()):+z.2f}"
            row[3:] = str(len(means) - len(worse)), ", ".join(worse) or "none"
        fids = _compute_means(table6, row_name, FID), read_printed_table6()[row_name, "fid"]
        rows.append([*row, _correlate_ranks(means, printed), _correlate_ranks(*fids)])
    header = ["Row", "Cells run", "Median of ours less printed", "Within 1% or better", "Worse"]
    note = (
        f"Row (g)'s printed values are no bounds, and most stand about log 50 = {ROW_G_EXCESS:.2f} "
        "above one, which is taken off here. The levels of rows (d) to (f) do not compare. Ranks "
        "are Spearman's correlation of our row with the printed one."
    )
    ranks = ["Ranks, bound", "Ranks, FID"]
    return Table("Do our bounds agree with Table VI?", [*header, *ranks], rows, [note])


def _create_pairing_table(table6: Experiment, score: str) -> Table:
    """Compare the pairs with normal/normal by `score`, which is "bound" or "fid"."""
    rows: list[list[Cell]] = []
    for row_name, title in ROW_TITLES.items():
        measure = get_bound_measure(row_name) if score == "bound" else FID
        printed = read_printed_table6()[row_name, score]
        cells = _select_cells(table6, row_name, measure)
        means = _compute_means(table6, row_name, measure)
        mismatched = [pair for pair in means if len(set(pair.split("/"))) > 1]
        best = max(mismatched, key=lambda pair: measure.sign * means[pair], default=MISSING)
        baseline = cells[BASELINE]
        gains = [_format_gain(measure, cells.get(pair, []), baseline) for pair in (best, AUTO)]
        if baseline and cells[AUTO] == baseline:
            gains[1] = "it chose N/N"
        claimed = measure.sign * (float(printed[AUTO]) - float(printed[BASELINE]))
        claim = f"{claimed:+.{measure.digits}f}"
        rows.append([title, abbreviate_pair(best), measure.summarize(baseline), *gains, claim])
    header = ["Row", "Best mismatched", "N/N", "Its gain", "Auto's gain", "Auto's, printed"]
    notes = [
        GAIN_NOTE,
        "The best mismatched pair is the best on the test set of those run, which flatters it.",
    ]
    title = f"Does any pairing beat normal/normal's {'bound' if score == 'bound' else 'FID'}?"
    return Table(title, header, rows, notes if score == "bound" else [FID_NOTE], label_count=2)


def _create_student_t_table(runs: Sequence[Run]) -> Table:
    rows: list[list[Cell]] = []
    for name, printed in STUDENT_T_TABLES.items():
        experiment = _find_exact_experiment(find_student_t_experiments(name, runs))
        claimed = f"{float(printed['student_t']) - float(printed['gaussian']):+.3f}"
        for row_name, model in zip(printed, MODEL_NAMES.values(), strict=True):
            gaussian, student_t = (experiment.select_cell(row_name, pair) for pair in MODEL_NAMES)
            gains = [_format_gain(measure, student_t, gaussian) for measure in (SSIM, ELBO)]
            rows.append([name[-1], f"{model}'s", *gains, claimed])
    header = ["Table", "Network", "Gain in SSIM", "Gain in ELBO", "Printed gain in SSIM"]
    notes = [GAIN_NOTE, "The printed gain is between two different networks."]
    return Table("Does Student-t beat Gaussian on one network?", header, rows, notes, label_count=2)


def _create_ssim_limit_table(runs: Sequence[Run]) -> Table:
    printed = STUDENT_T_TABLES["table1"]["student_t"]
    student_t, autoencoder = (
        SSIM.summarize(find_runs(runs, f"preset=table1_{name}"))
        for name in ("student_t", "autoencoder")
    )
    rows = [["VAE-St", student_t, printed], ["Its network with no KL term", autoencoder, MISSING]]
    return Table("Can Table 1's SSIM be reached?", ["Model", "SSIM", "printed"], rows)
