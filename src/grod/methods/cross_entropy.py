"""Plain fine-tuning."""

from __future__ import annotations

from torch import Tensor
from torch.nn import functional as F

from grod.methods.linear import LinearMethod
from grod.methods.options import check_positive
from grod.methods.tensors import scale_logits


class CrossEntropy(LinearMethod):
    """Cross-entropy over the K classes, of logits scaled to length `logit_scale` if it is set."""

    def __init__(
        self, in_features: int, num_classes: int, *, logit_scale: float | None = None
    ) -> None:
        super().__init__(in_features, num_classes)
        if logit_scale is not None:
            check_positive("logit_scale", logit_scale)
        self.logit_scale = logit_scale

    def loss(self, features: Tensor, labels: Tensor) -> Tensor:
        return F.cross_entropy(scale_logits(self.logits(features), self.logit_scale), labels)
