"""Atomic downloads with a lock, a checksum and a timeout."""

import shutil
import sys
import tarfile
import zlib
from collections.abc import Sequence
from pathlib import Path

import pooch
from filelock import FileLock

from autovae.runtime.errors import DamagedFileError, UserError
from autovae.runtime.files import replace_atomically
from autovae.runtime.progress import log_message

TIMEOUT_SECONDS = 20


def download_file(
    urls: Sequence[str], path: Path, timeout: float | None = None, **checksums: str
) -> None:
    """Download `path` from the first URL that works, unless it exists. Pass `md5` or `sha256`."""
    if path.exists():  # before locking, so that a read-only directory works
        return
    with _create_lock(path):
        if path.exists():
            return
        downloader = pooch.HTTPDownloader(sys.stderr.isatty(), timeout=timeout or TIMEOUT_SECONDS)
        failures = []
        for url in urls:
            log_message(f"Downloading {url}")
            try:
                with replace_atomically(path) as temporary_path:
                    downloader(url, temporary_path, None)
                    verify_checksums(temporary_path, **checksums)
                return
            except OSError as error:
                failures.append(f"{url} ({type(error).__name__})")
            except DamagedFileError:
                failures.append(f"{url} (wrong checksum)")
    raise UserError(f"Could not download {' or '.join(failures)}. Put the file at {path}.")


def verify_checksums(path: Path, **checksums: str) -> None:
    if any(pooch.file_hash(path, name) != expected for name, expected in checksums.items()):
        raise DamagedFileError(f"{path} has a wrong checksum. Delete it and run again.")


def download_and_unpack(urls: Sequence[str], archive: Path, directory: Path, md5: str) -> None:
    """Download the tar file `archive` and extract `directory` from it, unless that exists."""
    if directory.exists():
        return
    download_file(urls, archive, md5=md5)
    # A fixed name, so that the next call removes what a killed one left.
    temporary_directory = directory.with_name(f".{directory.name}.unpacking")
    with _create_lock(directory):
        if directory.exists():
            return
        try:
            with tarfile.open(archive) as tar:
                tar.extractall(temporary_directory, filter="data")
            (temporary_directory / directory.name).rename(directory)
        except (tarfile.TarError, EOFError, zlib.error, FileNotFoundError) as error:
            raise DamagedFileError(f"{archive} is damaged. Delete it and run again.") from error
        finally:
            shutil.rmtree(temporary_directory, ignore_errors=True)


def _create_lock(path: Path) -> FileLock:
    path.parent.mkdir(parents=True, exist_ok=True)
    return FileLock(path.with_name(f".{path.name}.lock"))
