import numpy as np
import optuna
import pytest

from autovae.config.pairs import parse_pairs
from autovae.tuning.spaces import PairSpace

PAIRS = tuple(f"q{index}/p" for index in range(13))
optuna.logging.set_verbosity(optuna.logging.ERROR)


def run_search(objective, trial_count, seed):
    """Return the node counts of each trial, in order."""
    space, study, trial_counts = PairSpace(PAIRS, 20), optuna.create_study(direction="maximize"), []
    for number in range(trial_count):
        study.sampler = space.create_sampler(1000 * seed + number)
        trial = study.ask()
        groups = parse_pairs(space.suggest_overrides(trial)[0].removeprefix("pairs="))
        trial_counts.append(counts := np.zeros(13, int))
        counts[[int(group.posterior[1:]) for group in groups]] = [group.nodes for group in groups]
        study.tell(trial, objective(counts))
    return np.array(trial_counts)


@pytest.mark.parametrize("seed", range(4))
@pytest.mark.parametrize("indices", [(0, 1, 2), (12, 7, 10)])
def test_it_finds_a_known_best_mixture_without_repeating_itself(indices, seed):
    best = np.zeros(13, int)
    best[list(indices)] = 10, 6, 4
    trial_counts = run_search(lambda counts: -float(((counts - best) ** 2).sum()), 45, seed)
    assert (trial_counts[:13] == 20 * np.eye(13)).all()
    assert (trial_counts.sum(1) == 20).all()
    assert len(np.unique(trial_counts, axis=0)) == 45
    assert (trial_counts == best).all(1).any()


def test_no_pair_is_favored_for_its_index_in_the_list():
    noise = np.random.default_rng(0)
    mixtures = np.concatenate(
        [run_search(lambda _: noise.random(), 15, seed)[13:] for seed in range(60)]
    )
    first_half, second_half = mixtures[:, :6].sum(1).mean(), mixtures[:, 7:].sum(1).mean()
    assert first_half == pytest.approx(second_half, abs=4)
