"""Outlier Exposure (Hendrycks et al. 2019)."""

from __future__ import annotations

from torch import Tensor
from torch.nn import functional as F

from grod._util.checks import check_non_negative
from grod.methods.linear import LinearMethod
from grod.methods.tensors import masked_mean


class OutlierExposure(LinearMethod):
    """Cross-entropy on known rows, plus λ times real outliers' cross-entropy to the uniform."""

    outliers = "required"

    def __init__(self, in_features: int, num_classes: int, *, outlier_weight: float = 0.5) -> None:
        super().__init__(in_features, num_classes)
        self.outlier_weight = check_non_negative("outlier_weight", outlier_weight)

    def loss(self, features: Tensor, labels: Tensor) -> Tensor:
        log_probabilities = self.logits(features).log_softmax(dim=1)
        known = labels < self.num_classes
        to_label = F.nll_loss(log_probabilities, labels * known, reduction="none")
        to_uniform = -log_probabilities.mean(dim=1)
        return masked_mean(to_label, known) + self.outlier_weight * masked_mean(to_uniform, ~known)
