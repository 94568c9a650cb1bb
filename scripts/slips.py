"""Train a cell of Table VI with the two implementation errors that explain its printed values.

1. The KL of exponential/laplace is σ - log σ - 1 + log 2 for a posterior of scale σ. This gives
   that formula the rate 1/σ instead, which is how `torch.distributions` describes an exponential.
2. Eq. 7 weighs each sample by its own q(z | x) / p(z). This uses the KL instead of that log ratio,
   which at α = 0 gives log( (1/K) Σ p(x | z) ) - KL. That is no bound on log p(x).

The runs are not kept, as their ids would be those of correct runs. Arguments are settings, such as
`row=g pair=normal_normal`.
"""

import sys
from collections.abc import Iterator
from contextlib import contextmanager
from tempfile import TemporaryDirectory
from unittest.mock import patch

from torch import Tensor

from autovae.config.composition import compose_config, convert_run_settings
from autovae.distributions.cross_entropy import MEAN_ABSOLUTE
from autovae.evaluation.scores import score_model
from autovae.inference.serialization import load_model
from autovae.model.posterior import Draws
from autovae.model.vae import VAE
from autovae.runs.job import Job
from autovae.runs.resources import get_shared_resources

# The errors lower the KL of large scales, and the paper has no cap on them.
CELL = "dataset=mnist metrics=bounds latent.initial_scale=1 latent.scale_cap=1000"


def compute_rate_mean(loc: Tensor, scale: Tensor) -> Tensor:
    """Replace E|z| = σ. The second term turns the entropy's -log σ into -log(1/σ)."""
    return 1 / scale + 2 * scale.log()


def compute_kl_as_log_ratio(model: VAE, draws: Draws, through_z: bool = False) -> Tensor:
    return draws.posterior.compute_standard_kl().expand(draws.z.shape[:-1])


@contextmanager
def inject_errors() -> Iterator[None]:
    with (
        patch.dict(MEAN_ABSOLUTE, exponential=compute_rate_mean),
        patch.object(VAE, "compute_log_ratio", compute_kl_as_log_ratio),
    ):
        yield


if __name__ == "__main__":
    with TemporaryDirectory() as directory:
        config = compose_config([*CELL.split(), *sys.argv[1:], f"output_dir={directory}"])
        job = Job(convert_run_settings(config), get_shared_resources())
        with inject_errors():
            erroneous = job.run().record.scores
        model = load_model(job.directory.weights).to(job.device)
        correct = score_model(model, job.splits, job.data)
    assert erroneous
    loss = -erroneous.vr_bound - erroneous.kl
    print(f"With the errors: bound {erroneous.vr_bound:.2f}, loss {loss:.2f}")
    print(f"The same model's true bound: {correct.vr_bound:.2f}")
