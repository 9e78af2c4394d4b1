import pytest
import torch
from torch import nn

from grod.encoders import arithmetic

CPU = torch.device("cpu")


@pytest.mark.skipif(not torch.backends.mkldnn.is_available(), reason="PyTorch lacks oneDNN")
@pytest.mark.parametrize("bias", [True, False])
@pytest.mark.parametrize("shape", [(64, 256), (4, 16, 256), (1, 256), (256,)])
def test_onednn_products_equal_the_plain_ones(monkeypatch, shape, bias):
    monkeypatch.setattr(arithmetic, "_onednn_is_faster", lambda: True)
    torch.manual_seed(0)
    layer = nn.Linear(256, 128, bias=bias)
    inputs = torch.randn(*shape, 2)[..., 0]  # not contiguous
    with torch.no_grad(), arithmetic.in_precision(CPU, "float32"):
        found = layer(inputs)
    torch.testing.assert_close(found, layer(inputs))


def test_a_layer_that_trains_still_gets_its_gradient(monkeypatch):
    monkeypatch.setattr(arithmetic, "_onednn_is_faster", lambda: True)
    layer, inputs = nn.Linear(256, 128), torch.randn(64, 256)
    with arithmetic.in_precision(CPU, "float32"):
        layer(inputs).sum().backward()
    torch.testing.assert_close(layer.weight.grad[0], inputs.sum(dim=0), rtol=1e-4, atol=1e-4)


@pytest.mark.skipif(not torch.backends.mkl.is_available(), reason="PyTorch lacks MKL")
def test_storing_by_column_keeps_the_weights(monkeypatch):
    monkeypatch.setattr(arithmetic, "_onednn_is_faster", lambda: False)
    layer = nn.Linear(8, 8)
    before = layer.weight.clone()
    arithmetic.store_by_column([nn.Sequential(layer)])
    assert layer.weight.T.is_contiguous() and torch.equal(layer.weight, before)


def test_cuda_convolutions_leave_tf32_until_the_last_caller_is_done():
    switch = torch.backends.cudnn.conv
    first, second = (arithmetic.in_precision(torch.device("cuda"), "float32") for _ in range(2))
    assert switch.fp32_precision == "tf32"
    first.__enter__()
    with second:  # Two threads need not leave in the order that they came.
        first.__exit__(None, None, None)
        assert switch.fp32_precision == "ieee"
    assert switch.fp32_precision == "tf32" and torch.backends.cudnn.allow_tf32
