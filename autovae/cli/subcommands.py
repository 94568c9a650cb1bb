"""The table of subcommands, and the exit status of their outcomes."""

import sys
from collections.abc import Callable
from functools import partial

from omegaconf import DictConfig

from autovae.cli import reports, training
from autovae.cli.inference import entry_point
from autovae.config.composition.errors import translate_config_errors
from autovae.runtime.errors import RunFailedError, UserError

# Each subcommand has a primary config of the same name in `conf/`. "config" is training.
SUBCOMMANDS: dict[str, Callable[[DictConfig], None]] = {
    "config": training.run_training,
    "evaluate": training.run_evaluation,
    **{
        subcommand: partial(entry_point.run_inference_subcommand, subcommand)
        for subcommand in entry_point.SUBCOMMANDS
    },
    "report": reports.run_report,
    "figures": reports.run_figures_subcommand,
}

EXIT_FAILED, EXIT_USER_ERROR = 1, 2


def get_exit_status(action: Callable[[], int | None]) -> int:
    """Call `action`, and print a `UserError` or `OSError` as one line."""
    try:
        with translate_config_errors():
            return action() or 0
    except RunFailedError:
        return EXIT_FAILED
    except (UserError, OSError) as error:
        print("autovae:", *str(error).splitlines(), file=sys.stderr)
        return EXIT_USER_ERROR


def run_subcommand(subcommand: str, config: DictConfig) -> int:
    """Hydra's task function. It returns an exit status, because Hydra would print a traceback."""
    return get_exit_status(lambda: SUBCOMMANDS[subcommand](config))
