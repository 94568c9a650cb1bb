import base64
import re
from pathlib import Path

from PIL import Image

from tests.factories import create_color_images, write_images


def test_reports_and_figures_come_from_records_alone(cli, tiny, before_epoch):
    overrides = *tiny, "train.epochs=1", "divergence.samples=2"
    search = "search.pairs=[logistic/normal]", "hydra.sweeper.n_trials=1", "search.seeds=2"
    assert cli("sweep=auto", *overrides, "row=g", *search).code == 0
    assert cli("sweep=fig5", *overrides, "pair=normal_normal").code == 0
    assert cli("sweep=table2", *tiny[:3], "train.epochs=1", "preset=table2_gaussian").code == 0
    epochs = before_epoch(lambda *_: None)

    assert cli("report").out == cli("report", "input=outputs/results.csv").out
    table6 = cli("report", "table=table6").out
    assert "Auto in row (g), after 1 trials: logistic/normal:20" in table6
    assert "mask=ising" not in cli("report", "+where.mask=none").out
    assert cli("report", "format=html").code == 0
    page = Path("outputs/report.html").read_text()
    sources = re.findall(r'(?:src|href)="(.{5})', page)
    assert sources == ["data:"] * (3 * 6 + 1)  # three figures for each design, and the search

    result = cli("figures")
    assert "Missing student_t_fig2: `autovae sweep=table1`" in result.err
    figure_paths = list(Path("outputs/figures").glob("*.png"))
    assert len(figure_paths) == 6
    assert all(len(Image.open(path).getcolors(1 << 24)) > 50 for path in figure_paths)
    assert not epochs


def test_own_images_are_shown_only_with_include_examples(cli):
    write_images("patients", create_color_images(24))
    overrides = "dataset=custom", "dataset.path=patients", "train.epochs=1", "metrics=bounds"
    assert cli("preset=table1_gaussian", *overrides, "device=cpu").code == 0
    (run_directory,) = Path("outputs/runs").iterdir()

    def list_embedded_figures():
        page = Path("report.html").read_bytes()
        paths = run_directory.glob("*.png")
        return {path.stem for path in paths if base64.b64encode(path.read_bytes()) in page}

    cli("report", "output=report.html")
    assert list_embedded_figures() == {"curve"}
    cli("report", "output=report.html", "include_examples=true")
    assert list_embedded_figures() == {"curve", "samples", "reconstructions"}

    assert "include_examples=true" in cli("figures").err
    assert not Path("outputs/figures/student_t_fig2.png").exists()
    assert cli("figures", "include_examples=true").code == 0  # into its default directory again
    assert Path("outputs/figures/student_t_fig2.png").exists()
