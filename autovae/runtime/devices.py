"""Selection of the device, the precision and the slice sizes."""

import math
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from typing import Any, Literal

import psutil
import torch

from autovae.runtime.errors import UserError
from autovae.runtime.seeding import GLOBAL_STATE_LOCK

Precision = Literal["float32", "bfloat16"]


def choose_device(name: str) -> torch.device:
    if name == "auto":
        name = "cuda" if torch.cuda.is_available() else "cpu"
    device = torch.device(name)
    if device.type == "cuda" and (device.index or 0) >= torch.cuda.device_count():
        raise UserError(
            f"device={name}: torch finds {torch.cuda.device_count()} CUDA devices here. "
            "Use device=auto or device=cpu."
        )
    return device


def describe_device(device: torch.device) -> str:
    return f"cuda ({torch.cuda.get_device_name(device)})" if device.type == "cuda" else "cpu"


def has_bfloat16(device: torch.device) -> bool:
    if device.type == "cuda":
        return torch.cuda.get_device_capability(device) >= (8, 0)
    return torch.cpu._is_avx512_bf16_supported()


def choose_precision(requested: Precision | Literal["auto"], device: torch.device) -> Precision:
    """Resolve `auto` to bfloat16 only with hardware support: emulation is slower than float32."""
    if requested != "auto":
        return requested
    return "bfloat16" if has_bfloat16(device) else "float32"


def autocast_to(precision: Precision, device: torch.device) -> torch.autocast:
    # The cache is disabled: inside an outer autocast it would retain the first step's weights.
    return torch.autocast(device.type, torch.bfloat16, precision == "bfloat16", cache_enabled=False)


@contextmanager
def use_precision(precision: Precision, device: torch.device) -> Iterator[None]:
    """Run the block's matrix products and convolutions in `precision`, whatever the caller has set.

    float32 means IEEE float32: by default cuDNN would round a convolution's operands to TF32.
    """
    backends: Any = torch.backends
    operations = (
        (backends.cuda.matmul, backends.cudnn.conv, backends.cudnn.rnn)
        if device.type == "cuda"
        else (backends.mkldnn.matmul, backends.mkldnn.conv, backends.mkldnn.rnn)
    )
    with GLOBAL_STATE_LOCK, ExitStack() as stack, autocast_to(precision, device):
        for operation in operations:
            if (previous := operation.fp32_precision) not in ("ieee", "none"):
                stack.callback(setattr, operation, "fp32_precision", previous)
                operation.fp32_precision = "ieee"
        yield


def choose_rows_per_slice(row_size: int, device: torch.device) -> int:
    """Return how many rows of `row_size` values to process in one slice.

    A CPU is fastest while a slice stays in its cache, a GPU with the fewest kernel launches.
    """
    return max(1, (1 << 27 if device.type == "cuda" else 1 << 21) // row_size)


def get_memory_limit(device: torch.device) -> int:
    """Return the device's total memory, in bytes."""
    if device.type == "cuda":
        return int(torch.cuda.get_device_properties(device).total_memory)
    return psutil.virtual_memory().total


def fits_on_device(device: torch.device, size: int) -> bool:
    """Return True if `size` bytes fit, allowing for three copies made by splits and masks."""
    return device.type != "cuda" or size <= torch.cuda.mem_get_info(device)[0] // 5


def choose_even_slice_size(count: int, limit: int) -> int:
    """Return a size up to `limit`, preferably a divisor of `count`: a new shape recompiles."""
    minimum = math.ceil(count / limit)
    slice_count = next((n for n in range(minimum, 2 * minimum + 1) if count % n == 0), minimum)
    return math.ceil(count / slice_count)


def retain_freed_memory() -> None:
    """Stop the C allocator from returning each step's buffers to the kernel.

    Faulting them in again costs a quarter of a training step. glibc keeps blocks up to the size
    of the largest it has seen freed (32 MiB at most), so this frees one. Others are unaffected.
    """
    torch.empty(31 << 20, dtype=torch.uint8)


def is_out_of_memory(error: BaseException) -> bool:
    """torch's CPU allocator raises a plain RuntimeError, with a message that varies by system."""
    messages = ("can't allocate memory", "not enough memory", "bad_alloc")
    is_typed = isinstance(error, MemoryError | torch.OutOfMemoryError)
    return is_typed or any(message in str(error) for message in messages)
