"""Rows and runs for the tests of reports and of the papers' tables."""

import itertools

from autovae.report.rows import Run
from autovae.runs.record import get_design_columns
from tests.factories import compose_design

RUN_NUMBERS = itertools.count()
QUICK_PROTOCOL = {"feature_network": "tv", "feature_precision": "float32", "fid_reference": "test"}
QUICK_PROTOCOL |= {"fid_samples": 100, "fid_reference_samples": 100}


def create_rows(overrides, elbos, **columns):
    design = get_design_columns(compose_design("dataset=mnist", *overrides.split()))
    return [
        {"run_id": f"r{next(RUN_NUMBERS)}", "status": "ok", **design, "seed": seed, "elbo": elbo}
        | {"vr_bound": elbo, "ssim": 0.7, "data_fingerprint": "data", **columns}
        for seed, elbo in enumerate(elbos)
    ]


def create_runs(*groups):
    return [Run.from_row(row) for group in groups for row in group]


def get_column(table, name):
    cells = [row[table.header.index(name)] for row in table.rows]
    return [f"*{cell}" if getattr(cell, "is_best", False) else str(cell) for cell in cells]
