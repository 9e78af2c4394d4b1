"""GROD for any training loop."""

from __future__ import annotations

from dataclasses import dataclass

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from grod._util.checks import (
    check_count,
    check_non_negative,
    check_positive,
    check_share,
    check_switch,
)
from grod.errors import InputError
from grod.methods.tensors import at_least_single, scale_logits
from grod.synthesis import grod_loss, soft_grod_loss, synthesize
from grod.synthesis.between import midpoints
from grod.synthesis.running import RecentRows


@dataclass(frozen=True)
class GrodObjective:
    """GROD's options, described in `GrodHead`, and its training step for a K + 1 output layer."""

    gamma: float
    alpha: float | None
    num: int
    filter_strength: float | None
    logit_scale: float | None
    synthetic_weight: float
    between_weight: float = 0.0
    always_lda: bool = False
    soft_labels: bool = False

    def __post_init__(self) -> None:
        check_share("gamma", self.gamma)
        check_count("num", self.num)
        check_non_negative("synthetic_weight", self.synthetic_weight)
        check_non_negative("between_weight", self.between_weight)
        check_switch("always_lda", self.always_lda)
        check_switch("soft_labels", self.soft_labels)
        if self.filter_strength is not None:
            check_non_negative("filter_strength", self.filter_strength)
        if self.alpha is not None:
            check_positive("alpha", self.alpha)
        if self.logit_scale is not None:
            check_positive("logit_scale", self.logit_scale)

    def loss(
        self, linear: nn.Linear, features: Tensor, labels: Tensor, recent: RecentRows | None = None
    ) -> Tensor:
        num_classes = linear.out_features - 1
        _check_batch(features, labels, linear.in_features, num_classes)
        labels = labels.to(features.device, torch.long)
        with torch.autocast(features.device.type, enabled=False):
            features = at_least_single(features)
            if recent is not None and recent.training:
                recent.add(features, labels)
            points, kept = synthesize(
                features,
                labels,
                num_classes,
                alpha=self.alpha,
                num=self.num,
                filter_strength=self.filter_strength,
                always_lda=self.always_lda,
                recent=recent,
            )
            rows = [features, points]
            weights = [features.new_ones(len(features)), kept.to(features) * self.synthetic_weight]
            if self.between_weight:
                between = midpoints(features, labels, num_classes)
                rows.append(between.points)
                weights.append(between.kept.to(features) * self.between_weight)
            logits = at_least_single(linear(torch.cat(rows).to(linear.weight.dtype)))
            logits, weight = scale_logits(logits, self.logit_scale), torch.cat(weights).to(logits)
            targets = F.pad(labels, (0, len(logits) - len(labels)), value=num_classes)
            if not self.soft_labels or recent is None:
                return grod_loss(logits, targets, weight, self.gamma)
            targets = F.one_hot(targets, num_classes + 1).to(logits)
            targets[len(features) : len(features) + len(points)] = recent.soft_labels(points)
            return soft_grod_loss(logits, targets, weight, self.gamma)


class GrodHead(nn.Module):
    """A linear layer with `num_classes + 1` outputs, the last meaning "unknown", and GROD's loss.

        head = GrodHead(in_features=768, num_classes=10)
        head.loss(features, labels).backward()
        logits = head(features)

    Args:
        gamma: The weight γ of the known-against-unknown loss, from 0 to 1.
        alpha: How far outliers are pushed out, α; their noise has variance α/3. None is the
            paper's rule: 0.001 for a batch that uses LDA, otherwise 0.1.
        num: The number of PCA and of LDA directions, and of samples around each boundary row.
        filter_strength: The Mahalanobis filter's λ. At 0.1 it keeps the candidates that are
            farther out than the average one. None switches the filter off.
        logit_scale: Scale each row of logits to this length inside the loss. None is the
            paper's text, and 1.0 its authors' code.
        synthetic_weight: How much a synthetic outlier counts in the loss, beside a real row's 1.
    """

    def __init__(
        self,
        in_features: int,
        num_classes: int,
        *,
        gamma: float = 0.1,
        alpha: float | None = None,
        num: int = 1,
        filter_strength: float | None = 0.1,
        logit_scale: float | None = None,
        synthetic_weight: float = 1.0,
    ) -> None:
        super().__init__()
        self.in_features = check_count("in_features", in_features)
        self.num_classes = check_count("num_classes", num_classes)
        self._objective = GrodObjective(
            gamma, alpha, num, filter_strength, logit_scale, synthetic_weight
        )
        self.linear = nn.Linear(in_features, num_classes + 1)

    def forward(self, features: Tensor) -> Tensor:
        """Logits (..., num_classes + 1) for features (..., in_features)."""
        if not isinstance(features, Tensor) or features.shape[-1:] != (self.in_features,):
            raise InputError(
                f"features must be a tensor of shape (..., {self.in_features}), "
                f"not {_describe(features)}."
            )
        return self.linear(features.to(self.linear.weight.dtype))

    def loss(self, features: Tensor, labels: Tensor) -> Tensor:
        """The scalar loss of features (B, in_features) with integer labels (B,).

        Rows labelled `num_classes` are real outliers: they train the last output and take no part
        in synthesis. Noise comes from torch's global generator.
        """
        return self._objective.loss(self.linear, features, labels)


def _check_batch(features: Tensor, labels: Tensor, width: int, num_classes: int) -> None:
    if not (
        isinstance(features, Tensor)
        and features.is_floating_point()
        and features.shape[1:] == (width,)
        and len(features) > 0
    ):
        raise InputError(
            f"features must be a floating-point tensor of shape (rows, {width}) with at least one "
            f"row, not {_describe(features)}."
        )
    if (
        not isinstance(labels, Tensor)
        or labels.is_floating_point()
        or labels.shape != features.shape[:1]
    ):
        raise InputError(
            f"labels must be an integer tensor of shape ({len(features)},), one for each row of "
            f"features, not {_describe(labels)}."
        )
    # Reading CUDA labels would stall the device. There the loss's own indexing asserts the range.
    if not labels.is_cuda:
        lowest, highest = int(labels.min()), int(labels.max())
        if lowest < 0 or highest > num_classes:
            raise InputError(
                f"labels must be from 0 to {num_classes - 1}, or {num_classes} for a real outlier, "
                f"but one is {lowest if lowest < 0 else highest}."
            )


def _describe(value: object) -> str:
    if isinstance(value, Tensor):
        return f"{value.dtype} of shape {tuple(value.shape)}"
    return type(value).__name__
