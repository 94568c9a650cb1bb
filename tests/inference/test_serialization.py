"""Saved models, and the migration of those in format 1."""

import shutil
from pathlib import Path

import numpy as np
import pytest
import torch

import autovae
from autovae import UserError
from autovae.config.design import DatasetSettings
from autovae.data.schema import ImageSchema, TableSchema, create_identity_schema
from autovae.inference.serialization import create_model, load_model
from autovae.inference.trained_model import TrainedModel
from autovae.runtime.tensors import load_tensors, save_tensors
from tests.factories import compose_design, create_color_images, create_small_model

TESTS = Path(__file__).parents[1]
FORMAT_1_FORM = {"channels_last": False, "offset": [0.0], "scale": [1.0], "bounded": True}
FORMAT_1_FORM |= {"from_files": False}


@pytest.mark.parametrize(
    "data",
    [create_color_images(30), create_color_images(30)[:, 7, :, 0] / 3],
    ids=["images", "table"],
)
def test_a_saved_model_loads_from_any_path_with_equal_results(data, tmp_path):
    model = autovae.fit(data, "device=cpu", "train.epochs=1", "model.encoder=[8]")
    model.save("models/first")
    assert [path.name for path in Path("models/first").iterdir()] == ["model.safetensors"]
    assert tmp_path.name.encode() not in Path("models/first/model.safetensors").read_bytes()
    loaded = autovae.load(shutil.move("models/first", "moved"))
    assert loaded.vae.schema == model.vae.schema
    assert torch.equal(loaded.score(data), model.score(data))
    assert torch.equal(loaded.sample(3, seed=0), model.sample(3, seed=0))


def test_save_replaces_only_an_earlier_saved_model():
    model = TrainedModel(create_small_model("seed=1"))
    shutil.copytree(TESTS / "runs/format1/runs/6iusuugasanu", "run")
    for name in ("copy", "foreign", "training"):
        Path(name).mkdir()
    shutil.copy("run/model.safetensors", "copy")
    for name in ("foreign/model.safetensors", "training/.lock", "file"):
        Path(name).write_text("unrelated")
    expected = {path: path.is_file() and path.read_bytes() for path in Path().rglob("*")}
    for directory in ("run", "copy", "foreign", "training", "file", "file/model"):
        with pytest.raises(UserError, match="Choose another directory"):
            model.save(directory)
    assert {path: path.is_file() and path.read_bytes() for path in Path().rglob("*")} == expected
    TrainedModel(create_small_model()).save(".")
    model.save(".")
    assert autovae.load(".").vae.design.seed == 1


@pytest.mark.parametrize(
    ("dataset", "form", "expected", "is_binary"),
    [
        ("sample", None, create_identity_schema((1, 8, 8)), False),
        ("sample", {"layout": [1, 8, 8]}, create_identity_schema((1, 8, 8)), False),
        ("custom", {"layout": [8, 8]}, ImageSchema(shape=(1, 8, 8), layout=(8, 8)), False),
        (
            "custom",
            {"layout": [8, 8, 3], "channels_last": True, "scale": [255.0]},
            ImageSchema(shape=(3, 8, 8), layout=(8, 8, 3), channels_last=True, scale=(255,)),
            False,
        ),
        ("custom", {"layout": [2]}, TableSchema(shape=(2,), layout=(2,)), True),
        (
            "custom",
            {"layout": [2], "offset": [0, 5], "scale": [1, 2], "bounded": False},
            TableSchema(shape=(2,), layout=(2,), offset=(0, 5), scale=(1, 2), is_bounded=False),
            False,
        ),
    ],
)
def test_format_1_metadata_are_migrated(dataset, form, expected, is_binary):
    design = compose_design(f"likelihood={'bernoulli' if expected.is_bounded else 'normal'}")
    design = design.model_copy(update={"dataset": DatasetSettings(name=dataset)})
    weights = create_model(design, expected).state_dict()
    del weights["is_binary"]
    metadata = {"design": design.model_dump(mode="json"), "shape": expected.shape}
    save_tensors(
        Path("model"), weights, metadata | ({"form": FORMAT_1_FORM | form} if form else {})
    )
    model = load_model(Path("model"))
    assert (model.schema, bool(model.is_binary)) == (expected, is_binary)
    assert np.isin(TrainedModel(model).sample(5, seed=0), [0, 1]).all() == is_binary


def test_released_models_are_saved_in_the_current_format():
    paths = sorted(TESTS.glob("runs/format1*/**/model.safetensors"))
    assert len(paths) == 10
    for path in paths:
        (released := autovae.load(path.parent)).save("saved")
        assert "form" not in load_tensors(Path("saved/model.safetensors"))[1]
        assert torch.equal(autovae.load("saved").sample(2, seed=0), released.sample(2, seed=0))
