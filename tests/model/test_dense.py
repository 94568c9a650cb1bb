import pytest
import torch

from autovae.model.networks import dense


@pytest.mark.parametrize("shape", [(33, 20), (1, 20), (4, 7, 20)])
@pytest.mark.parametrize("outputs", [1, 50])
def test_values_and_gradients_are_those_of_a_linear_layer(shape, outputs, device, monkeypatch):
    monkeypatch.setattr(dense, "_PREFERS_ONEDNN", torch.backends.mkldnn.is_available())
    layer = dense.Dense(20, outputs).to(device)
    x = torch.randn(shape, device=device, requires_grad=True)
    actual, reference = layer(x), torch.nn.functional.linear(x, layer.weight, layer.bias)
    torch.testing.assert_close(actual, reference)
    inputs = x, layer.weight, layer.bias
    for upstream in (torch.randn_like(actual), torch.ones((), device=device).expand_as(actual)):
        gradients = [
            torch.autograd.grad(y, inputs, upstream, retain_graph=True) for y in (actual, reference)
        ]
        torch.testing.assert_close(*gradients)
