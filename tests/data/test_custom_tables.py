import io
import zipfile
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import torch
from sklearn.preprocessing import MinMaxScaler, StandardScaler

from autovae import UserError
from autovae.config.design import DatasetSettings
from autovae.data.loading import load_custom
from autovae.data.splits import create_splits
from tests.factories import compose_design

TABLE = np.random.default_rng(0).normal([0, 1.7e9, -5], [1e-6, 100, 3], (200, 3))
TABLE[::7, 1] = np.nan


def load_path(path, standardize=True, **settings):
    return load_custom(DatasetSettings(name="custom", **settings), Path(path), standardize)


@pytest.mark.parametrize(("standardize", "scaler"), [(True, StandardScaler), (False, MinMaxScaler)])
def test_scaling_is_fitted_on_the_training_split_alone(standardize, scaler):
    np.savez("table.npz", X_train=TABLE[:150], X_test=TABLE[150:] * 2, y_train=np.zeros((150, 3)))
    data = load_path("table.npz", standardize)
    expected = np.nan_to_num(scaler().fit_transform(TABLE[:150]))
    np.testing.assert_allclose(np.sort(data.train.values, 0), np.sort(expected, 0), atol=1e-5)
    restored = data.schema.inverse_transform(data.train.values)[data.train.observed_mask.all(1) > 0]
    complete = TABLE[:150][~np.isnan(TABLE[:150, 1])]
    np.testing.assert_allclose(
        (np.sort(restored, 0) - np.sort(complete, 0)) / complete.std(0), 0, atol=1e-5
    )


def test_a_seeded_test_split_does_not_affect_the_scaling():
    np.save("table.npy", TABLE)
    data = load_path("table.npy")
    held_out = data.schema.inverse_transform(data.test.values)[:, 2].numpy()
    changed = TABLE.copy()
    changed[np.abs(TABLE[:, 2, None] - held_out).argmin(0)] += 1000
    np.save("changed.npy", changed)
    assert load_path("changed.npy").schema == data.schema
    assert load_path("changed.npy").fingerprint != data.fingerprint


def test_the_same_table_in_other_containers():
    np.save("plain.npy", TABLE)
    np.save("records.npy", pd.DataFrame(TABLE, columns=[*"abc"]).to_records(index=False))
    np.savez_compressed("packed.npz", data=TABLE, target=np.arange(200), names=np.array([*"abc"]))
    Path("LOUD.NPY").write_bytes(Path("plain.npy").read_bytes())
    names = ("plain.npy", "records.npy", "packed.npz", "LOUD.NPY")
    assert len({load_path(name).fingerprint for name in names}) == 1


def test_constant_columns_are_restored_exactly_and_binary_tables_are_unscaled():
    np.save("table.npy", np.c_[TABLE[:, 2], np.full(200, 1e-9)])
    data = load_path("table.npy")
    assert (data.schema.inverse_transform(torch.randn(5, 2))[:, 1] == 1e-9).all()
    np.save("binary.npy", TABLE[:, [0, 2]] > 0)
    assert set(load_path("binary.npy").train.values.unique().tolist()) == {0, 1}


class UnpicklingProbe:
    def __reduce__(self):
        return Path.touch, (Path("unpickled"),)


@pytest.mark.parametrize(
    ("array", "cause"),
    [
        (np.full((30, 2), UnpicklingProbe()), "never unpickled"),
        (np.full((30, 2), "a"), "Save real numbers"),
        (np.zeros(30), r"shape \(30,\)"),
        (np.zeros((0, 3)), r"shape \(0, 3\)"),
        (TABLE[:5], "has 5 examples"),
        (np.nan_to_num(TABLE, nan=np.inf), "infinite"),
        (TABLE * [1, 1, np.nan], "Column 2"),
        (np.zeros((100, 80, 3)), "one colour image"),
    ],
)
def test_invalid_arrays_are_refused_with_their_cause(array, cause):
    np.save("bad.npy", array)
    with pytest.raises(UserError, match=cause):
        load_path("bad.npy")
    assert not Path("unpickled").exists()


def test_damaged_and_ambiguous_files_are_named():
    np.savez("two.npz", height=TABLE, width=TABLE[:100])
    with pytest.raises(UserError, match=r"height, width\. Choose .* dataset\.key"):
        load_path("two.npz")
    assert len(load_path("two.npz", key="width").train) == 90
    np.save("cut.npy", TABLE)
    for name in ("cut.npy", "two.npz"):
        Path(name).write_bytes(Path(name).read_bytes()[:-300])
        with pytest.raises(UserError, match=f"{name} is damaged"):
            load_path(name)


def test_oversized_data_are_refused_from_the_header_alone():
    header = io.BytesIO()
    shape = {"descr": "<f4", "fortran_order": False, "shape": (10**10, 1000)}
    np.lib.format.write_array_header_1_0(header, shape)
    Path("huge.npy").write_bytes(header.getvalue())
    with zipfile.ZipFile("huge.npz", "w") as archive:
        archive.write("huge.npy")
    for name in ("huge.npy", "huge.npz"):
        with pytest.raises(UserError, match=r"40000\.0 GB, and the limit"):
            load_path(name)


def test_data_that_stay_on_the_host_send_only_batches_to_the_device():
    np.save("table.npy", TABLE)
    data = load_path("table.npy")
    streamed = replace(data, train=replace(data.train, target_device=torch.device("meta")))
    splits = create_splits(streamed, None, 0.2)
    for split in (splits.train, splits.validation):
        assert split.values.is_cpu
        assert split.get_batch(torch.arange(3)).observed_mask.is_meta
        assert next(split.iterate_chunks(5)).values.is_meta


def test_masks_of_host_data_stay_on_the_host():
    np.save("table.npy", TABLE)
    data, device = load_path("table.npy"), torch.device("meta")
    streamed = replace(
        data, train=replace(data.train, target_device=device), test=data.test.to(device)
    )
    splits = create_splits(streamed, compose_design("mask=random", "mask.extra_rate=0.1").mask, 0.2)
    assert (
        splits.train.observed_mask.is_cpu
    )  # a mask that had been moved to `meta` could not come restored
    assert splits.test.observed_mask.is_meta
    assert splits.extra_masks.is_meta
    assert splits.withheld_masks.is_meta
