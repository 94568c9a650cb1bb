"""The memory limit for a data set."""

from pathlib import Path

import psutil

from autovae.runtime.errors import UserError

# Splitting copies the data, and a mask adds a byte for each value.
MEMORY_FRACTION = 1 / 4


def validate_data_size(byte_count: int, source: Path | str) -> None:
    if byte_count > (limit := MEMORY_FRACTION * psutil.virtual_memory().total):
        raise UserError(
            f"{source} would take {byte_count / 1e9:.1f} GB, and the limit is {limit / 1e9:.1f} "
            "GB, a quarter of this machine's memory. Use fewer examples, or lower dataset.size."
        )
