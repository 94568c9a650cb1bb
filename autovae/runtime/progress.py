"""Progress on standard error: bars on a terminal, plain lines in a log."""

import errno
import os
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager, redirect_stderr, redirect_stdout
from typing import Any, Self, TextIO

from tqdm import tqdm

LOG_INTERVAL_SECONDS = 10
_bars_enabled = True


def disable_progress_bars() -> None:
    """Hide this process's bars. Those of parallel workers would overwrite each other."""
    global _bars_enabled
    _bars_enabled = False


class _DetachableStream:
    """A text stream that discards its output once the pipe or terminal behind it has closed."""

    def __init__(self, stream: TextIO) -> None:
        self._stream = stream

    def __getattr__(self, name: str) -> Any:
        return getattr(self._stream, name)

    def write(self, text: str) -> int:
        with self._detach_if_closed():
            self._stream.write(text)
        return len(text)

    def flush(self) -> None:
        with self._detach_if_closed():
            self._stream.flush()

    @contextmanager
    def _detach_if_closed(self) -> Iterator[None]:
        try:
            yield
        except OSError as error:
            if error.errno not in (errno.EPIPE, errno.EIO):
                raise
            # Buffered text would otherwise fail again when the interpreter exits.
            null_descriptor = os.open(os.devnull, os.O_WRONLY)
            os.dup2(null_descriptor, self._stream.fileno())
            os.close(null_descriptor)


@contextmanager
def ignore_closed_output() -> Iterator[None]:
    """Continue the block when the reader of stdout or stderr exits, as `head` does."""
    stdout: Any = sys.stdout and _DetachableStream(sys.stdout)
    stderr: Any = sys.stderr and _DetachableStream(sys.stderr)
    with redirect_stdout(stdout), redirect_stderr(stderr):
        try:
            yield
        finally:
            print(end="", flush=True)


def log_message(message: str) -> None:
    """Print a line to standard error without corrupting the active progress bars."""
    tqdm.write(message, file=sys.stderr)


class Progress:
    """Counts work done towards a total, and shows the time remaining."""

    def __init__(
        self, title: str, total: int, unit: str, done: int = 0, delay_seconds: float = 0
    ) -> None:
        """The bar appears only after `delay_seconds`."""
        self.title, self.total, self.unit = title, total, unit
        self.done = self.initial_count = done
        self.start_time = self.last_log_time = time.monotonic()
        is_hidden = not (_bars_enabled and sys.stderr.isatty())
        self.bar = tqdm(
            desc=title,
            total=total,
            unit=unit,
            initial=done,
            leave=False,
            disable=is_hidden,
            delay=delay_seconds,
        )

    def skip(self, amount: int) -> None:
        """Count `amount` units that took no time, without changing the estimated rate."""
        self.done += amount
        self.initial_count += amount
        if not self.bar.disable:
            self.bar.initial += amount
            self.bar.n = self.bar.last_print_n = self.done
            self.bar.refresh()

    def advance(self, amount: int = 1, note: str = "") -> None:
        self.done += amount
        self.bar.set_postfix_str(note, refresh=False)
        self.bar.update(amount)
        now = time.monotonic()
        if not sys.stderr.isatty() and now - self.last_log_time >= LOG_INTERVAL_SECONDS:
            self.last_log_time = now
            seconds_per_unit = (now - self.start_time) / (self.done - self.initial_count)
            remaining = tqdm.format_interval(seconds_per_unit * (self.total - self.done))
            status = f"{self.done}/{self.total} {self.unit}s, {remaining} left  {note}"
            log_message(f"{self.title}: {status}".strip())

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *error: object) -> None:
        self.bar.close()
