import copy

import pytest
import torch

from autovae.distributions.likelihoods import LIKELIHOODS
from autovae.runtime.compilation import is_compiler_available, use_compilation
from autovae.runtime.devices import choose_even_slice_size
from autovae.training.optimizer import ClippedAdam
from autovae.training.step import train_step
from tests.factories import create_small_model, create_step_state, load_small_examples
from tests.references import FINITE_PAIRS, STUDENT_T_PAIRS


def compute_gradient(model, batch, precision="float32", lr=0.0):
    """The metric sums and the flattened gradient of one step."""
    torch.manual_seed(0)
    state = create_step_state(model, batch, precision, lr)
    sums = train_step(state, torch.arange(len(batch), device=model.device))
    return sums, torch.cat([values.flatten() for values in state.optimizer.gradients])


@pytest.mark.parametrize("divergence", ["kl", "iwae"])
@pytest.mark.parametrize("likelihood", LIKELIHOODS)
def test_every_finite_pair_trains_under_every_likelihood(likelihood, divergence, device):
    batch = load_small_examples(16).to(device)
    overrides = f"likelihood={likelihood}", f"divergence={divergence}", "divergence.samples=3"
    for posterior, prior in FINITE_PAIRS + STUDENT_T_PAIRS:
        model = create_small_model(*overrides, pairs=f"{posterior}/{prior}:4").to(device)
        state = create_step_state(model, batch, lr=1e-2, clip_norm=100)
        initial_weight = model.encoder[0].weight.clone()
        for _ in range(4):
            sums = train_step(state, torch.arange(16, device=device))
            assert sums.isfinite().all(), (posterior, prior)
            assert all(values.isfinite().all() for values in state.optimizer.gradients), (
                posterior,
                prior,
            )
        assert not torch.equal(model.encoder[0].weight, initial_weight), (posterior, prior)


def test_slices_add_up_to_the_whole_batch(monkeypatch):
    # The same noise for every example, so that slicing cannot change who gets which.
    noise = torch.randn(5, 1, 4)
    monkeypatch.setattr(torch, "randn", lambda shape, device: noise.expand(shape))
    model, batch = (
        create_small_model("divergence=iwae", "divergence.samples=5"),
        load_small_examples(23),
    )
    expected = compute_gradient(model, batch)
    monkeypatch.setattr("autovae.training.step.choose_rows_per_slice", lambda *_: 20)
    torch.testing.assert_close(compute_gradient(model, batch), expected, atol=1e-4, rtol=1e-4)


@pytest.mark.parametrize(("count", "limit", "size"), [(1000, 53, 50), (7, 100, 7), (101, 10, 10)])
def test_slices_are_even_where_they_can_be(count, limit, size):
    assert choose_even_slice_size(count, limit) == size


def test_bfloat16_products_stay_close_to_float32(device):
    model, batch = create_small_model().to(device), load_small_examples(64).to(device)
    (sums, exact), (approximate_sums, approximate) = (
        compute_gradient(model, batch),
        compute_gradient(model, batch, "bfloat16"),
    )
    torch.testing.assert_close(approximate_sums, sums, rtol=2e-3, atol=0)
    assert 0 < (approximate - exact).norm() < 0.03 * exact.norm()


@pytest.mark.parametrize("precision", ["float32", "bfloat16"])
def test_compiled_code_gives_the_plain_gradient(precision, device):
    if not is_compiler_available(device):
        pytest.skip("no compiler")
    closed = [f"{q}/laplace" for q in ("normal", "laplace", "logistic", "uniform", "exponential")]
    pairs = [*closed, "uniform/student_t", "normal/logistic", "student_t/student_t"]
    model = create_small_model(pairs="+".join(f"{pair}:1" for pair in pairs)).to(device)
    batch = load_small_examples(32).to(device)
    sums, eager = compute_gradient(model, batch, precision)
    with use_compilation(True):
        fused_sums, fused = compute_gradient(model, batch, precision)
    tolerance = 1e-5 if precision == "float32" else 1e-2
    torch.testing.assert_close(fused_sums, sums, rtol=tolerance, atol=0)
    assert (fused - eager).norm() < tolerance * eager.norm()


@pytest.mark.parametrize(
    "design", ["posterior=iaf prior=mixture", "divergence=gvi posterior=logistic"]
)
def test_a_compiled_flow_mixture_or_divergence_gives_the_eager_gradient(design, device):
    if not is_compiler_available(device):
        pytest.skip("no compiler")
    model, batch = (
        create_small_model(*design.split()).to(device),
        load_small_examples(32).to(device),
    )
    _, eager = compute_gradient(model, batch)
    with use_compilation(True):
        _, fused = compute_gradient(model, batch)
    assert (fused - eager).norm() < 1e-5 * eager.norm()


def test_the_compiled_bernoulli_likelihood_is_the_cross_entropy(device):
    if not is_compiler_available(device):
        pytest.skip("no compiler")
    raw = torch.cat([torch.linspace(-30, 30, 6000), torch.tensor([0, -1e4, 1e4])]).to(device)
    x = torch.rand_like(raw.requires_grad_())
    actual = torch.compile(LIKELIHOODS["bernoulli"]().log_prob)(raw, x)
    loss = torch.nn.functional.binary_cross_entropy_with_logits
    exact = -loss(raw.double(), x.double(), reduction="none").float()
    assert ((actual - exact).abs() < 2e-7 * (1 + raw.abs())).all()
    (slope,) = torch.autograd.grad(actual.sum(), raw)
    torch.testing.assert_close(slope, x - raw.sigmoid(), rtol=0, atol=3e-7)


@pytest.mark.parametrize("clip_norm", [0.1, float("inf")])
def test_clipped_adam_is_torchs_clipping_then_adam(clip_norm, device):
    actual = torch.nn.Linear(5, 3).to(device)
    theirs = copy.deepcopy(actual)
    optimizer = ClippedAdam(actual.parameters(), 1e-2, clip_norm)
    reference = torch.optim.Adam(theirs.parameters(), 1e-2)
    for x in torch.randn(10, 4, 5, device=device):
        optimizer.differentiate(actual(x).pow(4).sum())
        optimizer.step()
        reference.zero_grad()
        theirs(x).pow(4).sum().backward()
        torch.nn.utils.clip_grad_norm_(theirs.parameters(), clip_norm)
        reference.step()
    torch.testing.assert_close(actual.state_dict(), theirs.state_dict())


@pytest.mark.cuda
def test_a_step_never_waits_for_the_gpu():
    model = create_small_model(pairs="normal/logistic:2+multivariate_t/multivariate_t:2").cuda()
    state = create_step_state(model, load_small_examples(32).to("cuda"), "bfloat16")
    indices = torch.arange(32, device="cuda")
    train_step(state, indices)  # moves the quadrature's nodes, once
    torch.cuda.set_sync_debug_mode("error")
    try:
        sums = train_step(state, indices)
    finally:
        torch.cuda.set_sync_debug_mode("default")
    assert sums.isfinite().all()


@pytest.mark.parametrize("pairs", ["logistic/normal:2+cauchy/cauchy:2", "student_t/student_t:4"])
def test_resampling_logs_eq_7_and_averages_to_the_full_gradient(pairs, monkeypatch):
    overrides, batch = ("divergence=iwae", "divergence.samples=20"), load_small_examples(8)
    full = compute_gradient(
        create_small_model(*overrides, "divergence.gradient_samples=null", pairs=pairs), batch
    )
    # The same samples every time, and evenly spread choices among them.
    model, offsets = create_small_model(*overrides, pairs=pairs), iter(torch.arange(0.5, 200) / 200)
    monkeypatch.setattr(torch, "rand_like", lambda like: torch.full_like(like, next(offsets)))
    sums, gradients = map(
        torch.stack, zip(*(compute_gradient(model, batch) for _ in range(200)), strict=True)
    )
    torch.testing.assert_close(sums, full[0].expand_as(sums))
    assert (gradients.mean(0) - full[1]).norm() < 3e-3 * full[1].norm()
    assert (gradients[0] - full[1]).norm() > 1e-2 * full[1].norm()


def test_at_alpha_1_only_the_samples_that_are_back_propagated_are_drawn():
    elbo, batch = ("divergence=renyi", "divergence.alpha=1"), load_small_examples(8)
    thinned = compute_gradient(create_small_model(*elbo, "divergence.samples=50"), batch)
    torch.testing.assert_close(
        thinned, compute_gradient(create_small_model(*elbo, "divergence.samples=5"), batch)
    )


@pytest.mark.parametrize(
    "design",
    [
        "seed=0",
        "divergence=iwae divergence.dreg=true",
        "pairs=student_t/student_t:4 df.prior=shared",
    ],
)
def test_a_step_is_traced_as_one_graph(design):
    torch.compiler.reset()
    batch, indices, results = load_small_examples(8), torch.arange(8), []
    for step in (train_step, torch.compile(train_step, backend="eager", fullgraph=True)):
        model = create_small_model(*design.split())
        torch.manual_seed(0)
        with torch._dynamo.config.patch(trace_autograd_ops=True):
            sums = step(create_step_state(model, batch), indices)
        results.append((sums, model.state_dict()))
    torch.testing.assert_close(*results)
