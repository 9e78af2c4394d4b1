"""Equations 11 to 13: the loss over K known classes and one unknown class, the last."""

from __future__ import annotations

from torch import Tensor


def class_loss(log_probabilities: Tensor, labels: Tensor) -> Tensor:
    """Equation 12: each row's cross-entropy over K + 1 classes, (N,)."""
    return -log_probabilities.gather(1, labels[:, None])[:, 0]


def binary_loss(log_probabilities: Tensor, labels: Tensor) -> Tensor:
    """Equation 13: each row's cross-entropy over "any known class" and "unknown", (N,)."""
    unknown = log_probabilities.shape[1] - 1
    known, last = log_probabilities.split([unknown, 1], dim=1)
    return -known.logsumexp(dim=1).where(labels < unknown, last[:, 0])


def grod_loss(logits: Tensor, labels: Tensor, weights: Tensor, gamma: float) -> Tensor:
    """Equation 11, averaged over the rows of logits (N, K + 1) with weights (N,)."""
    log_probabilities = logits.log_softmax(dim=1)
    losses = class_loss(log_probabilities, labels).lerp(
        binary_loss(log_probabilities, labels), gamma
    )
    return (losses * weights).sum() / weights.sum()


def soft_grod_loss(logits: Tensor, targets: Tensor, weights: Tensor, gamma: float) -> Tensor:
    """Equation 11 for targets (N, K + 1) that are probabilities."""
    log_probabilities = logits.log_softmax(dim=1)
    known, unknown = log_probabilities[:, :-1].logsumexp(dim=1), log_probabilities[:, -1]
    binary = -known.lerp(unknown, targets[:, -1])
    losses = (-(targets * log_probabilities).sum(dim=1)).lerp(binary, gamma)
    return (losses * weights).sum() / weights.sum()
