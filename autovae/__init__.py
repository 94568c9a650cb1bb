"""Find the likelihood, posterior, prior and divergence that suit your data."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from autovae.runtime.errors import UserError
from autovae.runtime.version import __version__

if TYPE_CHECKING:
    from autovae.cli.in_memory import check_components, fit
    from autovae.cli.training import run
    from autovae.distributions.family import Family
    from autovae.distributions.kl import kl_divergence
    from autovae.distributions.likelihoods import Likelihood
    from autovae.inference.trained_model import load
    from autovae.model.latent import Latent
    from autovae.model.networks.network import Network
    from autovae.model.objectives.objective import Objective, ObjectiveTerms, PenalizedObjective
    from autovae.model.priors.prior import Prior
    from autovae.runtime.plugins import use_plugins

__all__ = [
    "Family",
    "Latent",
    "Likelihood",
    "Network",
    "Objective",
    "ObjectiveTerms",
    "PenalizedObjective",
    "Prior",
    "UserError",
    "__version__",
    "check_components",
    "fit",
    "kl_divergence",
    "load",
    "run",
    "use_plugins",
]

# Imported on first use, so that `autovae --help` does not wait for torch.
_MODULE_NAMES = {
    "Family": "autovae.distributions.family",
    "Latent": "autovae.model.latent",
    "Likelihood": "autovae.distributions.likelihoods",
    "Network": "autovae.model.networks.network",
    "Objective": "autovae.model.objectives.objective",
    "ObjectiveTerms": "autovae.model.objectives.objective",
    "PenalizedObjective": "autovae.model.objectives.objective",
    "Prior": "autovae.model.priors.prior",
    "check_components": "autovae.cli.in_memory",
    "fit": "autovae.cli.in_memory",
    "kl_divergence": "autovae.distributions.kl",
    "load": "autovae.inference.trained_model",
    "run": "autovae.cli.training",
    "use_plugins": "autovae.runtime.plugins",
}


def __getattr__(name: str) -> Any:
    if name not in _MODULE_NAMES:
        raise AttributeError(f"module 'autovae' has no attribute {name!r}")
    return getattr(import_module(_MODULE_NAMES[name]), name)


def __dir__() -> list[str]:
    return __all__
