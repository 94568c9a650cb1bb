"""Operator fusion that makes a frozen Inception network compute the same features faster."""

import torch
from torch import Tensor, nn
from torch.nn.utils import fuse_conv_bn_eval

from autovae.runtime.devices import has_bfloat16


def fuse_convolutions(network: nn.Module, device: torch.device, dtype: torch.dtype) -> None:
    """Fuse each convolution with its batch norm and ReLU, in place."""
    has_onednn = device.type == "cpu" and torch.backends.mkldnn.is_available()
    for parent in list(network.modules()):
        for name, block in parent.named_children():
            if isinstance(norm := getattr(block, "bn", None), nn.BatchNorm2d):
                assert isinstance(block.conv, nn.Conv2d)
                conv = fuse_conv_bn_eval(block.conv, norm).to(device, dtype)
                conv.weight.data = conv.weight.contiguous(memory_format=torch.channels_last)
                fused = PackedConvReLU(conv) if has_onednn else nn.Sequential(conv, nn.ReLU(True))
                setattr(parent, name, fused)


class PackedConvReLU(nn.Module):
    """oneDNN's fused kernel, with the weights laid out for it once rather than on every call.

    bfloat16 units round the inputs and outputs, and accumulate in float32. Without them, the
    float32 kernel between two roundings gives the same features.
    """

    def __init__(self, conv: nn.Conv2d) -> None:
        super().__init__()
        self.dtype = conv.weight.dtype
        self.conv = conv if has_bfloat16(conv.weight.device) else conv.float()
        self.geometry = conv.padding, conv.stride, conv.dilation, conv.groups
        self.packed: Tensor | None = None

    def forward(self, x: Tensor) -> Tensor:
        weight, kernels = self.conv.weight, torch.ops.mkldnn
        x = x.to(self.dtype, memory_format=torch.channels_last).to(weight.dtype)
        if self.packed is None:
            self.packed = kernels._reorder_convolution_weight(weight, *self.geometry, x.shape)
        y: Tensor = kernels._convolution_pointwise(
            x, self.packed, self.conv.bias, *self.geometry, "relu", [], ""
        )
        return y.to(self.dtype)
