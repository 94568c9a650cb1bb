"""Atomic file writes, content fingerprints and the cache directory."""

import base64
import hashlib
import os
import re
import socket
import time
import uuid
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import cache, lru_cache
from pathlib import Path

import psutil
from platformdirs import user_cache_path

STALE_SECONDS = 24 * 3600
_TEMPORARY_NAME = re.compile(r"\.autovae-(\w{12})-([0-9]{1,9})-[0-9a-f]{32}")


@contextmanager
def replace_atomically(path: Path) -> Iterator[Path]:
    """Yield a temporary path, which replaces `path` if the block succeeds."""
    path.parent.mkdir(parents=True, exist_ok=True)
    _remove_stale_temporary_files(path.parent.absolute())
    name = f".autovae-{_get_host_id()}-{os.getpid()}-{uuid.uuid4().hex}{path.suffix}"
    temporary_path = path.with_name(name)
    try:
        yield temporary_path
        temporary_path.replace(path)
    finally:
        temporary_path.unlink(missing_ok=True)


@lru_cache(maxsize=1024)  # once for each directory, as a command may write a million files there
def _remove_stale_temporary_files(directory: Path) -> None:
    """Remove files older than `STALE_SECONDS` or written by an ended process on this host."""
    for path in directory.glob(".autovae-*"):
        if match := _TEMPORARY_NAME.match(path.name):
            with suppress(OSError):  # another process removed it first, or another user owns it
                has_ended = match[1] == _get_host_id() and not psutil.pid_exists(int(match[2]))
                if has_ended or time.time() - path.stat().st_mtime > STALE_SECONDS:
                    path.unlink()


@cache
def _get_host_id() -> str:
    return compute_fingerprint(socket.gethostname())


def write_text(path: Path, text: str) -> None:
    """Write UTF-8. The bytes of a file name in another encoding become escapes, valid in JSON."""
    with replace_atomically(path) as temporary_path:
        temporary_path.write_text(text, encoding="utf-8", errors="backslashreplace", newline="")


def compute_fingerprint(*parts: str | bytes | memoryview) -> str:
    """Return a hash of `parts`, 12 characters long.

    It is in base 32, because spreadsheets and pandas read a hexadecimal `123e45` as a number.
    """
    digest = hashlib.sha256()
    for part in parts:
        digest.update(hashlib.sha256(part.encode() if isinstance(part, str) else part).digest())
    return base64.b32encode(digest.digest()).decode().lower()[:12]


def get_cache_directory() -> Path:
    """Return the directory for files that can be downloaded or computed again."""
    return Path(os.environ.get("AUTOVAE_CACHE") or user_cache_path("autovae")).expanduser()
