"""Independent, repeatable streams of random numbers."""

import hashlib
import random
import threading
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager

import numpy as np
import torch

CPU = torch.device("cpu")

# Random generators and precision flags are process-wide, so threads set them under this lock.
GLOBAL_STATE_LOCK = threading.RLock()


@contextmanager
def use_seed(device: torch.device, *purpose: str | int) -> Iterator[None]:
    """Seed the global generators from `purpose`, and restore the caller's states afterwards.

    NumPy's and Python's generators are included, because a plugin may draw from them.
    """
    seed = int.from_bytes(hashlib.sha256(repr(purpose).encode()).digest()[:7])
    with GLOBAL_STATE_LOCK, ExitStack() as stack:
        stack.enter_context(torch.random.fork_rng([device] if device.type == "cuda" else []))
        stack.callback(random.setstate, random.getstate())
        stack.callback(np.random.set_state, np.random.get_state(legacy=False))
        random.seed(seed)
        np.random.seed(divmod(seed, 2**32))
        torch.default_generator.manual_seed(seed)
        if device.type == "cuda":
            with torch.cuda.device(device):
                torch.cuda.manual_seed(seed)
        yield
