import pytest
import torch
from torch.nn import functional as F

from grod.encoders.dropout import attention_with_dropout, dropout


@pytest.mark.parametrize("p", [0.01, 0.1, 0.5, 0.9])
def test_each_value_of_a_draw_is_dropped_independently_at_the_rate(p):
    torch.manual_seed(0)
    found = dropout(torch.ones(100_000, 4), p)
    assert found.unique().tolist() == pytest.approx([0, 1 / (1 - p)], rel=1e-3)
    dropped = (found == 0).double()
    assert dropped.mean(dim=0).tolist() == pytest.approx([p] * 4, abs=0.006)
    torch.testing.assert_close(dropped.T.corrcoef(), torch.eye(4).double(), atol=0.015, rtol=0)


@pytest.mark.parametrize("shape", [(0,), (1,), (3, 7), (2, 3, 5)])
@pytest.mark.parametrize("p", [0, 0.5, 1])
def test_the_gradient_passes_through_the_kept_values(shape, p):
    values = torch.ones(shape, requires_grad=True)
    found = dropout(values, p)
    found.sum().backward()
    assert torch.equal(values.grad, found)


@pytest.mark.parametrize("masked", [False, True])
def test_attention_averages_to_pytorchs_without_dropout(masked):
    torch.manual_seed(0)
    inputs = torch.randn(3, 1, 2, 5, 8).expand(3, 20_000, 2, 5, 8)
    mask = torch.tensor([[True, True, True, False, False]]) if masked else None
    found = attention_with_dropout(*inputs, mask, 0.2)
    expected = F.scaled_dot_product_attention(*inputs[:, 0], attn_mask=mask)
    torch.testing.assert_close(found.mean(dim=0), expected, atol=0.03, rtol=0)
    assert found.std(dim=0).min() > 0.01
