"""The exceptions that end a command with a message instead of a traceback."""


class UserError(ValueError):
    """An invalid request or input file. The message names the cause and the corrective action."""


class InfiniteKLError(UserError):
    """A posterior/prior pair that cannot be trained, because it has no finite KL."""


class DamagedFileError(UserError):
    """A file that cannot be read in its expected format."""


class RunFailedError(Exception):
    """The command completed and reported its results, but a run failed or diverged."""
