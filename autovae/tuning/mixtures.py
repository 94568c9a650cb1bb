"""The sampler of the number of latent nodes of each pair."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray
from optuna import Study
from optuna.distributions import BaseDistribution, IntDistribution
from optuna.samplers import BaseSampler, TPESampler
from optuna.study import StudyDirection
from optuna.trial import FrozenTrial, TrialState

Counts = tuple[int, ...]

CANDIDATE_COUNT = 200
MAX_MODELED_TRIALS = 300
RANDOM_TARGET_PROBABILITY = 0.2
LENGTH_SCALE, NOISE_VARIANCE, EXPLORATION_WEIGHT = 0.4, 0.02, 1.0


class MixtureSampler(BaseSampler):
    """Proposes each single-pair design, then mutations that move nodes between pairs.

    Among the mutations of high-ranking trials it takes the highest upper confidence bound.

    Nodes are interchangeable, so a design is its counts. No step depends on the order of the
    pairs, and no mixture is proposed twice while an untried mutation exists. A general sampler
    exploits neither the fixed sum of the counts nor their sparsity. Optuna's TPE samples all
    other parameters.
    """

    def __init__(self, pair_names: Sequence[str], node_count: int, seed: int) -> None:
        self.pair_names, self.node_count = pair_names, node_count
        self.generator = np.random.default_rng(seed)
        self.tpe_sampler = TPESampler(seed=seed, multivariate=False, constant_liar=True)

    def infer_relative_search_space(
        self, study: Study, trial: FrozenTrial
    ) -> dict[str, BaseDistribution]:
        return dict.fromkeys(self.pair_names, IntDistribution(0, self.node_count))

    def sample_relative(
        self, study: Study, trial: FrozenTrial, search_space: dict[str, BaseDistribution]
    ) -> dict[str, Any]:
        trials = [t for t in study.get_trials(deepcopy=False) if self.pair_names[-1] in t.params]
        sign = -1 if study.direction == StudyDirection.MAXIMIZE else 1
        complete = [t for t in trials if t.state == TrialState.COMPLETE]
        ranked = [self._get_counts(t) for t in sorted(complete, key=lambda t: sign * t.values[0])]
        counts = self._propose_counts(ranked, tried={self._get_counts(t) for t in trials})
        return dict(zip(self.pair_names, counts, strict=True))

    def sample_independent(
        self,
        study: Study,
        trial: FrozenTrial,
        param_name: str,
        param_distribution: BaseDistribution,
    ) -> Any:
        return self.tpe_sampler.sample_independent(study, trial, param_name, param_distribution)

    def _get_counts(self, trial: FrozenTrial) -> Counts:
        return tuple(trial.params[name] for name in self.pair_names)

    def _propose_counts(self, ranked: list[Counts], tried: set[Counts]) -> Counts:
        identity = np.eye(len(self.pair_names), dtype=int)
        uniform = [tuple(row) for row in (self.node_count * identity).tolist()]
        if untried := [counts for counts in uniform if counts not in tried]:
            return untried[0]
        if not ranked:  # every trial so far failed, or is still running
            ranked = [uniform[index] for index in self.generator.permutation(len(uniform))]
        ranked_uniform = [counts for counts in ranked if counts in uniform] or ranked
        # Nodes move to a pair of a high-ranking mixture, or of a high-ranking single-pair design.
        mutations = [
            self._move_nodes(
                self._select_by_rank(ranked, probability=0.6),
                self._select_by_rank(donors, probability=0.3),
            )
            for donors in (ranked, ranked_uniform)
            for _ in range(CANDIDATE_COUNT // 2)
        ]
        candidates = [counts for counts in mutations if counts not in tried] or mutations
        bounds = _compute_upper_bounds(candidates, ranked[:MAX_MODELED_TRIALS], self.node_count)
        return candidates[int(bounds.argmax())]

    def _select_by_rank(self, ranked: list[Counts], probability: float) -> Counts:
        """Return an element of `ranked` whose rank is geometrically distributed."""
        return ranked[(self.generator.geometric(probability) - 1) % len(ranked)]

    def _move_nodes(self, parent: Counts, donor: Counts) -> Counts:
        counts, generator = list(parent), self.generator
        source = int(generator.choice(np.flatnonzero(parent)))
        is_random_target = generator.random() < RANDOM_TARGET_PROBABILITY
        target = int(generator.choice(len(counts) if is_random_target else np.flatnonzero(donor)))
        moved_count = int((parent[source] + 1) ** generator.random())  # log-uniform
        counts[source] -= moved_count
        counts[target] += moved_count
        return tuple(counts)


def _compute_upper_bounds(
    candidates: list[Counts], ranked: list[Counts], node_count: int
) -> NDArray[np.float64]:
    """Return each candidate's bound, from a Gaussian process over the fractions of nodes.

    It models the trials' ranks, so an outlier 60 nats below the best trials does not dominate
    their differences of 0.1 nats.
    """

    def compute_kernel(first: list[Counts], second: list[Counts]) -> NDArray[np.float64]:
        differences = np.array(first)[:, None] - np.array(second)
        distance = np.linalg.norm(differences, axis=-1) / node_count / LENGTH_SCALE
        similarity: NDArray[np.float64] = (1 + distance) * np.exp(-distance)
        return similarity

    rank_scores = np.linspace(12**0.5, 0, len(ranked))  # of unit variance
    cross_covariance = compute_kernel(candidates, ranked)
    covariance = compute_kernel(ranked, ranked) + NOISE_VARIANCE * np.eye(len(ranked))
    weights = np.linalg.solve(covariance, cross_covariance.T).T
    posterior_std = np.sqrt(np.maximum(0, 1 - (weights * cross_covariance).sum(1)))
    upper_bounds: NDArray[np.float64] = weights @ rank_scores + EXPLORATION_WEIGHT * posterior_std
    return upper_bounds
