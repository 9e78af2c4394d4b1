"""Fine-tuning for several labels a row: a binary loss for each label."""

from __future__ import annotations

from typing import ClassVar, Literal

import torch
from torch import Tensor
from torch.nn import functional as F

from grod._util.checks import check_count, check_non_negative, check_positive, check_share
from grod.methods.linear import LinearMethod
from grod.methods.probe import fit_binary_probes
from grod.methods.tensors import at_least_single
from grod.synthesis import synthesize

UNKNOWN_LOGIT = -4.0  # where the unknown output starts, for every input


class BinaryCrossEntropy(LinearMethod):
    """Its labels are marks (B, K + 1) of 0 and 1, the last of which is set for a real outlier."""

    measure = "micro-F1"

    def start(self, features: Tensor, labels: Tensor, class_sizes: Tensor) -> None:
        known = labels[:, -1] == 0
        weight, bias = fit_binary_probes(features[known], labels[known, :-1])
        with torch.no_grad():
            self.head.weight.zero_()[: len(bias)] = weight
            self.head.bias.fill_(UNKNOWN_LOGIT)[: len(bias)] = bias

    def loss(self, features: Tensor, labels: Tensor) -> Tensor:
        """Summed over the labels, and averaged over the rows."""
        logits = self.logits(features)[:, : self.num_classes]
        marks = labels[:, :-1].to(logits)
        return F.binary_cross_entropy_with_logits(logits, marks, reduction="sum") / len(logits)

    def quality(self, features: Tensor, labels: Tensor) -> float:
        """Micro-F1 at the best common cut, since the head's own cut is never used."""
        logits, marks = self.logits(features)[:, : self.num_classes].cpu(), labels[:, :-1]
        right = marks.flatten()[logits.flatten().argsort(descending=True)].cumsum(dim=0)
        return float((2 * right / (torch.arange(1, len(right) + 1) + marks.sum())).max())


class BinaryGrod(BinaryCrossEntropy):
    """One more output learns "unknown" from GROD's outliers and any real ones.

    `GrodHead` describes the options.
    """

    outliers: ClassVar[Literal["unused", "optional", "required"]] = "optional"
    unknown_output = True

    def __init__(
        self,
        in_features: int,
        num_classes: int,
        *,
        gamma: float = 0.1,
        alpha: float | None = None,
        num: int = 1,
        filter_strength: float | None = 0.1,
        synthetic_weight: float = 1.0,
    ) -> None:
        super().__init__(in_features, num_classes)
        self.gamma, self.num = check_share("gamma", gamma), check_count("num", num)
        self.alpha = None if alpha is None else check_positive("alpha", alpha)
        if filter_strength is not None:
            check_non_negative("filter_strength", filter_strength)
        self.filter_strength = filter_strength
        self.synthetic_weight = check_non_negative("synthetic_weight", synthetic_weight)

    def loss(self, features: Tensor, labels: Tensor) -> Tensor:
        """Equation 11, with the labels' binary losses in the place of equation 12."""
        with torch.autocast(features.device.type, enabled=False):
            features = at_least_single(features)
            points, kept = synthesize(
                features,
                _one_class_each(labels),
                self.num_classes,
                alpha=self.alpha,
                num=self.num,
                filter_strength=self.filter_strength,
            )
            unknown = self.logits(torch.cat([features, points]))[:, -1]
            targets = F.pad(labels[:, -1].to(unknown), (0, len(points)), value=1.0)
            weights = F.pad(self.synthetic_weight * kept.to(unknown), (len(labels), 0), value=1.0)
            binary = F.binary_cross_entropy_with_logits(unknown, targets, weights, reduction="sum")
            return super().loss(features, labels).lerp(binary / weights.sum(), self.gamma)


def _one_class_each(marks: Tensor) -> Tensor:
    """Synthesis needs classes, so each row draws one of its labels. Rows with none take no part."""
    draws = marks * (1 + torch.rand(marks.shape, device=marks.device))
    return draws.argmax(dim=1).where(marks.any(dim=1), marks.shape[1] - 1)
