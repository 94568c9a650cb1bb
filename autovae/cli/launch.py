"""Running a command's jobs through Hydra.

This replaces `hydra.main`, which composes a sweep's master config without the swept
groups, and so refuses a key that only their options have. Here the master is the first job.
"""

from argparse import Namespace
from collections.abc import Sequence
from functools import partial
from pathlib import Path
from typing import cast

from hydra._internal.callbacks import Callbacks
from hydra._internal.hydra import Hydra
from hydra._internal.utils import get_args_parser
from hydra.core.config_loader import ConfigLoader
from hydra.core.hydra_config import HydraConfig
from hydra.core.plugins import Plugins
from hydra.core.utils import JobRuntime, run_job
from hydra.types import HydraContext
from hydra.utils import execution_whitelist
from omegaconf import DictConfig, OmegaConf

from autovae.cli.command import Command
from autovae.cli.ignored_overrides import reject_ignored_overrides
from autovae.cli.subcommands import run_subcommand
from autovae.cli.sweeps.processes import WorkerTask, stop_workers_with_parent
from autovae.config.arguments import quote_overrides
from autovae.config.composition.composer import Overrides
from autovae.config.composition.conversion import list_interpolated_keys
from autovae.config.composition.expansion import expand_grid
from autovae.config.composition.location import (
    ConfigLocation,
    add_plugin_directory,
    find_plugin_directory,
)
from autovae.config.composition.repository import create_loader
from autovae.config.section import expand_home
from autovae.runtime.errors import UserError

JOB_NAME = "autovae"


def show_information(subcommand: str, location: ConfigLocation, flags: Namespace) -> None:
    """Handle `--help`, `--hydra-help`, `--cfg`, `--info` or `--shell-completion`."""
    overrides = flags.overrides
    if not flags.shell_completion:
        overrides = flags.overrides = quote_overrides(overrides, subcommand)
        location = add_plugin_directory(location, find_plugin_directory(overrides))
    hydra, name = Hydra(JOB_NAME, create_loader(location)), location.name
    if flags.help:
        hydra.app_help(name, get_args_parser(), flags)
    elif flags.hydra_help:
        hydra.hydra_help(name, get_args_parser(), flags)
    elif flags.cfg:
        hydra.show_cfg(name, overrides, flags.cfg, flags.package, flags.resolve)
    elif flags.info:
        hydra.show_info(flags.info, name, overrides)
    else:
        hydra.shell_completion(name, overrides)


def launch_command(command: Command) -> int:
    """Run all the jobs of `command`, and return the exit status."""
    JobRuntime().set("name", JOB_NAME)
    if command.is_multirun:
        command.composer.sweep_directory = _resolve_sweep_directory(command)
    else:
        _validate_jobs(command, [command.overrides])
    config = command.composer.compose(command.first_job, with_hydra=True)
    custom_search_space = OmegaConf.select(config, "hydra.sweeper.custom_search_space")
    whitelist = ["autovae.*", *filter(None, [custom_search_space])]
    previous_config = HydraConfig.instance().cfg
    try:
        with execution_whitelist(whitelist):
            loader = cast(ConfigLoader, command.composer)
            context = HydraContext(loader, Callbacks(config), whitelist)
            launch = _launch_sweep if command.is_multirun else _launch_job
            return launch(command, context, config)
    finally:
        HydraConfig.instance().cfg = previous_config


def _resolve_sweep_directory(command: Command) -> Path:
    """Return one directory for the whole sweep, even if `output_dir` differs between its jobs."""
    with command.composer.resolve_job(command.first_job) as config:
        config.get("output_dir")  # fixes the value of any ${now:...} in it
    with command.composer.resolve_job(command.first_job):  # starts from that value
        directory = command.composer.compose(command.first_job, with_hydra=True).hydra.sweep.dir
    return expand_home(directory).absolute()


def _launch_job(command: Command, context: HydraContext, config: DictConfig) -> int:
    config_name = command.composer.location.name
    context.callbacks.on_run_start(config=config, config_name=config_name)
    task_function = partial(run_subcommand, command.subcommand)
    job_return = run_job(task_function, config, "hydra.run.dir", None, context)
    context.callbacks.on_run_end(config=config, config_name=config_name, job_return=job_return)
    return int(job_return.return_value)


def _launch_sweep(command: Command, context: HydraContext, config: DictConfig) -> int:
    if "params" in config.hydra.sweeper:  # they are already among command.overrides
        config.hydra.sweeper.params = None
    HydraConfig.instance().set_config(config)
    config_name = command.composer.location.name
    context.callbacks.on_multirun_start(config=config, config_name=config_name)
    try:
        return _run_sweeper(command, context, config)
    finally:
        context.callbacks.on_multirun_end(config=config, config_name=config_name)


def _run_sweeper(command: Command, context: HydraContext, config: DictConfig) -> int:
    sweeper_name = config.hydra.runtime.choices["hydra/sweeper"]
    if "search" in config and sweeper_name != "search":
        raise UserError(f"hydra/sweeper={sweeper_name} ignores the search settings. Drop one.")
    if sweeper_name == "basic":
        return _run_each_job(command, context, config)
    if command.subcommand != "config":
        raise UserError(f"hydra/sweeper={sweeper_name} applies only to training.")
    from autovae.cli.sweeps.runner import Runner

    if "_target_" in config.hydra.sweeper:  # one of Hydra's plugins
        from autovae.cli.sweeps.optimization import run_optimizer as run_sweep
    elif sweeper_name == "search":
        from autovae.cli.sweeps.search import run_searches as run_sweep
    elif unknown_keys := {*config.hydra.sweeper} - {"params"}:
        raise UserError(f"There is no setting hydra.sweeper.{min(unknown_keys)} for a grid.")
    else:
        from autovae.cli.sweeps.grid import run_grid as run_sweep
    run_sweep(Runner(command, context, config))
    return 0


def _run_each_job(command: Command, context: HydraContext, config: DictConfig) -> int:
    """Run the grid of Hydra's basic sweeper, and return the highest exit status of its jobs."""
    _validate_jobs(command, jobs := expand_grid(command.overrides))
    task_function = WorkerTask(partial(run_subcommand, command.subcommand))
    launcher = Plugins.instance().instantiate_launcher(context, task_function, config)
    stop_workers_with_parent(launcher)
    batch_size = max(config.hydra.sweeper.max_batch_size or 0, 0) or len(jobs)
    return max(
        int(job_return.return_value)
        for start in range(0, len(jobs), batch_size)
        for job_return in launcher.launch(jobs[start : start + batch_size], start)
    )


def _validate_jobs(command: Command, jobs: Sequence[Overrides]) -> None:
    composer = command.composer
    if command.subcommand == "config":
        reject_ignored_overrides(command, [composer.create_request(job) for job in jobs])
        return
    output_files = set()
    for job in jobs:
        with composer.resolve_job(job) as config:
            output = Path(str(config.get("output") or ""))
            added_keys = {*config} - {*composer.compose_base(job)} - list_interpolated_keys(config)
        if added_keys:
            raise UserError(
                f"There is no setting {min(map(str, added_keys))} for {command.subcommand}."
            )
        if output in output_files:
            raise UserError(
                f"Several jobs would write output={output}. Put the swept key in its name, as in "
                "'output=samples_${seed}.png'."
            )
        if output.suffix:
            output_files.add(output)
