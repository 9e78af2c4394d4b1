"""A loss that gathers each class's features in one direction, so that distances mean more."""

from __future__ import annotations

import torch
from torch import Tensor, nn
from torch.nn import functional as F

COSINE_SCALE = 10.0
# The share of a prototype that each new row of its class replaces.
UPDATE_SHARE = 0.1


class Prototypes(nn.Module):
    """Running means of each class's features at unit length."""

    means: Tensor  # (K, d)

    def __init__(self, num_classes: int, width: int) -> None:
        super().__init__()
        self.register_buffer("means", torch.zeros(num_classes, width))

    @torch.no_grad()
    def update(self, features: Tensor, labels: Tensor, share: float = UPDATE_SHARE) -> None:
        """Rows labelled K, the real outliers, take no part."""
        members = (labels == torch.arange(len(self.means), device=labels.device)[:, None]).float()
        sizes = members.sum(dim=1, keepdim=True)
        means = members @ F.normalize(features.float(), dim=1) / sizes.clamp_min(1)
        self.means.lerp_(means.to(self.means), (1 - (1 - share) ** sizes).to(self.means))

    def loss(self, features: Tensor, labels: Tensor) -> Tensor:
        """Cross-entropy of the known rows' scaled cosines to the prototypes."""
        cosines = F.normalize(features, dim=1) @ F.normalize(self.means.to(features), dim=1).T
        unknown = len(self.means)
        total = F.cross_entropy(
            COSINE_SCALE * cosines, labels, ignore_index=unknown, reduction="sum"
        )
        return total / (labels < unknown).sum().clamp_min(1)
