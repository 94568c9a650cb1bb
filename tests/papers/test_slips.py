import re
import runpy
from pathlib import Path

import pytest
import torch
from torch.distributions import Normal, kl_divergence

import autovae
from autovae.model.objectives.importance_weights import compute_renyi_bound
from autovae.papers.matching import find_runs
from autovae.report.rows import read_runs
from tests.factories import create_small_model

PROJECT = Path(__file__).parents[2]
SCRIPT = str(PROJECT / "scripts/slips.py")
inject_errors = runpy.run_path(SCRIPT)["inject_errors"]


def test_the_first_error_gives_the_kl_of_the_rate():
    scale = torch.tensor([0.1, 0.7, 1, 30])
    expected = autovae.kl_divergence("exponential", "laplace", 0, 1 / scale)
    with inject_errors():
        actual = autovae.kl_divergence("exponential", "laplace", 0, scale)
    torch.testing.assert_close(actual, expected)


def test_the_second_error_exceeds_a_known_evidence():
    """z ~ N(0, 1) and x | z ~ N(z, 0.1²), at x = 0."""
    torch.manual_seed(0)
    model = create_small_model(pairs="normal/normal:1")
    posterior = model.latent.create_posterior(torch.tensor([[1.0, 0.0]]))
    scale, x = posterior.groups[0].scale.item(), torch.tensor(0.0)
    draws = posterior.draw(100_000)
    log_likelihood = Normal(draws.z[..., 0], 0.1).log_prob(x)
    correct = compute_renyi_bound(log_likelihood - model.compute_log_ratio(draws), 0).item()
    with inject_errors():
        erroneous = compute_renyi_bound(log_likelihood - model.compute_log_ratio(draws), 0).item()

    evidence = Normal(0, 1.01**0.5).log_prob(x).item()
    kl = kl_divergence(Normal(0, scale), Normal(0, 1))
    expected = Normal(0, (scale**2 + 0.01) ** 0.5).log_prob(x) - kl
    assert correct == pytest.approx(evidence, abs=0.02)
    assert erroneous == pytest.approx(expected.item(), abs=0.02)
    assert erroneous > evidence + 0.3


def test_the_script_overstates_the_bound_and_keeps_no_run(tiny, monkeypatch, capsys):
    cell = "pair=exponential_laplace", "latent.initial_scale=8", "train.lr=1e-9"
    monkeypatch.setattr("sys.argv", [SCRIPT, *tiny, *cell])
    runpy.run_path(SCRIPT, run_name="__main__")
    erroneous, _, correct = map(float, re.findall(r"-?\d+\.\d+", capsys.readouterr().out)[-3:])
    # Each of 20 nodes has σ near 8, where the error subtracts σ - 1/σ - 2 log σ = 3.7 nats.
    assert erroneous - correct == pytest.approx(20 * 3.7, rel=0.25)
    assert not Path("outputs").exists()


@pytest.mark.parametrize(
    ("label", "row", "pair"),
    [
        *((f"({row})", row, "exponential_laplace") for row in "abc"),
        ("N/N", "g", "normal_normal"),
        ("U/N", "g", "uniform_normal"),
        ("E/La", "g", "exponential_laplace"),
    ],
)
def test_the_docs_quote_the_published_scores(label, row, pair):
    runs = read_runs([PROJECT / "outputs/paper"], {"seed": 0})
    (run,) = find_runs(runs, "dataset=mnist", f"pair={pair}", f"row={row}")
    page = (PROJECT / "docs/reproduction.md").read_text(encoding="utf-8").replace("−", "-")
    bound = run.scores["vr_bound" if row == "g" else "elbo"]
    assert f"| {label} | {bound:.2f}, {run.scores['nll']:.2f} |" in page
