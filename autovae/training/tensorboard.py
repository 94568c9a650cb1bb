"""Learning curves for TensorBoard."""

import shutil
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from importlib.util import find_spec
from pathlib import Path

from autovae.runtime.errors import UserError
from autovae.training.history import CurvePoint
from autovae.training.trainer import EpochCallback


def require_tensorboard() -> None:
    if not find_spec("tensorboard"):
        raise UserError("tensorboard=true needs an extra: pip install '.[tensorboard]'.")


@contextmanager
def open_summary_writer(directory: Path) -> Iterator[EpochCallback]:
    """A resumed run's earlier events are replaced, so that no epoch appears twice."""
    from torch.utils.tensorboard import SummaryWriter

    shutil.rmtree(directory, ignore_errors=True)
    written_count = 0
    with SummaryWriter(str(directory), flush_secs=5) as writer:

        def write_new_points(curve: Sequence[CurvePoint]) -> None:
            nonlocal written_count
            for point in curve[written_count:]:
                for name in point.keys() - {"epoch"}:
                    writer.add_scalar(name, point[name], int(point["epoch"]))
            written_count = len(curve)

        yield write_new_points
