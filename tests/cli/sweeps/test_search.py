import errno
import math
import os
import shlex
from pathlib import Path

import optuna
import pandas as pd
import pytest
from hydra.core.plugins import Plugins

from autovae.cli.sweeps import worker
from autovae.runs import trial
from autovae.runs.searches import read_summaries
from autovae.tuning import specification
from tests.cli.forking import kill_when, start_command, wait_for_exit_codes
from tests.factories import create_failing_hook


@pytest.fixture
def search(tiny):
    return [
        *("sweep=auto", *tiny, "train.epochs=4", "search.trial_epochs=2", "model.latent=6"),
        *("search.pairs=[normal/normal,logistic/normal,laplace/laplace]", "search.seeds=2"),
        *("search.finalists=2", "hydra.sweeper.n_trials=6"),
    ]


@pytest.fixture
def short_search(tiny):
    return [
        *(*tiny, "train.epochs=1", "model.latent=2", "search.finalists=1", "search.seeds=1"),
        *("search.pairs=[normal/normal,logistic/normal]", "hydra.sweeper.n_trials=2"),
    ]


def read_trials(output_dir="outputs"):
    (path,) = Path(output_dir).glob("searches/*/study.db")
    return optuna.load_study(study_name=None, storage=f"sqlite:///{path}").trials


def read_summary(output_dir="outputs"):
    (summary,) = read_summaries(Path(output_dir))
    return summary


def assert_six_different_trials_are_complete(trials):
    assert [entry.state.name for entry in trials] == ["COMPLETE"] * 6
    assert len({tuple(entry.params.items()) for entry in trials}) == 6


def test_a_search_chooses_on_validation_data_and_tests_only_its_winner(
    cli, search, monkeypatch, before_epoch
):
    measured, measure = [], trial._measure

    def record_measurement(model, examples, *rest):
        measured.append((len(examples), model.design.train.epochs, model.design.train.validation))
        return measure(model, examples, *rest)

    monkeypatch.setattr(trial, "_measure", record_measurement)
    result = cli(*search)
    assert result.code == 0, result.err
    summary, table = read_summary(), pd.read_csv("outputs/results.csv", index_col="run_id")
    validated = [(60, 2, 0.2)] * 6 + [(60, 4, 0.2)] * len(summary.finalists)
    assert measured == validated
    tested = {entry.run_id: entry.value for entry in summary.winner + summary.baseline}
    assert tested == pytest.approx(table.elbo.to_dict(), abs=1e-6)
    assert (set(table["train.epochs"]), set(table["train.validation"])) == ({4}, {0})

    uniform = ["normal/normal", "logistic/normal", "laplace/laplace"]
    assert [entry.overrides for entry in summary.trials[:3]] == [(f"pairs={p}:6",) for p in uniform]
    assert set(table.search.dropna().index) == {entry.run_id for entry in summary.winner}
    best = max(summary.finalists, key=lambda entry: entry.value)
    assert summary.command.endswith(best.overrides[0])
    assert "Gain:" in result.out
    assert f"-> ELBO {best.value:.6g}\n" in result.err

    epochs = before_epoch(lambda *_: None)
    repeated = cli(*shlex.split(summary.command)[1:])
    assert f"{summary.winner[0].run_id}: ok (trained earlier)" in repeated.out
    assert cli(*search).out == result.out
    assert not epochs


def test_a_baseline_that_starts_slowly_and_ends_best_wins(cli, search, monkeypatch):
    measure = trial._measure

    def measure_with_penalty(model, *arguments):
        is_penalized = (model.design.pairs == "normal/normal:6") == (model.design.train.epochs == 2)
        return measure(model, *arguments) - 50 * is_penalized

    monkeypatch.setattr(trial, "_measure", measure_with_penalty)
    result = cli(*search)
    summary = read_summary()
    assert min(summary.trials, key=lambda entry: entry.value).overrides == (
        "pairs=normal/normal:6",
    )
    assert (len(summary.finalists), summary.winner) == (3, summary.baseline)
    assert "the baseline itself won" in result.out
    assert result.out.endswith(f"Baseline: {summary.command}\n")


@pytest.mark.parametrize(("divergence", "score"), [("kl", "elbo"), ("iwae", "vr_bound")])
def test_a_published_baseline_is_not_trained_again_but_the_winner_is(
    cli, tiny, search, before_epoch, divergence, score
):
    shared = f"divergence={divergence}", "model.latent=6", "train.epochs=4"
    grid = "-m", *tiny, *shared, "pair=normal_normal,logistic_normal", "seed=0,1"
    assert cli(*grid, "output_dir=paper").code == 0
    rows = pd.read_csv("paper/results.csv", index_col="run_id")

    def perturb_decoder(call, model):
        if model.design.pairs == "normal/normal:6":
            model.decoder[-1].bias.data += 5

    before_epoch(perturb_decoder)
    pairs = "search.pairs=[normal/normal,logistic/normal]", "hydra.sweeper.n_trials=2"
    assert cli(*search, *shared, *pairs, "published=paper").code == 0
    summary = read_summary()
    assert pd.read_csv("outputs/results.csv").pairs.tolist() == ["logistic/normal:6"] * 2
    tested = {entry.run_id: entry.value for entry in summary.winner + summary.baseline}
    assert tested == pytest.approx(rows[score].to_dict(), abs=1e-6)


def test_a_search_resumes_to_its_total_as_if_never_stopped(cli, search, before_epoch):
    cli(*search, "output_dir=uninterrupted")
    assert cli(*search, "hydra.sweeper.n_trials=3").code == 0
    before_epoch(create_failing_hook(KeyboardInterrupt, at=4))
    assert cli(*search).code == 130
    assert [entry.state.name for entry in read_trials()] == ["COMPLETE"] * 4 + ["RUNNING"]
    assert cli(*search).code == 0
    assert_six_different_trials_are_complete(read_trials())
    commands = {"command", "baseline_command"}  # they name the output directory
    assert read_summary().model_dump(exclude=commands) == read_summary("uninterrupted").model_dump(
        exclude=commands
    )


def test_two_workers_finish_a_killed_search_with_the_exact_total(search):
    arguments = [*search, "search.trial_epochs=15"]
    pattern = "outputs/searches/*/validated/*.json"
    kill_when(start_command(*arguments), lambda: len(list(Path().glob(pattern))) >= 3)
    workers = [start_command(*arguments, stdout_path=name) for name in ("first", "second")]
    assert wait_for_exit_codes(workers) == [0, 0]
    assert Path("first").read_text() == Path("second").read_text() != ""
    assert_six_different_trials_are_complete(read_trials())


@pytest.mark.parametrize("diverging", ["laplace", "/"])
def test_diverging_trials_are_listed_and_do_not_end_the_search(
    cli, search, before_epoch, diverging
):
    def inject_nan(call, model):
        if diverging in model.design.pairs:
            model.decoder[0].bias.data[0] = math.nan

    before_epoch(inject_nan)
    result = cli(*search)
    assert len(read_trials()) == 6
    assert "Failed trial: pairs=laplace/laplace:6\n  The objective was not finite" in result.out
    if diverging == "/":
        assert (result.code, "there is no winner" in result.out) == (1, True)
    else:
        assert (result.code, "laplace" in read_summary().command) == (0, False)


def test_a_search_over_alpha_has_one_selection_metric(cli, search):
    assert cli(*search, "sweep=auto_alpha", "divergence.samples=2").code == 0
    assert len({entry.params["divergence.alpha"] for entry in read_trials()}) == 6
    assert (read_summary().yardstick.alpha, read_summary().yardstick.samples) == (0, 50)
    assert "divergence=renyi" in read_summary().command
    training_bounds = pd.read_csv("outputs/results.csv", index_col="run_id").vr_bound
    assert all(
        entry.value > training_bounds[entry.run_id] + 0.01 for entry in read_summary().winner
    )  # K = 50 is tighter


@pytest.mark.parametrize(("objective", "best"), [("ssim", max), ("kid", min)])
def test_a_search_over_likelihoods_uses_an_image_metric(
    cli, search, feature_counts, objective, best
):
    images = "metrics=quick", "metrics.weights=weights", f"search.objective={objective}"
    assert cli(*search, "sweep=auto_likelihood", *images).code == 0
    summary = read_summary()
    assert summary.finalists[0].overrides == best(summary.trials, key=lambda t: t.value).overrides
    assert len({entry.params["likelihood"] for entry in read_trials()}) > 1


def test_the_architecture_search_varies_what_the_paper_did(cli, tiny):
    short = "train.epochs=1", "search.seeds=1", "search.finalists=1", "hydra.sweeper.n_trials=3"
    assert cli("sweep=architecture", *tiny[:3], *short).code == 0
    keys = [override.partition("=")[0] for override in read_summary().trials[0].overrides]
    assert keys == [
        *("model.encoder", "model.decoder", "model.latent", "model.activation"),
        *("train.lr", "train.batch_size"),
    ]
    assert len({entry.overrides[0] for entry in read_summary().trials}) == 3
    assert "| baseline " in cli("report", "table=searches", "format=markdown").out


def test_trials_that_do_not_compare_never_share_a_study(cli, short_search):
    short = ["sweep=auto", *short_search, "hydra.sweeper.n_trials=1"]
    assert cli(*short, "row=a,b").code == 0
    assert len(read_summaries(Path("outputs"))) == 2
    assert cli(*short, "hydra.sweeper.study_name=mine").code == 0
    assert "other settings or data" in cli(*short, "hydra.sweeper.study_name=mine", "row=a").err


def test_a_broken_launcher_uses_up_no_trials(cli, search, monkeypatch):
    class FailingLauncher:
        def launch(self, *arguments):
            raise RuntimeError("invalid partition")

    with monkeypatch.context() as patch:
        patch.setattr(Plugins, "instantiate_launcher", lambda *_: FailingLauncher())
        result = cli(*search)
    assert (result.code, "invalid partition" in result.out) == (1, True)
    assert cli(*search).code == 0
    assert_six_different_trials_are_complete(read_trials())


@pytest.mark.parametrize(
    ("error", "epoch"),
    [(OSError(errno.ENOSPC, "No space left on device"), 2), (MemoryError(), 3)],
    ids=["disk in a trial", "memory in a final run"],
)
def test_a_system_error_stops_the_search_and_costs_no_trial(
    cli, short_search, before_epoch, error, epoch
):
    before_epoch(create_failing_hook(error, at=epoch))
    arguments = "sweep=auto", *short_search
    result = cli(*arguments)
    assert (result.code, "system error" in result.out) == (1, True)
    assert not read_summaries(Path("outputs"))
    assert cli(*arguments).code == 0
    assert [entry.state.name for entry in read_trials()] == ["COMPLETE"] * 2
    assert set(pd.read_csv("outputs/results.csv").status) == {"ok"}


def test_a_system_error_stored_as_a_failed_trial_is_measured_again(
    cli, short_search, before_epoch, monkeypatch
):
    before_epoch(create_failing_hook(OSError(errno.ENOSPC, "No space left on device"), at=2))
    monkeypatch.setattr(worker, "is_system_error", lambda error: False)
    assert cli("sweep=auto", *short_search).code == 0
    assert [entry.state.name for entry in read_trials()] == ["COMPLETE", "FAIL"]
    assert all(entry.value is not None for entry in read_summary().trials)


@pytest.mark.parametrize("selection", ["+experiment=mine", "sweep=mine", "--config-name=mine"])
def test_a_search_in_a_users_config_runs_and_its_command_finds_the_run(
    cli, short_search, selection
):
    header, values = "# @package _global_\n", "train: {lr: 0.01}\n"
    for name, defaults in {
        "experiment/mine": "[{override /sweep: auto}]",
        "sweep/mine": "[auto, _self_]",
        "mine": "[config, _self_, {override /sweep: auto}]",
    }.items():
        (path := Path(f"my configs/{name}.yaml")).parent.mkdir(parents=True, exist_ok=True)
        path.write_text(f"{header}defaults: {defaults}\n{values}")
    result = cli("-cd", "my configs", selection, *short_search, "seed=3", "output_dir=a b")
    assert result.code == 0, result.err
    summary = read_summary("a b")
    for command, (run,) in [
        (summary.command, summary.winner),
        (summary.baseline_command, summary.baseline),
    ]:
        assert f"{run.run_id}: ok (trained earlier)" in cli(*shlex.split(command)[1:]).out
    rows = pd.read_csv("a b/results.csv")
    assert (set(rows.seed), set(rows["train.lr"])) == ({3}, {0.01})


def test_a_repeated_seed_counts_once_and_the_command_drops_unused_settings(cli, short_search):
    output_directory = os.fsdecode(b"caf\xe9")
    student_t = "search.pairs=[normal/normal,student_t/student_t]", "df.prior=5"
    result = cli(
        "sweep=auto", *short_search, *student_t, "seed=4,4", f"output_dir={output_directory}"
    )
    assert "(1 and 1 seeds)" in result.out
    command = read_summary(output_directory).baseline_command
    assert "df.prior" not in command
    assert "seed=4" in command
    assert "'output_dir=caf'$'\\xe9'" in command


def test_a_study_continues_however_its_axes_are_spelled(cli, short_search, monkeypatch):
    arguments = "sweep=auto", *short_search
    with monkeypatch.context() as format_1:
        format_1.setattr(specification, "normalize_axes", list)  # it hashed the axes as typed
        assert cli(*arguments, "train.lr=1e-3,1e-2", "hydra.sweeper.n_trials=1").code == 0
    assert read_summary().name == "mnist-47pcif7f3ino"
    assert cli(*arguments, "train.lr=0.001,0.01").code == 0
    assert len(read_trials()) == 2

    arguments = *arguments, "output_dir=new"
    first = "train.lr=1e-3,3e-4", "train.warmup=interval(0,1)", "hydra.sweeper.n_trials=1"
    second = "train.warmup=interval(0.0, 1.0)", f"++train.lr=choice({3 * 1e-4},0.001)"
    assert cli(*arguments, *first).code == cli(*arguments, *second).code == 0
    assert len(read_trials("new")) == 2


def test_a_setting_of_the_searched_options_is_accepted(cli, short_search):
    axis = "divergence=renyi,gvi", "divergence.alpha=0.3", "divergence.samples=2"
    assert cli("sweep=auto", *short_search, *axis).code == 0
    assert set(pd.read_csv("outputs/results.csv").alpha) == {0.3}
