"""NPOS's outliers: queues of recent features, and noise around their loneliest members."""

from __future__ import annotations

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from grod.methods.tensors import turns_within_class

# The paper's k = 300 and 200 boundary points, as shares of its queue of 1,000.
NEIGHBOUR_SHARE = 0.3
BOUNDARY_SHARE = 0.2
ANCHORS = 2
CANDIDATES = 600
KEPT_PER_ANCHOR = 2


class ClassQueues(nn.Module):
    """The latest features of each class: at most `length`, and no more than the class has rows."""

    rows: Tensor
    capacities: Tensor
    pushed: Tensor

    def __init__(self, num_classes: int, length: int, width: int) -> None:
        super().__init__()
        self.register_buffer("rows", torch.zeros(num_classes, length, width))
        self.register_buffer("capacities", torch.full((num_classes,), length))
        self.register_buffer("pushed", torch.zeros(num_classes, dtype=torch.long))

    def reset(self, class_sizes: Tensor) -> None:
        self.capacities.copy_(class_sizes.clamp(ANCHORS, self.rows.shape[1]))
        self.pushed.zero_()

    def sizes(self) -> Tensor:
        """How many leading places of each class's queue are filled, (K,)."""
        return self.pushed.minimum(self.capacities)

    def push(self, features: Tensor, labels: Tensor) -> None:
        """Add the finite rows of features (N, d), each over the oldest of its class."""
        finite = features.isfinite().all(dim=1)
        features, labels = features.detach()[finite].to(self.rows.dtype), labels[finite]
        numbers = self.pushed[labels] + turns_within_class(labels, len(self.rows))
        self.pushed.add_(torch.bincount(labels, minlength=len(self.rows)))
        capacities = self.capacities[labels]
        # Writing to one place twice in a single assignment has no defined winner.
        latest = numbers >= self.pushed[labels] - capacities
        self.rows[labels[latest], (numbers % capacities)[latest]] = features[latest]


def kth_similarity(similarities: Tensor, sizes: Tensor) -> Tensor:
    """From similarities (C, N, Q) to a queue's members, the k-th largest (C, N).

    A member is its own nearest neighbour, so k is at least 2.
    """
    length = similarities.shape[2]
    empty = torch.arange(length, device=sizes.device) >= sizes[:, None]
    ranks = (NEIGHBOUR_SHARE * sizes).long().clamp_min(2)
    nearest = similarities.masked_fill(empty[:, None], -torch.inf).topk(int(ranks.max())).values
    return nearest.take_along_dim(ranks[:, None, None] - 1, dim=2)[:, :, 0]


def choose_anchors(queues: Tensor, sizes: Tensor) -> Tensor:
    """Steps 1 and 2: random members (C, A, d) among those of queues (C, Q, d) farthest out."""
    members = F.normalize(queues, dim=2)
    places = torch.arange(queues.shape[1], device=sizes.device)
    closeness = kth_similarity(members @ members.mT, sizes)
    loneliest_first = closeness.masked_fill(places >= sizes[:, None], torch.inf).argsort(dim=1)
    on_boundary = places < (BOUNDARY_SHARE * sizes).long().clamp_min(ANCHORS)[:, None]
    draws = torch.rand(on_boundary.shape, device=sizes.device).where(on_boundary, -1)
    chosen = loneliest_first.gather(1, draws.topk(ANCHORS).indices)
    return queues.take_along_dim(chosen[:, :, None], dim=1)


def farthest_candidates(anchors: Tensor, noise: Tensor, queues: Tensor, sizes: Tensor) -> Tensor:
    """Steps 3 and 4: of each anchor's candidates a + s·e, the r farthest out, (C, A, r, d).

    Every anchor shares the noise e (n, d), and s is its root-mean-square coordinate. Inner
    products split over that sum, so only the kept candidates are ever built.
    """
    members = F.normalize(queues, dim=2)
    squares = anchors.square().sum(dim=2, keepdim=True)
    spreads = (squares / anchors.shape[2]).sqrt()
    products = torch.addcmul(
        (anchors @ members.mT)[:, :, None], spreads[..., None], (members @ noise.T).mT[:, None]
    )
    squared_lengths = (
        squares + 2 * spreads * (anchors @ noise.T) + spreads.square() * noise.square().sum(dim=1)
    )
    kth = kth_similarity(products.flatten(1, 2), sizes).view_as(squared_lengths)
    cosines = kth / squared_lengths.clamp_min(1e-24).sqrt()
    kept = cosines.topk(KEPT_PER_ANCHOR, largest=False).indices
    return anchors[:, :, None] + spreads[..., None] * noise[kept]


def sample_outliers(queues: Tensor, sizes: Tensor, noise_scale: float) -> Tensor:
    """Outliers (C·A·r, d) for queues (C, Q, d) that each hold at least two members."""
    anchors = choose_anchors(queues, sizes)
    noise = torch.randn(CANDIDATES, queues.shape[2], dtype=queues.dtype, device=queues.device)
    return farthest_candidates(anchors, noise_scale * noise, queues, sizes).flatten(end_dim=2)
