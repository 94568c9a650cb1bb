"""The test log-likelihood, which is comparable across training objectives."""

import torch

from autovae.config.settings import MetricsSettings
from autovae.data.examples import Examples
from autovae.evaluation.bounds import compute_bounds
from autovae.evaluation.score_types import LikelihoodProtocol, LogLikelihood
from autovae.model.vae import VAE
from autovae.runtime.compilation import is_compiler_available, use_compilation
from autovae.runtime.devices import choose_precision, retain_freed_memory, use_precision
from autovae.runtime.progress import Progress
from autovae.runtime.seeding import use_seed

CHUNK_SIZE = 100
MIN_VALUES_TO_COMPILE = 2e9


def create_likelihood_protocol(
    metrics: MetricsSettings, test: Examples, device: torch.device
) -> LikelihoodProtocol | None:
    if metrics.likelihood_samples is None:
        return None
    return LikelihoodProtocol(
        likelihood_samples=metrics.likelihood_samples,
        likelihood_examples=min(metrics.likelihood_examples or len(test), len(test)),
        likelihood_precision=choose_precision(metrics.precision, device),
    )


def estimate_log_likelihood(
    model: VAE, test: Examples, protocol: LikelihoodProtocol
) -> LogLikelihood:
    """Average log (1/K) Σ w over evenly spaced test examples. It tends to log p(x) as K grows."""
    count, samples, device = protocol.likelihood_examples, protocol.likelihood_samples, model.device
    subset = test[torch.arange(count) * len(test) // count]
    is_large = subset.values.numel() * samples >= MIN_VALUES_TO_COMPILE
    retain_freed_memory()
    total = 0.0
    with (
        use_seed(device, model.design.seed, "log-likelihood"),
        use_precision(protocol.likelihood_precision, device),
        use_compilation(is_large and is_compiler_available(device)),
        Progress("Log-likelihood", count, "example") as progress,
    ):
        for chunk in subset.iterate_chunks(CHUNK_SIZE):
            bounds = compute_bounds(model, chunk, 0, samples, min_draw_count=1)
            total += bounds.vr_bound.double().sum().item()
            progress.advance(len(chunk))
    return LogLikelihood(log_likelihood=total / count, protocol=protocol)
