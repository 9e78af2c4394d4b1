"""Dropout with fewer random draws. PyTorch's takes a tenth of a small model's step on a CPU."""

from __future__ import annotations

import torch
from torch import Tensor
from torch.nn import functional as F

LEVELS = 2**16


def dropout(values: Tensor, p: float) -> Tensor:
    """On a CPU, one 64-bit draw decides four values, so p is rounded to a 65,536th."""
    dropped = round(p * LEVELS)
    if values.device.type != "cpu" or dropped in (0, LEVELS):
        return F.dropout(values, p)
    draws = torch.empty((values.numel() + 3) // 4, dtype=torch.int64).random_(-(2**63), None)
    levels = draws.view(torch.int16)[: values.numel()].view(values.shape)
    kept = (levels >= dropped - LEVELS // 2).to(values.dtype)
    return values * kept.mul_(LEVELS / (LEVELS - dropped))


def attention_with_dropout(
    query: Tensor, key: Tensor, value: Tensor, mask: Tensor | None, p: float
) -> Tensor:
    """`scaled_dot_product_attention`, which on a CPU has no fused kernel with dropout."""
    if not p or query.device.type != "cpu":
        return F.scaled_dot_product_attention(query, key, value, attn_mask=mask, dropout_p=p)
    scores = (query * query.shape[-1] ** -0.5) @ key.mT
    if mask is not None:
        scores = scores + torch.where(mask, 0.0, -torch.inf)
    return dropout(scores.float().softmax(dim=-1), p).to(value.dtype) @ value
