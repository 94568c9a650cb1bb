"""The versions of the package, of its numerical results and of its file format."""

from pathlib import Path

from autovae.runtime.errors import UserError

__version__ = "0.1.0"

# Part of every run's id. Increment it when a code change alters the results of training.
RESULTS_REVISION = 1

# Written into every stored file. Increment it, and add a migration, when a file's layout changes.
FORMAT_VERSION = 2


def require_known_format(version: int, path: Path) -> None:
    if version > FORMAT_VERSION:
        raise UserError(
            f"{path} is in format {version}, and this autovae reads up to {FORMAT_VERSION}. "
            "Upgrade autovae."
        )
