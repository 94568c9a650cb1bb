"""Running the searches of a command, and reporting their results."""

from functools import partial

from autovae.cli.ignored_overrides import reject_ignored_overrides
from autovae.cli.sweeps.grid import print_failures
from autovae.cli.sweeps.published import PublishedResults
from autovae.cli.sweeps.recommendation import format_run_command
from autovae.cli.sweeps.runner import Runner
from autovae.config.composition import convert_settings
from autovae.config.settings import StudySettings
from autovae.report.searches import format_verdict
from autovae.runs.results import rebuild_results
from autovae.runs.searches import SearchDirectory, SearchSummary, Tested
from autovae.runtime.errors import RunFailedError
from autovae.runtime.progress import log_message
from autovae.tuning.search import Search, SearchAbortedError
from autovae.tuning.specification import SearchSpecification, create_specifications
from autovae.tuning.tasks import JobResult


def run_searches(runner: Runner) -> None:
    specifications = create_specifications(runner.planner, runner.command.overrides)
    reject_ignored_overrides(
        runner.command, [probe for spec in specifications for probe in spec.probes]
    )
    study = convert_settings(StudySettings, runner.config.hydra.sweeper, ("params",))
    try:
        successes = [_run_search(runner, specification, study) for specification in specifications]
    except SearchAbortedError as error:
        print_failures(error.results)
        print("The search stopped at a system error. The same command continues it.")
        raise RunFailedError from error
    if not all(successes):
        raise RunFailedError


def _run_search(runner: Runner, specification: SearchSpecification, study: StudySettings) -> bool:
    """Return True if the search selected a winner and all its final runs succeeded."""
    published = PublishedResults(specification.base)
    name = study.study_name or _choose_study_name(specification, published)
    if summary := published.find_search(name, study.n_trials):
        _print_verdict(summary)
        return True

    log_message(f"Search {name}, by {specification.metric} on validation data")
    directory = SearchDirectory.of(specification.base.output_dir, name)
    run_jobs = partial(runner.run_jobs, published=published)
    search = Search(specification, directory.path, runner.planner, run_jobs)
    trials = search.run_trials(study)
    finalists = search.run_finalists(trials)
    for candidate in [*trials, *finalists]:
        if candidate.value is None:
            print(f"Failed trial: {' '.join(candidate.overrides)}\n  {candidate.error}")
    if not (ranked_designs := search.rank_designs(finalists)):
        print(f"Search {name}: no design trained to the end, so there is no winner.")
        return False

    winner, baseline = map(search.plan_final_runs, (ranked_designs[0], specification.baseline))
    results = search.run_final(winner, baseline)
    summary = SearchSummary(
        name=name,
        question=specification.fingerprints[0],
        yardstick=specification.metric,
        trial_epochs=specification.trial_epochs,
        trials=tuple(trials),
        finalists=tuple(finalists),
        command=format_run_command(runner.command.composer, winner[0]),
        baseline_command=format_run_command(runner.command.composer, baseline[0]),
        winner=_list_test_values(results[: len(winner)]),
        baseline=_list_test_values(results[len(winner) :]),
    )
    directory.write_summary(summary)
    rebuild_results(specification.base.output_dir)
    print_failures(results)
    _print_verdict(summary)
    return all(result.status == "ok" for result in results)


def _choose_study_name(specification: SearchSpecification, published: PublishedResults) -> str:
    """Return the name of the stored study of `specification`, or else a new name."""
    base = specification.base
    names = [f"{base.design.dataset.name}-{digest}" for digest in specification.fingerprints]
    for name in names:
        if name in published.searches or SearchDirectory.of(base.output_dir, name).path.exists():
            return name
    return names[0]


def _print_verdict(summary: SearchSummary) -> None:
    print(f"Search {summary.name}", *format_verdict(summary), sep="\n  ")


def _list_test_values(results: list[JobResult]) -> tuple[Tested, ...]:
    return tuple(
        Tested(run_id=result.run_id, value=result.value)
        for result in results
        if result.run_id and result.value is not None
    )
