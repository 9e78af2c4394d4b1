"""Outliers halfway between rows of different classes, where a sibling class would lie."""

from __future__ import annotations

import torch
from torch import Tensor

from grod.synthesis.outliers import Outliers


def midpoints(features: Tensor, labels: Tensor, num_classes: int) -> Outliers:
    """Each known row (B, d), averaged with a random known row of another class if there is one."""
    known = labels < num_classes
    allowed = (labels[:, None] != labels) & known & known[:, None]
    partners = torch.rand(allowed.shape, device=labels.device).where(allowed, -1).argmax(dim=1)
    return Outliers((features + features.index_select(0, partners)) / 2, allowed.any(dim=1))
