"""Small tensor operations that several methods share."""

from __future__ import annotations

import torch
from torch import Tensor
from torch.nn import functional as F


def at_least_single(values: Tensor) -> Tensor:
    """Half precision becomes single; double stays double."""
    return values.to(torch.promote_types(values.dtype, torch.float32))


def scale_logits(logits: Tensor, length: float | None) -> Tensor:
    """Each row of logits (N, K) at the given length, or unchanged for None."""
    if length is None:
        return logits
    return logits * (length / (torch.linalg.vector_norm(logits, dim=1, keepdim=True) + 1e-7))


def masked_mean(values: Tensor, mask: Tensor) -> Tensor:
    """The mean of the values (N,) that the mask sets, or zero when it sets none."""
    return (values * mask).sum() / mask.sum().clamp_min(1)


def class_directions(rows: Tensor, labels: Tensor, num_classes: int) -> Tensor:
    """Each class's mean row at unit length, (K, d). It is zero for a class without rows."""
    return F.normalize(F.one_hot(labels, num_classes).T.to(rows.dtype) @ rows)


def turns_within_class(labels: Tensor, num_classes: int) -> Tensor:
    """For each row, how many earlier rows have its label, (N,)."""
    return F.one_hot(labels, num_classes).cumsum(dim=0).gather(1, labels[:, None])[:, 0] - 1
