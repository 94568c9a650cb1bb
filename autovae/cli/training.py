"""Training or evaluating one run, from the command line or from Python."""

import threading
from typing import TYPE_CHECKING

from omegaconf import DictConfig

from autovae.cli.command import is_information_request, open_location, parse_flags, read_command
from autovae.cli.ignored_overrides import reject_ignored_overrides
from autovae.cli.summary import print_summary
from autovae.config.composition import convert_run_settings, convert_settings
from autovae.config.settings import EvaluateSettings, RunSettings
from autovae.runs.record import Record, Row
from autovae.runtime.errors import RunFailedError, UserError
from autovae.runtime.plugins.sources import freeze_sources
from autovae.runtime.progress import ignore_closed_output, log_message

if TYPE_CHECKING:
    from autovae.runs.resources import Resources

# The plugin directory, its snapshot and Hydra's config store belong to the whole process.
RUN_LOCK = threading.RLock()


def run(*overrides: str) -> Row:
    """Do what `autovae <overrides>` does, and return the run's row of `results.csv`.

    An invalid override raises `UserError`. A run that diverges returns its row, with that status.
    """
    if is_information_request(flags := parse_flags(overrides)):
        raise UserError("autovae.run takes overrides, and the flags -cd, -cn and -cp only.")
    with (
        RUN_LOCK,
        ignore_closed_output(),
        freeze_sources(),
        open_location("config", flags) as location,
    ):
        command = read_command("config", location, flags.overrides, flags.multirun)
        if command.is_multirun:
            raise UserError(
                "autovae.run makes one run. Loop over it, or start the sweep as a command."
            )
        request = command.composer.create_request(command.overrides)
        reject_ignored_overrides(command, [request])
        from autovae.runs.resources import Resources

        return _train_run(request.settings, Resources()).row()


def run_training(config: DictConfig) -> None:
    settings = convert_run_settings(config)
    from autovae.runs.resources import get_shared_resources

    if _train_run(settings, get_shared_resources()).status != "ok":
        raise RunFailedError


def run_evaluation(config: DictConfig) -> None:
    settings = convert_settings(EvaluateSettings, config)
    from autovae.runs.rescoring import evaluate_run
    from autovae.runs.resources import get_shared_resources

    outcome = evaluate_run(settings, get_shared_resources())
    print_summary(outcome.record, outcome.directory, outcome.is_cached)


def _train_run(settings: RunSettings, resources: "Resources") -> Record:
    from autovae.runs.job import Job

    job = Job(settings, resources)
    log_message(str(job.settings.design))
    outcome = job.run()
    print_summary(outcome.record, outcome.directory, outcome.is_cached)
    return outcome.record
