"""SciPy's equivalents of the latent families, and the KL integrated from its definition."""

import math
import warnings
from itertools import pairwise

import numpy as np
from scipy import integrate, stats

SCIPY = {
    "normal": stats.norm,
    "laplace": stats.laplace,
    "cauchy": stats.cauchy,
    "logistic": stats.logistic,
    "uniform": lambda: stats.uniform(-1, 2),
    "gumbel": stats.gumbel_r,
    "exponential": stats.expon,
}

# Listed explicitly, so that they do not depend on the rules under test.
_FULL_SUPPORT = ["normal", "laplace", "cauchy", "logistic", "gumbel"]
FINITE_PRIORS = {
    **dict.fromkeys(["normal", "laplace", "logistic", "gumbel"], _FULL_SUPPORT),
    "cauchy": ["cauchy"],
    "uniform": [*_FULL_SUPPORT, "uniform", "exponential"],
    "exponential": [*_FULL_SUPPORT, "exponential"],
}
FINITE_PAIRS = [(q, p) for q, priors in FINITE_PRIORS.items() for p in priors]
STUDENT_T_PAIRS = [
    *((q, "student_t") for q in SCIPY),
    *(
        (q, p)
        for q in ("student_t", "multivariate_t")
        for p in ("normal", "laplace", "cauchy", "logistic", "student_t")
    ),
    ("multivariate_t", "multivariate_t"),
]


def log_density(distribution, x):
    """Return `logpdf`, except for Laplace, where SciPy's log of an exp underflows in the tails."""
    if distribution.dist.name == "laplace":
        return -np.abs(x) - math.log(2)
    return distribution.logpdf(x)


def integrate_kl(q, p, loc, scale):
    """Return ∫ q log(q / p) by tanh-sinh quadrature, on intervals that meet at the modes."""
    low, high = q.support()
    prior_mode = -loc / scale
    breakpoints = [0, -30, 30, prior_mode, prior_mode - 30 / scale, prior_mode + 30 / scale]
    edges = np.array(sorted({low, high, *(x for x in breakpoints if low < x < high)}))

    def integrand(noise):
        log_q = log_density(q, noise)
        log_ratio = log_q - math.log(scale) - log_density(p, loc + scale * noise)
        return np.where(log_q > -600, np.exp(log_q) * log_ratio, 0)

    with warnings.catch_warnings(action="ignore"):
        starts, ends = np.array(list(pairwise(edges))).T
        return integrate.tanhsinh(integrand, starts, ends, atol=1e-12, minlevel=5).integral.sum()
