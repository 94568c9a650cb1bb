"""A linear layer that uses the fastest kernel on a CPU."""

from typing import Any

import torch
from torch import Tensor, nn

# MKL, which torch calls, leaves AMD's AVX-512 unused. With AVX2 alone it is the faster of the two.
_PREFERS_ONEDNN = (
    torch.backends.mkldnn.is_available() and torch.backends.cpu.get_cpu_capability() != "AVX2"
)


class Dense(nn.Linear):
    def forward(self, x: Tensor) -> Tensor:
        if x.is_cpu and torch.is_autocast_enabled("cpu"):
            if torch.compiler.is_compiling():
                # The bias then joins the next kernel; `addmm` would first copy it into every row.
                y = nn.functional.linear(x, self.weight)
                return (y.float() + self.bias).to(y.dtype)
        elif x.is_cpu and x.dtype == torch.float32 and _PREFERS_ONEDNN:
            # The first call of a registered operator costs a second, and inference needs none.
            is_traced = torch.is_grad_enabled() or torch.compiler.is_compiling()
            linear = _onednn_linear if is_traced else _compute_linear
            rows: Tensor = linear(x.reshape(-1, x.shape[-1]), self.weight, self.bias)
            return rows.view(*x.shape[:-1], self.out_features)
        return super().forward(x)


def _compute_linear(x: Tensor, weight: Tensor, bias: Tensor | None) -> Tensor:
    y: Tensor = torch.ops.mkldnn._linear_pointwise(x, weight, bias, "none", [], "")
    return y


_onednn_linear = torch.library.custom_op("autovae::onednn_linear", _compute_linear, mutates_args=())


@_onednn_linear.register_fake
def _create_fake_output(x: Tensor, weight: Tensor, bias: Tensor | None) -> Tensor:
    return x.new_empty(x.shape[0], weight.shape[0])


def _save_inputs(ctx: Any, inputs: tuple[Tensor, ...], output: Tensor) -> None:
    ctx.save_for_backward(*inputs[:2])


def _compute_gradients(ctx: Any, gradient: Tensor) -> tuple[Tensor | None, Tensor, Tensor]:
    x, weight = ctx.saved_tensors
    x_gradient = _onednn_linear(gradient, weight.T, None) if ctx.needs_input_grad[0] else None
    return x_gradient, _onednn_linear(gradient.T, x.T, None), gradient.sum(0)


_onednn_linear.register_autograd(_compute_gradients, setup_context=_save_inputs)
