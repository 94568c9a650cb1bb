"""The executor's scheduling, on a CPU that is made to behave like a busy GPU."""

import itertools

import pytest
import torch

from autovae.runs import executor
from autovae.runs.executor import RunRequest, execute_runs
from autovae.runs.job import Job
from autovae.runs.resources import Resources
from autovae.training.trainer import Trainer
from tests.factories import compose_settings, create_failing_hook

DESIGNS = ["seed=0", "seed=1 train.epochs=5", "divergence=iwae mask=random train.epochs=2"]


@pytest.fixture
def execute(tiny, monkeypatch):
    """Each epoch is incomplete when it is first polled, so the runs take turns."""
    is_complete, resources = {}, Resources()
    monkeypatch.setitem(executor.MAX_ACTIVE_RUNS, "cpu", 8)
    monkeypatch.setattr(
        Trainer,
        "is_epoch_complete",
        lambda trainer: next(is_complete.setdefault(trainer, itertools.cycle([False, True]))),
    )

    def execute_designs(designs, *overrides):
        jobs = [
            Job(compose_settings(*tiny, *design.split(), *overrides), resources)
            for design in designs
        ]
        return execute_runs(RunRequest(job.device, job.execute()) for job in jobs)

    return execute_designs


def test_interleaved_runs_have_the_scores_that_they_have_alone(execute, before_epoch):
    expected = [execute([design], "output_dir=alone")[0].record.scores for design in DESIGNS]
    epoch_limits, state = [], torch.get_rng_state()
    before_epoch(lambda call, model: epoch_limits.append(model.design.train.epochs))
    assert [outcome.record.scores for outcome in execute(DESIGNS)] == expected
    assert epoch_limits[:6] == [3, 5, 2, 3, 5, 2]
    assert torch.equal(torch.get_rng_state(), state)


def test_a_failed_run_stops_no_other(execute, before_epoch):
    before_epoch(create_failing_hook(error := RuntimeError("broken"), at=2))
    first, second, third = execute(DESIGNS)
    assert (first.record.status, second, third.record.status) == ("ok", error, "ok")


def test_a_run_that_is_requested_twice_is_trained_once(execute):
    assert [outcome.is_cached for outcome in execute(["seed=0", "seed=0"])] == [False, True]


def test_an_interrupt_releases_every_lock_and_each_run_resumes(execute, before_epoch):
    before_epoch(create_failing_hook(KeyboardInterrupt, at=4))
    with pytest.raises(KeyboardInterrupt):
        execute(DESIGNS, "checkpoint_seconds=0")
    epochs = before_epoch(lambda *_: None)
    assert all(outcome.record.status == "ok" for outcome in execute(DESIGNS))
    assert len(epochs) == (3 - 1) + 5 + 2
