import optuna
import pytest
from optuna.distributions import CategoricalDistribution, FloatDistribution, IntDistribution

from autovae.tuning.axes import suggest_override


# A stored study rejects a parameter whose distribution has another type or other choices.
@pytest.mark.parametrize(
    ("sweep", "expected"),
    [
        ("interval(0,1)", FloatDistribution(0, 1)),
        ("tag(log,interval(1e-4,1e-2))", FloatDistribution(1e-4, 1e-2, log=True)),
        ("int(interval(10,64))", IntDistribution(10, 64)),
        ("tag(log,int(interval(1,8)))", IntDistribution(1, 8, log=True)),
        ("range(2,11,3)", IntDistribution(2, 8, step=3)),
        ("range(9,0,-4)", IntDistribution(1, 9, step=4)),
        ("range(0,1,0.1)", FloatDistribution(0, 0.9, step=0.1)),
        ("range(1,1.5,0.30000000000000004)", CategoricalDistribution([1.0, 1.3])),
        (
            "relu,3,0.5,true,'a b',[1,2]",
            CategoricalDistribution(["relu", 3, 0.5, True, "'a b'", "[1,2]"]),
        ),
    ],
)
def test_an_axis_has_the_distribution_of_hydras_optuna_sweeper(sweep, expected):
    trial = optuna.create_study().ask()
    override = suggest_override(trial, f"+key={sweep}")
    assert trial.distributions == {"+key": expected}
    assert override == f"+key={trial.params['+key']}"
