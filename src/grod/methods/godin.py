"""Generalized ODIN (Hsu et al. 2020)."""

from __future__ import annotations

from typing import Any

import torch
from torch import Tensor
from torch.nn import functional as F

from grod.methods.base import Method
from grod.methods.godin_head import GodinHead
from grod.methods.tensors import at_least_single, class_directions

# The gate's direction starts at random, so at first it should hardly move g.
START_GATE_SLOPE = 0.1


class Godin(Method):
    """Cross-entropy of h/g, with the cosine h."""

    own_score = "godin"
    head: GodinHead

    def __init__(self, in_features: int, num_classes: int) -> None:
        super().__init__(in_features, num_classes)
        self.head = GodinHead(in_features, num_classes)

    @torch.no_grad()
    def start(self, features: Tensor, labels: Tensor, class_sizes: Tensor) -> None:
        """Point h at the class means, and set g to the temperature that suits them.

        From the usual g = 0.5 logits stay within ±2, and a short run is too short to widen them.
        """
        head = self.head
        features, labels = features.to(head.weight), labels.to(head.weight.device)
        means = class_directions(F.normalize(features), labels, self.num_classes)
        # A cosine has no bias to absorb what all classes share. The length √2 is that of the
        # paper's random start, which also breaks ties between classes with the same mean.
        head.weight.copy_(2**0.5 * F.normalize(means - means.mean(dim=0) + 1e-6 * head.weight))

        gate = head.gate(features)
        variance, mean = torch.var_mean(gate, dim=0, correction=0)
        head.gate_norm.load_state_dict(
            head.gate_norm.state_dict()
            | {
                "running_mean": mean,
                "running_var": variance,
                "weight": torch.tensor([START_GATE_SLOPE]),
                "bias": _best_divisor(head.h(features), labels).logit()[None],
            }
        )

    def loss(self, features: Tensor, labels: Tensor) -> Tensor:
        # Dividing by a small g would magnify the rounding of half-precision cosines.
        with torch.autocast(features.device.type, enabled=False):
            return F.cross_entropy(at_least_single(self.head(features)), labels)

    def parameter_groups(self, lr: float, head_lr: float) -> list[dict[str, Any]]:
        """As in the paper, h has no weight decay. Nor has the bias that sets g's level."""
        undecayed = [self.head.weight, *self.head.gate_norm.parameters()]
        return [
            {"params": undecayed, "lr": head_lr, "weight_decay": 0.0},
            {"params": list(self.head.gate.parameters()), "lr": head_lr},
        ]


def _best_divisor(cosines: Tensor, labels: Tensor) -> Tensor:
    """The constant g with the least loss. Smoothing keeps it above zero on separable rows."""
    divisors = 0.5 * 0.8 ** torch.arange(25, device=cosines.device)
    losses = [F.cross_entropy(cosines / g, labels, label_smoothing=0.05) for g in divisors]
    return divisors[torch.stack(losses).argmin()]
