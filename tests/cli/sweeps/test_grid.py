import math
import random
import signal
import subprocess
import time
from pathlib import Path

import pandas as pd
import psutil
import pytest
from hydra.core.plugins import Plugins

import autovae
from autovae.cli.sweeps.runner import Runner
from autovae.cli.sweeps.worker import claim_worker_index, install_requeue_handler
from autovae.config.composition.composer import Composer
from autovae.runs import resources
from autovae.runtime import devices
from tests.cli.forking import kill_when, start_command
from tests.factories import create_failing_hook, start


def read_results(output_dir="outputs"):
    return pd.read_csv(Path(output_dir, "results.csv")).drop(columns="train_seconds")


@pytest.fixture
def plan_designs(cli, monkeypatch):
    """The designs that a command would train."""

    def plan(*arguments):
        designs = []

        def record_designs(runner, task, requests, *args, **kwargs):
            designs.extend(request.settings.design for request in requests)
            raise KeyboardInterrupt

        monkeypatch.setattr(Runner, "run_jobs", record_designs)
        assert cli(*arguments).code == 130
        return designs

    return plan


def test_table6_is_the_13_printed_pairs_in_7_rows(plan_designs):
    from autovae.papers.tables import read_printed_table6

    designs = plan_designs("sweep=table6")
    assert len(set(designs)) == 91
    printed = {f"{pair}:20" for pair in read_printed_table6()["a", "bound"] if pair != "auto"}
    assert {design.pairs for design in designs} == printed
    assert {(d.dataset.name, d.train.epochs, d.train.batch_size) for d in designs} == {
        ("mnist", 100, 1000)
    }
    assert sum(design.divergence.samples == 50 for design in designs) == 13


@pytest.mark.parametrize(
    ("arguments", "count"),
    [
        ("sweep=table6 row=b pair=normal_normal,cauchy_cauchy seed=0,1,2", 6),
        ("sweep=table1", 2),
        ("sweep=table2 seed=0,1", 4),
        ("sweep=fig5", 12),
        ("sweep=datasets", 8),
    ],
)
def test_named_sweeps_narrow_and_take_seeds(plan_designs, arguments, count):
    assert len(set(plan_designs(*arguments.split()))) == count


def test_a_grid_skips_infinite_pairs_loads_once_and_trains_nothing_twice(
    cli, tiny, before_epoch, monkeypatch
):
    loads, load = [], resources.load_dataset
    monkeypatch.setattr(resources, "load_dataset", lambda *a: loads.append(a) or load(*a))
    epochs = before_epoch(lambda *_: None)
    arguments = "-m", *tiny, "posterior=normal,cauchy", "prior=normal,cauchy", "seed=0,0"
    result = cli(*arguments)
    assert (result.code, len(loads), len(epochs), len(read_results())) == (0, 1, 9, 3)
    assert "Skipped: mnist: cauchy/normal:20" in result.out
    assert all(f"-> ELBO {elbo:.6g}\n" in result.err for elbo in read_results().elbo)
    assert "3 ok, 1 skipped; 0 finished earlier" in result.out
    assert "3 ok, 1 skipped; 3 finished earlier" in cli(*arguments).out
    assert len(epochs) == 9


def test_a_sweep_survives_failures_and_reports_them(cli, tiny, before_epoch):
    def inject_failures(call, model):
        create_failing_hook(RuntimeError("out of memory"), at=1)(call, model)
        if model.design.seed == 1:
            model.decoder[0].bias.data[0] = math.nan

    before_epoch(inject_failures)
    result = cli("-m", *tiny, "seed=0,1,2")
    assert result.code == 1
    assert "1 failed, 1 diverged, 1 ok" in result.out
    assert read_results().sort_values("seed").status.tolist() == ["failed", "diverged", "ok"]
    assert "2 ok, 1 diverged; 2 finished earlier" in cli("-m", *tiny, "seed=0,1,2").out


def test_a_data_set_that_cannot_be_read_fails_alone(cli, tiny):
    Path("data/KMNIST/raw").mkdir(parents=True)
    Path("data/KMNIST/raw/train-images-idx3-ubyte").write_bytes(b"")
    result = cli("-m", *tiny, "dataset=kmnist,mnist")
    assert (result.code, read_results().dataset.tolist()) == (1, ["mnist"])
    assert "train-images-idx3-ubyte is damaged" in result.out


def test_a_finished_sweep_is_only_scored_when_more_metrics_are_requested(
    cli, tiny, feature_counts, before_epoch
):
    cli("-m", *tiny, "seed=0,1")
    epochs = before_epoch(lambda *_: None)
    assert cli("-m", *tiny, "seed=0,1", "metrics=quick", "metrics.weights=weights").code == 0
    assert (read_results().fid.count(), len(epochs), len(feature_counts)) == (2, 0, 3)


def test_killed_at_random_moments_a_sweep_gives_the_same_rows(cli, tiny):
    arguments = "-m", *tiny, "train.epochs=20", "checkpoint_seconds=0", "seed=0,1,2,3"
    generator, pattern = random.Random(0), "outputs/runs/*/checkpoint.safetensors"
    for _ in range(2):
        existing = set(Path().glob(pattern))
        kill_when(
            start_command(*arguments),
            lambda existing=existing: set(Path().glob(pattern)) - existing,
            delay_seconds=generator.uniform(0, 0.4),
        )
    assert cli(*arguments).code == cli(*arguments, "output_dir=uninterrupted").code == 0
    pd.testing.assert_frame_equal(read_results(), read_results("uninterrupted"), check_exact=True)


@pytest.mark.parametrize(
    "engine", ["engine=joblib hydra.launcher.n_jobs=2", "-m hydra/launcher=submitit_local"]
)
@pytest.mark.usefixtures("stop_joblib_workers")
def test_other_launchers_lose_no_row(cli, tiny, engine):
    seeds = [0, 1, 2] if "joblib" in engine else [0]
    result = cli(*engine.split(), *tiny, f"seed={','.join(map(str, seeds))}")
    assert result.code == 0, result.err
    assert sorted(read_results().seed) == seeds
    expected = autovae.run(*tiny, "output_dir=expected")
    assert read_results().set_index("seed").elbo[0] == pytest.approx(expected["elbo"], abs=1e-9)


def test_a_node_without_a_gpu_can_submit_gpu_jobs(plan_designs):
    assert len(plan_designs("engine=slurm", "sweep=auto", "device=cuda:7", "metrics=bounds")) == 1


def test_each_worker_takes_the_lowest_free_index(tmp_path):
    first, second = (claim_worker_index.__wrapped__(tmp_path) for _ in range(2))
    assert (first[0], second[0]) == (0, 1)
    first[1].release()
    assert claim_worker_index.__wrapped__(tmp_path)[0] == 0


def test_a_requeue_that_slurm_already_made_is_no_failure_of_the_run():
    def fail_to_requeue(number, frame):
        raise subprocess.CalledProcessError(1, "scontrol requeue")

    previous_handler = signal.signal(signal.SIGUSR2, fail_to_requeue)
    try:
        install_requeue_handler()
        with pytest.raises(SystemExit, match="Preempted"):
            signal.raise_signal(signal.SIGUSR2)
    finally:
        signal.signal(signal.SIGUSR2, previous_handler)


@pytest.mark.parametrize(
    ("arguments", "count"),
    [
        ("-m mask=random,ising mask.rate=0.3", 2),
        ("sweep=table2 mask.rate=0.5", 2),
        ("-m prior=normal,student_t df.prior=3,5", 3),
        ("-m pairs=logistic/normal:2 posterior=normal,iaf", 2),
        ("sweep=fig5 preset=autovae pair=normal_normal", 3),
        ("-m +width=8,16 model.encoder=[${width}]", 2),
    ],
)
def test_an_override_that_some_job_applies_is_accepted(plan_designs, arguments, count):
    assert len(set(plan_designs(*arguments.split()))) == count


def test_a_large_grid_is_announced_and_composed_once_for_each_group_option(cli, monkeypatch):
    calls, compose_base = [], Composer._compose_base
    monkeypatch.setattr(Composer, "_compose_base", lambda *a: calls.append(a) or compose_base(*a))
    monkeypatch.setattr(
        Runner, "run_jobs", lambda *_: create_failing_hook(KeyboardInterrupt, at=1)(1, None)
    )
    result = cli("-m", "seed=range(50)", "prior=normal,laplace")
    assert result.err.startswith("Checking 100 jobs")
    assert len(calls) == 2


def test_jobs_scored_in_another_nodes_precision_are_not_submitted_again(cli, tiny, monkeypatch):
    arguments = *tiny, "metrics=likelihood", "metrics.likelihood_samples=2", "seed=0"
    monkeypatch.setattr(devices, "has_bfloat16", lambda device: True)
    assert cli(*arguments).code == 0
    monkeypatch.setattr(devices, "has_bfloat16", lambda device: False)
    monkeypatch.setattr(Plugins, "instantiate_launcher", lambda *_: pytest.fail("submitted"))
    assert "1 ok; 1 finished earlier" in cli(*arguments, "engine=slurm").out


def is_running(process):
    try:
        return process.is_running() and process.status() != psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return False


def test_busy_and_idle_workers_end_when_their_parent_is_killed(tiny):
    engine = "engine=joblib", "hydra.launcher.n_jobs=2"
    parent = start(*tiny, *engine, "train.epochs=1000000", "checkpoint_seconds=0")
    while parent.poll() is None and not list(Path().glob("outputs/runs/*/checkpoint.safetensors")):
        time.sleep(0.05)
    descendants = psutil.Process(parent.pid).children(recursive=True)
    parent.kill()
    deadline = time.monotonic() + 10
    while any(map(is_running, descendants)) and time.monotonic() < deadline:
        time.sleep(0.05)
    survivors = list(filter(is_running, descendants))
    for process in survivors:
        process.kill()
    parent.communicate()
    assert len(descendants) >= 2
    assert not survivors
