"""Every likelihood, objective, mask and prior on a GPU, against the CPU and under a CUDA graph."""

import pytest
import torch

import autovae
from autovae.distributions.likelihoods import LIKELIHOODS
from autovae.evaluation.bounds import compute_bounds
from autovae.runs.executor import RunRequest, execute_runs
from autovae.runs.job import Job
from autovae.runs.resources import Resources
from autovae.runtime.devices import use_precision
from tests.factories import compose_settings, create_small_model, load_small_examples

pytestmark = pytest.mark.cuda

GVI = "divergence=gvi posterior=logistic prior=laplace"
DESIGNS = [
    *(f"likelihood={name}" for name in LIKELIHOODS),
    *(f"divergence={name}" for name in ("beta", "gibbs", "renyi", "iwae", "vr_max", "gvi")),
    *(f"{GVI} divergence.kind={kind}" for kind in ("renyi", "jeffreys", "fisher")),
    *(f"{GVI} divergence.kind={kind} divergence.alpha=1.5" for kind in ("beta", "gamma")),
    f"{GVI} divergence.alpha=inf",
    "divergence.dreg=true",
    "divergence=iwae divergence.dreg=true",
    *(f"mask={name}" for name in ("random", "ising", "ising_plain")),
    "divergence=iwae mask=ising mask.extra_rate=0.2",
    *(f"posterior={name} prior={name}" for name in ("laplace", "logistic", "cauchy", "uniform")),
    *(f"posterior={name} prior={name}" for name in ("gumbel", "exponential", "student_t")),
    "posterior=multivariate_t prior=multivariate_t df.prior=shared",
    "prior=logistic",
    "prior=mixture",
    "prior=vamp",
    *(f"divergence={name}" for name in ("beta_tc", "mmd", "free_bits")),
    "posterior=iaf",
    "model=conv",
    "dataset.binarise=true train.warmup=0.5 train.schedule=iwae train.validation=0.2",
]


@pytest.mark.parametrize("design", DESIGNS)
def test_cuda_graph_trains_the_same_model_as_eager_steps(tiny, design):
    overrides = [*tiny, *design.split(), "device=cuda", "train.batch_size=40", "force=true"]
    eager, graphed = (autovae.run(*overrides, f"cuda_graph={on}") for on in (False, True))
    assert eager["status"] == "ok"
    assert graphed["elbo"] == pytest.approx(eager["elbo"], abs=0.01)


@pytest.mark.parametrize("design", DESIGNS)
def test_bounds_of_the_same_weights_agree_with_the_cpu(design):
    """The devices draw different noise, so the tolerance is five standard errors."""
    model, examples, elbos = (
        create_small_model(*design.split()).eval(),
        load_small_examples(200),
        [],
    )
    for device in map(torch.device, ("cpu", "cuda")):
        with use_precision("float32", device):
            result = compute_bounds(model.to(device), examples.to(device), 1, 1)
        elbos.append(-(result.nll + result.kl).cpu().double())
    difference = elbos[1] - elbos[0]
    assert difference.mean().abs() < 5 * difference.std() / len(difference) ** 0.5


def test_float32_convolutions_do_not_use_tf32():
    images, filters = torch.randn(8, 64, 32, 32).double(), torch.randn(64, 64, 3, 3).double()
    expected = torch.conv2d(images, filters)
    with use_precision("float32", torch.device("cuda")):
        actual = torch.conv2d(images.float().cuda(), filters.float().cuda()).cpu()
    assert (actual - expected).norm() < 1e-5 * expected.norm()  # TF32 gives 3e-4


@pytest.mark.parametrize("argument", ["loc", "scale", "posterior_df"])
def test_kl_divergence_takes_numbers_beside_a_gpu_tensor(argument):
    arguments = {"loc": torch.tensor(0.3), "scale": 0.5, "posterior_df": 5.0}
    expected = autovae.kl_divergence("student_t", "normal", **arguments)
    arguments[argument] = torch.full((2,), float(arguments[argument]), device="cuda")
    actual = autovae.kl_divergence("student_t", "normal", **arguments)
    torch.testing.assert_close(actual, expected.expand(2).cuda())


@pytest.mark.parametrize("cuda_graph", [False, True])
def test_interleaved_runs_have_the_rows_that_they_have_alone(tiny, cuda_graph):
    def compute_elbos(groups, output_directory):
        shared = [
            *tiny,
            "device=cuda",
            f"cuda_graph={cuda_graph}",
            f"output_dir={output_directory}",
        ]
        jobs = [
            [Job(compose_settings(*shared, *d.split()), Resources()) for d in g] for g in groups
        ]
        outcomes = [execute_runs(RunRequest(job.device, job.execute()) for job in g) for g in jobs]
        return [outcome.record.scores.elbo for group in outcomes for outcome in group]

    designs = [
        "seed=0",
        "seed=1 train.epochs=9",
        "divergence=iwae",
        "posterior=student_t mask=ising",
    ]
    assert compute_elbos([designs], "together") == compute_elbos([[d] for d in designs], "alone")
