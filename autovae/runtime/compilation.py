"""Optional compilation of training functions with `torch.compile`."""

import logging
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from functools import cache, wraps
from typing import Any

import torch
from torch import Tensor

from autovae.runtime.progress import log_message

_is_enabled = ContextVar("is_compilation_enabled", default=False)


def compilable[**Arguments, Result](
    function: Callable[Arguments, Result],
) -> Callable[Arguments, Result]:
    """Mark a function that draws no random numbers and gains from being compiled."""
    compiled = cache(lambda: torch.compile(function, dynamic=False))

    @wraps(function)
    def dispatch_call(*args: Arguments.args, **kwargs: Arguments.kwargs) -> Result:
        is_eager = torch.compiler.is_compiling() or not _is_enabled.get()
        return (function if is_eager else compiled())(*args, **kwargs)

    return dispatch_call


@contextmanager
def use_compilation(enabled: bool) -> Iterator[None]:
    """Run the `compilable` functions called in this block compiled if `enabled` is True."""
    token = _is_enabled.set(enabled)
    try:
        yield
    finally:
        _is_enabled.reset(token)


@cache
def is_compiler_available(device: torch.device) -> bool:
    # One sweep compiles the same function for many likelihoods and shapes.
    torch._dynamo.config.recompile_limit = max(256, torch._dynamo.config.recompile_limit)
    # A CUDA build of torch warns about the missing GPU whenever it compiles for the CPU.
    logging.getLogger("torch.utils.cpp_extension").setLevel(logging.ERROR)
    try:
        torch.compile(lambda x: x.exp() + 1)(torch.zeros(8, device=device))
    except torch._dynamo.exc.TorchDynamoException:
        log_message("torch.compile finds no working C++ compiler, so training is not compiled.")
        return False
    return True


def apply_columnwise(function: Callable[..., Tensor], option: object, *inputs: Tensor) -> Tensor:
    """Return `function(*inputs, option)`, whose output i depends only on each input's column i.

    Compiled, the value and every derivative then come from one pass, where autograd would
    compute each logarithm twice.
    """
    if not (_is_enabled.get() and torch.is_grad_enabled()):
        return _compute_value(function, option, *inputs)
    value: Tensor = _Columnwise.apply(function, option, *inputs)
    return value


@compilable
def _compute_value(function: Callable[..., Tensor], option: object, *inputs: Tensor) -> Tensor:
    return function(*inputs, option)


@compilable
def _differentiate(function: Callable[..., Tensor], option: object, *inputs: Tensor) -> Any:
    value, compute_vjp, *_ = torch.func.vjp(lambda *x: function(*x, option), *inputs)
    return value, compute_vjp(torch.ones_like(value))


class _Columnwise(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, function: Callable[..., Tensor], option: object, *inputs: Tensor) -> Any:
        value, ctx.derivatives = _differentiate(function, option, *(x.detach() for x in inputs))
        return value

    @staticmethod
    def backward(ctx: Any, gradient: Tensor) -> tuple[Tensor | None, ...]:
        return None, None, *(gradient * derivative for derivative in ctx.derivatives)
