"""Adam with gradient clipping, in one fused pass over the weights."""

from collections.abc import Iterable

import torch
from torch import Tensor, nn
from torch.optim.adam import adam


class ClippedAdam:
    """torch's fused Adam kernel, with the gradient divided by max(1, norm / clip_norm).

    That saves the pass that `clip_grad_norm_` makes, and never waits for the device.
    """

    def __init__(
        self, parameters: Iterable[nn.Parameter], lr: float, clip_norm: float, eps: float = 1e-8
    ) -> None:
        self.parameters: list[Tensor] = list(parameters)
        self.clip_norm, self.eps = clip_norm, eps
        device = self.parameters[0].device
        # The CUDA kernel reads a float32 learning rate.
        self.lr = torch.tensor(
            lr, dtype=torch.float64 if device.type == "cpu" else torch.float32, device=device
        )
        self.gradients, self.means, self.squares = (
            [torch.zeros_like(weight) for weight in self.parameters] for _ in range(3)
        )
        self.steps = [weight.new_zeros(()) for weight in self.parameters]

    def state_dict(self) -> dict[str, Tensor]:
        kinds = {"mean": self.means, "square": self.squares, "step": self.steps}
        return {f"{kind}{i}": t for kind, tensors in kinds.items() for i, t in enumerate(tensors)}

    def differentiate(self, loss: Tensor, accumulate: bool = False) -> None:
        """Set `gradients` to those of `loss`, or add to them. Those of frozen weights stay 0."""
        indices = [index for index, weight in enumerate(self.parameters) if weight.requires_grad]
        weights = [self.parameters[index] for index in indices]
        gradients = torch.autograd.grad(loss, weights, materialize_grads=True)
        write = torch._foreach_add_ if accumulate else torch._foreach_copy_
        write([self.gradients[index] for index in indices], gradients)

    @torch.no_grad()
    def step(self) -> None:
        flattened = [gradient.flatten() for gradient in self.gradients]
        norm = torch.stack([flat.dot(flat) for flat in flattened]).sum().sqrt()
        divisor = (norm / self.clip_norm).clamp(min=1)
        # The compiler cannot trace the fused kernel, and fuses the plain form by itself.
        is_traced = torch.compiler.is_compiling()
        gradients = [g / divisor for g in self.gradients] if is_traced else self.gradients
        adam(
            *(self.parameters, gradients, self.means, self.squares, [], self.steps),
            foreach=False,
            fused=not is_traced,
            capturable=is_traced,
            grad_scale=None if is_traced else divisor,
            lr=self.lr,
            beta1=0.9,
            beta2=0.999,
            eps=self.eps,
            weight_decay=0,
            amsgrad=False,
            maximize=False,
        )
