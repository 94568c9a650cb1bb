"""The `autovae` command: an optional subcommand, then Hydra's flags and overrides."""

import io
import sys

from autovae.cli.command import is_information_request, open_location, parse_flags, read_command
from autovae.cli.launch import launch_command, show_information
from autovae.cli.subcommands import SUBCOMMANDS, get_exit_status
from autovae.runtime.errors import UserError
from autovae.runtime.plugins.sources import freeze_sources
from autovae.runtime.progress import ignore_closed_output
from autovae.runtime.version import __version__

EXIT_INTERRUPTED = 130


def main() -> None:
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="replace")  # a terminal without ± can still print tables
    with ignore_closed_output(), freeze_sources():
        try:
            exit_status = get_exit_status(lambda: execute_command(sys.argv[1:]))
        except KeyboardInterrupt:
            message = "\nStopped. The same command continues from the last checkpoint."
            print(message, file=sys.stderr)
            exit_status = EXIT_INTERRUPTED
    if exit_status:
        sys.exit(exit_status)


def execute_command(arguments: list[str]) -> int:
    """Execute a command line and return its exit status."""
    if arguments == ["--version"]:
        print(f"autovae {__version__}")
        return 0
    subcommand = "config"
    if arguments and arguments[0].isalpha():
        subcommand, *arguments = arguments
        if subcommand not in SUBCOMMANDS:
            names = ", ".join(list(SUBCOMMANDS)[1:])
            raise UserError(
                f"There is no subcommand {subcommand!r}. Use {names}, or none to train."
            )
    flags = parse_flags(arguments)
    with open_location(subcommand, flags) as location:
        if is_information_request(flags):
            show_information(subcommand, location, flags)
            return 0
        return launch_command(read_command(subcommand, location, flags.overrides, flags.multirun))
