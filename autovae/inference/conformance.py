"""The checks that every family, likelihood, prior and objective has to pass."""

import copy
import math
from collections.abc import Callable, Sequence
from typing import Any

import torch
from torch import Tensor
from torch.overrides import TorchFunctionMode

from autovae.config.design import Design
from autovae.config.pairs import format_pairs
from autovae.data.examples import Examples
from autovae.data.schema import create_identity_schema
from autovae.distributions.family import Family
from autovae.model.objectives.objective import ObjectiveTerms
from autovae.model.vae import VAE
from autovae.runtime.errors import UserError
from autovae.runtime.seeding import CPU, use_seed

SCHEMA = create_identity_schema((1, 8, 8))
EXAMPLE_COUNT, SAMPLE_COUNT = 6, 20_000
# A correct sampler exceeds this Kolmogorov-Smirnov distance with a probability of 2e-7.
MAX_CDF_DISTANCE = 0.02
HOST_READS = (Tensor.item, Tensor.tolist, Tensor.numpy, Tensor.__bool__, Tensor.__float__)


def check_design(design: Design) -> None:
    """Raise `UserError` at the first check that a component of `design` fails."""
    with use_seed(CPU, "conformance"):
        for group in design.groups:
            pairs = format_pairs([group._replace(nodes=1)])
            model = VAE(design.model_copy(update={"pairs": pairs}), SCHEMA).eval()
            _check_families(model)
            _check_density(
                "The prior",
                lambda z, model=model: model.prior.log_prob(z[:, None], model),  # type: ignore[misc]
                model.prior.sample(SAMPLE_COUNT, model),
            )
        model = VAE(design, SCHEMA)
        _check_likelihood(model)
        _check_objective(model)


def _require(condition: bool | Tensor, message: str) -> None:
    if not condition:
        raise UserError(message)


@torch.no_grad()
def _check_density(label: str, log_prob: Callable[[Tensor], Tensor], samples: Tensor) -> None:
    """The density of one node integrates to 1, and `samples` follow it."""
    _require(samples.shape == (SAMPLE_COUNT, 1), f"{label} gives samples of a wrong shape.")
    grid = torch.linspace(-3.2, 3.2, 20_001).sinh().sinh()  # dense near 0, and out to ±1e5
    log_densities = log_prob(grid)
    _require(log_densities.shape == grid.shape, f"{label} has a log_prob of a wrong shape.")
    cdf = torch.cumulative_trapezoid(log_densities.double().exp(), grid.double())
    _require(abs(cdf[-1] - 1) < 0.005, f"{label} integrates to {cdf[-1]:.4g}, not to 1.")
    empirical_cdf = torch.searchsorted(samples.flatten().sort().values, grid[1:]) / SAMPLE_COUNT
    distance = (cdf - empirical_cdf).abs().max()
    _require(distance < MAX_CDF_DISTANCE, f"{label} gives samples that do not follow its log_prob.")


def _check_families(model: VAE) -> None:
    (group,) = model.latent.create_posterior(torch.zeros(1, model.latent.in_features)).groups
    families: Sequence[Family] = group.q, group.p
    for family in families:
        label, noise = f"The family {family.name}", family.noise((SAMPLE_COUNT, 1), CPU)
        _check_density(label, lambda x, family=family: family.log_prob(x[:, None])[:, 0], noise)  # type: ignore[misc]
        log_densities = family.log_prob(noise)
        error = (log_densities.mean() + family.entropy).abs()
        tolerance = 5 * log_densities.std() / math.sqrt(SAMPLE_COUNT) + 1e-4
        _require(error < tolerance, f"{label} states an entropy that its density does not have.")


def _check_likelihood(model: VAE) -> None:
    likelihood, label = model.likelihood, f"likelihood={model.design.likelihood.name}"
    x = torch.tensor([0, 0.3, 1]).expand(EXAMPLE_COUNT, -1)
    magnitudes = torch.tensor([0, 1, 10, 100]).view(-1, 1, 1)
    raw = (magnitudes * torch.randn(4, EXAMPLE_COUNT, 3 * likelihood.outputs)).requires_grad_()
    log_probs = likelihood.log_prob(raw, x)
    _require(
        log_probs.shape == (4, *x.shape), f"{label}: log_prob needs one number for each value."
    )
    (gradient,) = torch.autograd.grad(log_probs.sum(), raw)
    is_finite = log_probs.isfinite().all() and gradient.isfinite().all()
    _require(is_finite, f"{label}: log_prob or its gradient is not finite for outputs up to ±100.")
    is_independent = torch.allclose(
        likelihood.log_prob(raw[:, :1], x[:1]), log_probs[:, :1], 1e-4, 1e-4
    )
    _require(is_independent, f"{label}: an example's log_prob depends on the other examples.")
    with torch.no_grad():
        mean, variance = likelihood.moments(raw)
        results = {
            "reconstruction": likelihood.reconstruction(raw),
            "moments": mean,
            "draw": likelihood.draw(raw),
        }
    for method, values in results.items():
        is_valid = values.shape == log_probs.shape and ((values >= 0) & (values <= 1)).all()
        _require(is_valid, f"{label}: {method} needs one number in [0, 1] for each value.")
    _require((torch.as_tensor(variance) >= 0).all(), f"{label}: moments gives a negative variance.")


class _RefuseHostReads(TorchFunctionMode):
    def __torch_function__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        message = (
            f"A training step calls {func.__name__} on a tensor, which a CUDA graph cannot do."
        )
        _require(func not in HOST_READS, message)
        return func(*args, **(kwargs or {}))


def _check_objective(model: VAE) -> None:
    label, values = (
        f"divergence={model.design.divergence.name}",
        torch.rand(EXAMPLE_COUNT, math.prod(SCHEMA.shape)),
    )

    def compute_terms(values: Tensor) -> ObjectiveTerms:
        with use_seed(CPU, "objective"), _RefuseHostReads():
            return model.compute_objective(Examples(values), Examples(values), torch.ones(()))

    model.eval()  # so that batch normalisation neither couples examples nor changes its buffers
    state, terms = copy.deepcopy(model.state_dict()), compute_terms(values)
    for name in ("surrogate", "objective", "nll", "kl"):
        is_valid = (
            getattr(terms, name).shape == (EXAMPLE_COUNT,) and getattr(terms, name).isfinite().all()
        )
        _require(is_valid, f"{label}: {name} needs one finite number for each example.")
    is_unchanged = all(
        torch.equal(state[name], value) for name, value in model.state_dict().items()
    )
    is_repeatable = torch.equal(compute_terms(values).objective, terms.objective)
    _require(
        is_unchanged and is_repeatable, f"{label} changes state. Return buffer_increments instead."
    )
    if not model.objective.group_size:
        first = compute_terms(torch.cat([values[:1], 1 - values[1:]])).objective[0]
        is_independent = torch.isclose(first, terms.objective[0], rtol=1e-6)
        _require(
            is_independent, f"{label} couples the examples of a batch, so it needs a group_size."
        )
    terms.surrogate.sum().backward()
    for name, network in (("encoder", model.encoder), ("decoder", model.decoder)):
        norms = [weight.grad.norm() for weight in network.parameters() if weight.grad is not None]
        _require(
            0 < sum(norms) < math.inf, f"{label} gives the {name} no finite, non-zero gradient."
        )
