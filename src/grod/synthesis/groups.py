"""Which rows of a batch belong together. A group is a row of a mask over the batch."""

from __future__ import annotations

import torch
from torch import Tensor


def class_slots(batch_size: int, num_classes: int, num: int, fewest: int = 0) -> int:
    """The most classes that equation 4 can choose, whatever the labels. It fixes every shape."""
    if num_classes < 2 or batch_size < 3:
        return 0
    return min(num_classes, batch_size // 2, max(2 * batch_size // (num_classes * num), fewest))


def choose_classes(membership: Tensor, num: int, slots: int, fewest: int = 0) -> Tensor:
    """Equations 4 and 5: the largest classes with more than one row, the lower label on a tie.

    From the masks of all classes (K, B) to those of the chosen ones (slots, B). Unused slots
    come last and are empty. A lone class is not chosen, because it has no LDA direction.
    """
    sizes, order = membership.sum(dim=1).sort(descending=True, stable=True)
    limit = (2 * sizes.sum() // (len(membership) * num)).clamp_min(fewest)
    chosen = (sizes[:slots] > 1) & (torch.arange(slots, device=sizes.device) < limit)
    return membership[order[:slots]] & (chosen & (sizes[1] > 0))[:, None]


def mean_weights(groups: Tensor) -> Tensor:
    """Weights (G, B), in double precision, whose product with the rows is each group's mean."""
    weights = groups.double()
    return weights / weights.sum(dim=1, keepdim=True).clamp_min(1)
