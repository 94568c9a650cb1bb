"""`decode` reads what `encode` writes, also after a spreadsheet has saved it."""

from pathlib import Path

import pytest
import torch

from autovae import UserError
from autovae.inference.latents import open_latents
from autovae.inference.trained_model import TrainedModel
from tests.factories import create_small_model


def read_latents(content):
    Path("latents.csv").write_bytes(content if isinstance(content, bytes) else content.encode())
    source = open_latents(Path("latents.csv"), None, create_small_model("model.latent=2"))
    ((names, latents),) = source.iterate_chunks()
    return list(names), latents.tolist()


@pytest.mark.parametrize(
    ("content", "names"),
    [
        ("row,z0,z1\n7,0.5,-1\n3,2,1e1\n", [7, 3]),
        ('file,z0,z1\n\'=a.png,0.5,-1\n"b,c/d.png",2,10', ["=a.png", "b,c/d.png"]),
        ("row,z0,z1\n7.0,0.5,-1.0\n3.0,2.0,10.0\n", [7, 3]),
        ("z0,z1\n0.5,-1\n2,10\n", [0, 1]),
        (",z1,cluster,z0\n0,-1,a,0.5\n1,10,b,2\n", [0, 1]),
        ("\ufeffRow;Z0;Z1\r\n7;0,5;-1\r\n;;\r\n3;2;10\r\n", [7, 3]),
        ("Latents\n\nrow\t z0\t z1\n7\t 0.5\t -1\t\n3\t 2\t 10\t\n", [7, 3]),
    ],
)
def test_csv_columns_are_read_by_name(content, names):
    assert read_latents(content) == (names, [[0.5, -1], [2, 10]])


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("", "columns z0 to z1"),
        ("0.5,1\n", "columns z0 to z1"),
        ("z0,z1,z2\n1,2,3\n", "columns z0 to z1"),
        ("z0,z1\n", "no rows"),
        ("z0,z1\n1,2\n\n3\n", "Line 4 of latents.csv has '' in column z1"),
        ("z0,z1\nnan,2\n", "Line 2 of latents.csv has 'nan' in column z0"),
        ("z0,z1\n0,5,1,5\n", "Line 2 of latents.csv has more cells"),
        ("row,z0,z1\ntotal,1,2\n", "Line 2 of latents.csv needs a name"),
        ("z0,z1\n1e300,2\n", "finite float32"),
        ("z0,z1\n1,2\n".encode("utf-16"), "UTF-8"),
    ],
)
def test_invalid_csv_files_are_refused(content, message):
    with pytest.raises(UserError, match=message):
        read_latents(content)


@pytest.mark.parametrize(
    ("latents", "message"),
    [
        (torch.zeros(2, 5), r"shape \(n, 4\), not \(2, 5\)"),
        (torch.zeros(4), "Give a batch"),
        (torch.full((2, 4), torch.nan), "NaN"),
    ],
)
def test_invalid_arrays_are_refused(latents, message):
    with pytest.raises(UserError, match=message):
        TrainedModel(create_small_model()).decode(latents)
