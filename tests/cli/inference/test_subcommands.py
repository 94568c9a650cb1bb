import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import torch
from PIL import Image
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

import autovae
from tests.factories import create_color_images, write_images

RGB_IMAGES = create_color_images(60)
OVERRIDES = (
    "dataset=custom",
    "metrics=bounds",
    "device=cpu",
    "model.encoder=[32]",
    "model.latent=3",
)
OVERRIDES += ("model.decoder=[32]",)

# Three features in very different units, which are strongly correlated through one latent factor.
_GENERATOR = np.random.default_rng(0)
_STANDARD = _GENERATOR.normal(size=(1200, 1)) + 0.3 * _GENERATOR.normal(size=(1200, 3))
UNITS, OFFSETS = np.array([1e-3, 50, 2]), np.array([0, 1.7e9, -40])
TABLE = _STANDARD * UNITS + OFFSETS
INCOMPLETE_TABLE = np.where(_GENERATOR.random(TABLE.shape) < 0.25, np.nan, TABLE)


@pytest.fixture
def photo_run():
    write_images("photos", RGB_IMAGES)
    row = autovae.run(*OVERRIDES, "dataset.path=photos", "train.epochs=2")
    return shutil.move(f"outputs/runs/{row['run_id']}", "moved (1)")


def train_on_array(array, *overrides):
    np.save("data.npy", array)
    row = autovae.run(*OVERRIDES, "dataset.path=data.npy", "train.lr=0.01", *overrides)
    return row, f"outputs/runs/{row['run_id']}"


@pytest.mark.parametrize(
    "training_table", [TABLE, INCOMPLETE_TABLE], ids=["complete", "missing values"]
)
def test_a_table_is_imputed_about_as_well_as_its_true_distribution_allows(training_table):
    row, run = train_on_array(training_table, "train.patience=8")
    assert (row["likelihood"], row["ssim"], row["fid"]) == ("normal", None, None)
    assert row["epochs_trained"] == row["kept_epoch"] + 8 < row["train.epochs"]
    model, truth, incomplete = autovae.load(run), TABLE[:400], TABLE[:400].copy()
    incomplete[:, 1] = np.nan
    imputed, uncertainty = (tensor.numpy() for tensor in model.impute(incomplete))
    assert np.array_equal(imputed[:, [0, 2]], truth[:, [0, 2]])
    assert not uncertainty[:, [0, 2]].any()
    expected_rmse = 50 * (0.09 + 1 / (1 + 2 / 0.09)) ** 0.5  # the Gaussian's conditional deviation
    assert np.sqrt(np.mean((imputed - truth)[:, 1] ** 2)) == pytest.approx(expected_rmse, rel=0.15)
    assert uncertainty[:, 1].mean() == pytest.approx(expected_rmse, rel=0.3)
    draws = model.impute(incomplete, draws=30).images.numpy()
    assert (draws[..., 0] == truth[:, 0]).all()
    assert draws[..., 1].std(0).mean() == pytest.approx(uncertainty[:, 1].mean(), rel=0.1)

    samples = (model.sample(5000, seed=0).numpy() - OFFSETS) / UNITS
    np.testing.assert_allclose(np.cov(samples.T), 1 + 0.09 * np.eye(3), atol=0.35)
    outlier = np.array([[2, -2, 2]]) * UNITS + OFFSETS  # each value alone is ordinary
    assert model.score(outlier) < model.score(truth).min()


def test_the_subcommands_write_what_the_methods_return(cli, monkeypatch):
    monkeypatch.setattr("autovae.data.arrays.VALUES_PER_CHUNK", 1500)
    _, run = train_on_array(INCOMPLETE_TABLE, "train.epochs=2")
    model = autovae.load(run)
    for subcommand in ("encode", "reconstruct", "score", "impute"):
        expected = getattr(model, subcommand)(INCOMPLETE_TABLE)
        expected = (expected.images if subcommand == "impute" else expected).numpy()
        for extension in ("npy", "npz", "csv"):
            assert (
                cli(subcommand, f"run={run}", "input=data.npy", f"output=out.{extension}").code == 0
            )
        assert np.array_equal(np.load("out.npy"), expected)
        assert np.array_equal(*np.load("out.npz").values(), expected)
        table = pd.read_csv("out.csv", index_col="row")
        assert np.allclose(table.to_numpy(expected.dtype).squeeze(), expected, rtol=1e-12, atol=0)
        assert table.index.tolist() == list(range(1200))
    assert torch.equal(
        model.decode(model.encode(INCOMPLETE_TABLE)), model.reconstruct(INCOMPLETE_TABLE)
    )
    cli("impute", f"run={run}", "input=data.npy", "output=f.npy", "draws=2", "uncertainty=true")
    assert np.array_equal(np.load("f_uncertainty.npy") > 0, np.isnan(INCOMPLETE_TABLE))
    assert np.array_equal(
        np.load("f_draw1.npy") != np.load("f_draw2.npy"), np.isnan(INCOMPLETE_TABLE)
    )
    cli("sample", f"run={Path(run).name}", "n=7", "output=new.npy")
    assert np.array_equal(np.load("new.npy"), model.sample(7, seed=0))


def test_results_have_the_layout_and_units_of_the_input():
    _, run = train_on_array(RGB_IMAGES, "train.epochs=2")
    model = autovae.load(run)
    assert model.sample(2).shape == (2, 14, 12, 3)
    expected_bytes = model.reconstruct(RGB_IMAGES)
    assert expected_bytes.max() > 100
    assert torch.equal(model.decode(model.encode(RGB_IMAGES)), expected_bytes)
    torch.testing.assert_close(model.reconstruct(RGB_IMAGES.astype(float)), expected_bytes)
    planes = model.reconstruct(RGB_IMAGES.transpose(0, 3, 1, 2) / 255)
    torch.testing.assert_close(255 * planes.movedim(1, 3), expected_bytes)
    black_and_white = model.encode(255 * (RGB_IMAGES > 99).astype(np.uint8))
    for dtype in (bool, np.float32):
        torch.testing.assert_close(model.encode((RGB_IMAGES > 99).astype(dtype)), black_and_white)
    overshooting = np.where(RGB_IMAGES == 255, 260.0, RGB_IMAGES)
    torch.testing.assert_close(model.reconstruct(overshooting), expected_bytes)
    partial = np.where(
        RGB_IMAGES[:1] == 0, 0, np.nan
    )  # all observed values are black, in any units
    assert model.impute(partial).images.max() > 50


def test_outputs_keep_the_names_of_files(cli, photo_run):
    names = ["=1+1.png", "a/été.JPG", "b/large.tif"]
    for name, image in zip(
        names, [RGB_IMAGES[0], RGB_IMAGES[1], RGB_IMAGES[2].repeat(9, 0)], strict=True
    ):
        (path := Path("new", name)).parent.mkdir(parents=True, exist_ok=True)
        Image.fromarray(image).save(path)
    assert cli("reconstruct", f"run={photo_run}", "input=new", "output=copies").code == 0
    assert [Image.open(Path("copies", name)).size for name in names] == [(12, 14)] * 3
    cli("encode", f"run={photo_run}", "input=new", "output=latents.csv")
    latents = pd.read_csv("latents.csv", index_col="file")
    assert latents.index.tolist() == ["'=1+1.png", *names[1:]]
    expected = autovae.load(photo_run).encode(RGB_IMAGES[:1])[0]
    assert latents.iloc[0].tolist() == pytest.approx(expected.tolist(), abs=1e-5)
    cli("sample", f"run={photo_run}", "n=9")
    assert Image.open("samples.png").size == (3 * 14 + 2, 3 * 16 + 2)
    cli("sample", f"run={photo_run}", "n=11", "output=sampled")
    assert sorted(path.name for path in Path("sampled").iterdir())[::10] == ["00.png", "10.png"]


@pytest.mark.parametrize("extension", ["csv", "npy", "npz"])
def test_decode_of_encode_writes_what_reconstruct_writes(cli, extension):
    write_images("photos/cats", RGB_IMAGES[:20])
    autovae.fit(RGB_IMAGES, *OVERRIDES[2:], "train.epochs=1").save(".")
    for arguments in (
        f"encode input=photos output=latents.{extension}",
        f"decode input=latents.{extension} output=decoded.npy",
        f"decode input=latents.{extension} output=decoded",
        "reconstruct input=photos output=expected.npy",
        "reconstruct input=photos output=expected",
    ):
        assert cli(*arguments.split(), "run=.").code == 0
    assert np.array_equal(np.load("decoded.npy"), np.load("expected.npy"))
    actual, expected = (sorted(Path(name).rglob("*.png")) for name in ("decoded", "expected"))
    assert [path.read_bytes() for path in actual] == [path.read_bytes() for path in expected]
    assert actual[0] == Path("decoded/cats/0.png" if extension == "csv" else "decoded/00.png")


def test_transparent_pixels_are_filled_at_the_files_own_size(cli, photo_run):
    large = RGB_IMAGES[0].repeat(5, 0).repeat(4, 1)
    alpha = np.full(large.shape[:2], 255, np.uint8)
    alpha[20:50, 10:30] = 0
    Image.fromarray(np.dstack([large * (alpha[..., None] > 0), alpha])).save("partial.png")
    assert cli("impute", f"run={photo_run}", "input=partial.png", "output=imputed.png").code == 0
    imputed = np.asarray(Image.open("imputed.png"))
    assert np.array_equal(imputed[alpha > 0], large[alpha > 0])
    assert 20 < imputed[alpha == 0].mean() < 235


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ("reconstruct input=photos output=photos", "lies within the input"),
        ("score input=photos output=scores.png", "not images"),
        ("score input=nowhere output=s.csv", "no input nowhere"),
        ("decode input=photos output=decoded", "must be a .csv, .npy or .npz file"),
        ("encode input=photos", "Give output="),
        ("sample n=5000", "up to 1024 images"),
        ("sample n=0", "n=0"),
    ],
)
def test_mistakes_are_named(cli, photo_run, arguments, cause):
    result = cli(*arguments.split(), f"run={photo_run}")
    assert result.code == 2
    assert cause in result.err.splitlines()[-1]


def test_a_run_id_depends_on_the_content_of_the_data_and_not_on_their_path(cli, photo_run):
    first = autovae.run(*OVERRIDES, "dataset.path=photos", "train.epochs=2")
    shutil.move("photos", "Fotos, 2020")
    assert autovae.run(*OVERRIDES, "dataset.path=Fotos, 2020", "train.epochs=2") == first
    arguments = "evaluate", f"run={photo_run}", "metrics=bounds", "force=true"
    assert "data_dir=<path>" in cli(*arguments).err
    assert f"{first['elbo']:.2f}" in cli(*arguments, "data_dir=Fotos, 2020").out
    assert "photos" in cli("report").out.splitlines()[0]
    assert "lies within" in cli(*OVERRIDES, "dataset.path=.").err


def test_a_search_on_own_data_keeps_its_validation_split_for_stopping(cli):
    np.save("my data.npy", INCOMPLETE_TABLE[:200])
    search = "sweep=auto", "hydra.sweeper.n_trials=2", "search.finalists=1", "search.seeds=1"
    result = cli(*search, *OVERRIDES, "dataset.path=my data.npy", "train.epochs=3")
    assert " 'dataset.path=my data.npy' " in result.out  # ready to paste
    assert set(pd.read_csv("outputs/results.csv")["train.validation"]) == {0.1}


def test_tensorboard_has_the_curve(tiny):
    run_directory = Path("outputs/runs", autovae.run(*tiny, "tensorboard=true")["run_id"])
    points = EventAccumulator(str(run_directory / "tensorboard")).Reload().Scalars("objective")
    expected = pd.read_csv(run_directory / "curve.csv")
    assert [point.step for point in points] == [1, 2, 3]
    assert [point.value for point in points] == pytest.approx(expected["objective"].tolist())


@pytest.mark.cuda
def test_streaming_from_the_host_trains_the_same_model(monkeypatch):
    settings = "device=cuda", "train.epochs=3", "force=true"
    resident, _ = train_on_array(INCOMPLETE_TABLE, *settings)
    monkeypatch.setattr("autovae.data.dataset.fits_on_device", lambda device, size: False)
    assert train_on_array(INCOMPLETE_TABLE, *settings)[0]["elbo"] == pytest.approx(
        resident["elbo"], abs=1e-3
    )
