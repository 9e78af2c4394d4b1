"""G-ODIN's head (Hsu et al. 2020)."""

from __future__ import annotations

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from grod.scores.gradient import soft_cosines


class GodinHead(nn.Module):
    """Logits h/g: cosines h to the rows of `weight` (K, d), over a learned g(z) in (0, 1)."""

    def __init__(self, in_features: int, out_features: int) -> None:
        super().__init__()
        self.in_features = in_features
        self.out_features = out_features
        self.weight = nn.Parameter(
            torch.randn(out_features, in_features) * (2 / in_features) ** 0.5
        )
        # The normalisation would subtract a bias again.
        self.gate = nn.Linear(in_features, 1, bias=False)
        self.gate_norm = nn.BatchNorm1d(1)

    def h(self, features: Tensor) -> Tensor:
        """Cosines (N, K). The largest is G-ODIN's confidence."""
        return soft_cosines(features.to(self.weight.dtype), self.weight)

    def g(self, features: Tensor) -> Tensor:
        """Divisors (N, 1)."""
        norm = self.gate_norm
        normalised = F.batch_norm(
            self.gate(features.to(self.weight.dtype)).to(self.weight.dtype),
            norm.running_mean,
            norm.running_var,
            norm.weight,
            norm.bias,
            # A single row has no variance, so it uses the running statistics.
            training=self.training and len(features) > 1,
        )
        # Far from the training data the sigmoid underflows to zero.
        return normalised.sigmoid().clamp_min(1e-6)

    def forward(self, features: Tensor) -> Tensor:
        return self.h(features) / self.g(features)
