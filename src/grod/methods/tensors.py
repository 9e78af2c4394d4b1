"""Small tensor operations that several methods share."""

from __future__ import annotations

import torch
from torch import Tensor


def at_least_single(values: Tensor) -> Tensor:
    """Half precision becomes single; double stays double."""
    return values.to(torch.promote_types(values.dtype, torch.float32))


def scale_logits(logits: Tensor, length: float | None) -> Tensor:
    """Each row of logits (N, K) at the given length, or unchanged for None."""
    if length is None:
        return logits
    return logits * (length / (torch.linalg.vector_norm(logits, dim=1, keepdim=True) + 1e-7))
