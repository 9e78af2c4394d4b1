"""NPOS (Tao et al. 2023): CIDER, and a discriminator against sampled outliers."""

from __future__ import annotations

from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from grod._util.checks import check_count, check_non_negative, check_positive, check_share
from grod.methods.cider import Cider
from grod.methods.npos_outliers import ANCHORS, ClassQueues, sample_outliers
from grod.methods.tensors import at_least_single

DISCRIMINATOR_WIDTH = 128
# With more, a step's outliers would outnumber its real rows, and cost more than the encoder.
CLASSES_PER_STEP = 16


class Npos(Cider):
    """0.5·L_dis + L_comp + 0.1·L_out, the last from `start_share` of the run on."""

    dispersion_weight = 0.5

    def __init__(
        self,
        in_features: int,
        num_classes: int,
        *,
        temperature: float = 0.1,
        momentum: float = 0.95,
        outlier_weight: float = 0.1,
        noise_scale: float = 0.1,
        queue_size: int = 64,
        start_share: float = 0.4,
    ) -> None:
        super().__init__(
            in_features,
            num_classes,
            temperature=temperature,
            momentum=momentum,
            compactness_weight=1.0,
        )
        self.outlier_weight = check_non_negative("outlier_weight", outlier_weight)
        self.noise_scale = check_positive("noise_scale", noise_scale)
        self.start_share = check_share("start_share", start_share)
        check_count("queue_size", queue_size, ANCHORS)
        self.progress = 0.0
        self.queues = ClassQueues(num_classes, queue_size, in_features)
        self.discriminator = nn.Sequential(
            nn.Linear(in_features, DISCRIMINATOR_WIDTH),
            nn.ReLU(),
            nn.Linear(DISCRIMINATOR_WIDTH, 1),
        )

    def start(self, features: Tensor, labels: Tensor, class_sizes: Tensor) -> None:
        """Also seed the queues, so that no rare class can hold up synthesis in a short run."""
        super().start(features, labels, class_sizes)
        self.queues.reset(class_sizes)
        self.queues.push(features.to(self.prototypes.device), labels.to(self.prototypes.device))

    def advance(self, progress: float) -> None:
        self.progress = progress

    def loss(self, features: Tensor, labels: Tensor) -> Tensor:
        if self.training:
            # A row's second copy would be its nearest neighbour.
            rows = (len(labels) + 1) // 2
            self.queues.push(features[:rows], labels[:rows])
        with torch.autocast(features.device.type, enabled=False):
            outlier_loss = self.outlier_loss(features, self.synthesize())
        return super().loss(features, labels) + self.outlier_weight * outlier_loss

    def synthesize(self) -> Tensor:
        """Outliers (M, d) from a random choice of classes. M is 0 before synthesis starts."""
        sizes, rows = self.queues.sizes(), self.queues.rows
        ready = (sizes >= ANCHORS).nonzero()[:, 0]
        if self.progress < self.start_share or len(ready) == 0:
            return rows[0, :0]
        classes = ready[torch.randperm(len(ready), device=ready.device)[:CLASSES_PER_STEP]]
        return sample_outliers(at_least_single(rows[classes]), sizes[classes], self.noise_scale)

    def outlier_loss(self, features: Tensor, outliers: Tensor) -> Tensor:
        """L_out: binary cross-entropy over the batch (target 1) and the outliers (target 0)."""
        if len(outliers) == 0:
            return features.new_zeros(())
        pooled = torch.cat([features, outliers]).to(self.hidden.weight.dtype)
        logits = at_least_single(self.discriminator(pooled))[:, 0]
        targets = F.pad(logits.new_ones(len(features)), (0, len(outliers)))
        return F.binary_cross_entropy_with_logits(logits, targets)

    def parameter_groups(self, lr: float, head_lr: float) -> list[dict[str, Any]]:
        (projection,) = super().parameter_groups(lr, head_lr)
        discriminator = list(self.discriminator.parameters())
        return [projection, {"params": discriminator, "lr": projection["lr"] / 10}]
