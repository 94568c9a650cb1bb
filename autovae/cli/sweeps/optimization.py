"""Running one of Hydra's optimizing sweepers, such as `hydra/sweeper=optuna`."""

import logging
import math
import sys
import traceback
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from functools import partial
from pathlib import Path
from typing import Any

from hydra.core.plugins import Plugins
from omegaconf import DictConfig, OmegaConf
from sqlalchemy.exc import SQLAlchemyError

from autovae.cli.ignored_overrides import reject_ignored_overrides
from autovae.cli.sweeps.processes import WorkerTask, stop_workers_with_parent
from autovae.cli.sweeps.runner import Runner
from autovae.cli.sweeps.worker import Coordinator, prepare_worker
from autovae.config.composition.composer import Request
from autovae.config.composition.expansion import list_probes
from autovae.config.composition.overrides import get_key
from autovae.runs.job import Job
from autovae.runs.resources import get_shared_resources
from autovae.runtime.errors import InfiniteKLError, RunFailedError, UserError
from autovae.runtime.progress import log_message

DEFAULT_VALIDATION_FRACTION = 0.2


def run_optimizer(runner: Runner) -> None:
    """Give the sweeper each trial's validation ELBO, negated unless its direction is `maximize`."""
    config, overrides = runner.config, list(runner.command.overrides)
    direction = config.hydra.sweeper.get("direction", "minimize")
    if (direction := getattr(direction, "name", direction)) not in ("minimize", "maximize"):
        raise UserError(
            f"hydra.sweeper.direction={direction}: a trial has one objective, its validation "
            "ELBO. Use minimize or maximize."
        )
    if not 0 <= (failure_rate := config.hydra.sweeper.get("max_failure_rate", 0)) <= 1:
        raise UserError(f"hydra.sweeper.max_failure_rate={failure_rate}: it should be 0 to 1.")
    if "train.validation" not in map(get_key, overrides) and any(
        runner.command.composer.compose(job).train.get("validation") == 0
        for job in list_probes(overrides)
    ):
        overrides.append(f"train.validation={DEFAULT_VALIDATION_FRACTION}")
    requests = runner.planner.plan_jobs(list_probes(overrides))
    reject_ignored_overrides(runner.command, requests)
    _validate_comparable(requests)
    for request in requests:
        with suppress(InfiniteKLError):
            runner.validate_model(Job(request.settings, get_shared_resources()))
    with suppress(InfiniteKLError):
        Job(requests[0].settings, get_shared_resources()).prepare()

    if config.hydra.sweeper.get("custom_search_space"):
        sys.path.append(str(Path.cwd()))  # as for a script in the working directory
    sign = 1 if direction == "maximize" else -1
    sweep_directory = Path(config.hydra.sweep.dir)
    task = WorkerTask(partial(run_trial, runner.coordinator, sign))
    sweeper: Any = Plugins.instance().instantiate_sweeper(
        hydra_context=runner.context, task_function=task, config=config
    )
    stop_workers_with_parent(getattr(getattr(sweeper, "sweeper", sweeper), "launcher", None))
    log_message(
        f"The objective to {direction} is {'' if sign > 0 else 'minus '}the validation ELBO."
    )
    with (
        _print_log_messages(type(sweeper).__module__.rpartition(".")[0], config),
        _translate_sweeper_errors(),
    ):
        sweeper.sweep(overrides)
    if (path := sweep_directory / "optimization_results.yaml").exists() and not math.isfinite(
        OmegaConf.select(OmegaConf.load(path), "best_value", default=0)
    ):
        print("No trial trained to the end, so these values are arbitrary.")
        raise RunFailedError


def run_trial(coordinator: Coordinator, sign: int, config: DictConfig) -> float:
    """Return the objective. A design without one gets the worst value, which samplers avoid."""
    settings = prepare_worker(coordinator, config)
    try:
        record = Job(settings, get_shared_resources()).run().record
    except InfiniteKLError as error:
        log_message(f"{settings.design} -> skipped: {error}")
        return -sign * math.inf
    if record.scores is None:
        log_message(f"Run {record.run_id}: {record.design} -> {record.status}: {record.error}")
        return -sign * math.inf
    if (elbo := record.scores.validation_elbo) is None:
        raise UserError("A trial needs train.validation above 0.")
    log_message(f"Run {record.run_id}: {record.design} -> validation ELBO {elbo:.6g}")
    return sign * elbo


def _validate_comparable(requests: Sequence[Request]) -> None:
    """Raise `UserError` unless every trial's ELBO is on the same data under one likelihood."""

    def describe_measurement(request: Request) -> dict[str, object]:
        design = request.settings.design
        if not design.train.validation:
            raise UserError("The sweeper chooses on validation data. Set train.validation above 0.")
        return {
            "dataset": design.dataset,
            "dataset.path": request.settings.data_dir,
            "likelihood": design.likelihood,
            "mask": design.mask and (design.mask.name, design.mask.rate, design.mask.seed),
            "train.validation": design.train.validation,
        }

    first, *others = map(describe_measurement, requests)
    for key in (key for other in others for key in first if other[key] != first[key]):
        raise UserError(
            f"Validation bounds do not compare across {key} settings, so this sweeper cannot vary "
            "them. Give one value, or run a grid."
        )


@contextmanager
def _translate_sweeper_errors() -> Iterator[None]:
    """Convert the sweeper's errors about its settings, but not a trial's, to `UserError`."""
    try:
        yield
    except (ValueError, ImportError, SQLAlchemyError) as error:
        function_names = {frame.name for frame in traceback.extract_tb(error.__traceback__)}
        if isinstance(error, UserError) or run_trial.__name__ in function_names:
            raise
        reason = str(error).partition("\n")[0].rstrip(".")
        raise UserError(f"The sweeper stopped: {reason}. Check hydra.sweeper.*.") from error


@contextmanager
def _print_log_messages(logger_name: str, config: DictConfig) -> Iterator[None]:
    """A sweeper reports its best trial through `logging`, which is off unless the user sets it."""
    logger, handler = logging.getLogger(logger_name), logging.StreamHandler(sys.stdout)
    previous_level = logger.level
    if config.hydra.hydra_logging.root is None:
        logger.addHandler(handler)
        logger.setLevel(logging.INFO)
    try:
        yield
    finally:
        logger.removeHandler(handler)
        logger.setLevel(previous_level)
