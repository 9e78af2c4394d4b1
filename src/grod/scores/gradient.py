"""Scores that first nudge the input towards looking known: the one route for input gradients."""

from __future__ import annotations

from abc import abstractmethod
from typing import Any

import numpy as np
import torch
from torch import Tensor

from grod._util.checks import check_non_negative, check_positive
from grod.errors import InputError
from grod.scores.base import FitData, Score
from grod.scores.logits import negative_max_probability, ranked_log_probabilities

# G-ODIN's paper takes the step that gives known validation rows the lowest mean score.
EPSILONS = (0.0025, 0.005, 0.01, 0.02, 0.04, 0.08)


def soft_cosines(features: Tensor, weight: Tensor) -> Tensor:
    """G-ODIN's h (N, K): cosines between features and class vectors, with 1e-4 added to lengths."""
    first, second = (
        rows / (torch.linalg.vector_norm(rows, dim=-1, keepdim=True) + 1e-4)
        for rows in (features, weight)
    )
    return first @ second.T


class GradientScore(Score):
    """A score of the input x + ε · sign(∇ₓ objective).

    Whoever owns the model takes that step, runs the model again and calls `score_perturbed`.
    `forward` likewise takes no step of its own.
    """

    def __init__(self, epsilon: float) -> None:
        super().__init__()
        self.epsilon = check_non_negative("epsilon", epsilon)

    def objective(self, features: Tensor, logits: Tensor) -> Tensor:
        """What the step raises (N,). Differentiable, for tensors of any precision and device."""
        self._require_fitted()
        return self._objective(features.cpu().double(), logits.cpu().double())

    def score_perturbed(self, features: Any, logits: Any = None) -> np.ndarray:
        """Like `score`, for features of inputs that have already taken the step."""
        return super().score(features, logits)

    def score(self, features: Any, logits: Any = None) -> np.ndarray:
        """Scores (N,) with the features as the input: they take the step, through the head."""
        step = self._step_and_score if self.epsilon else self.forward
        return self._in_chunks(step, features, logits)

    @abstractmethod
    def _objective(self, features: Tensor, logits: Tensor) -> Tensor:
        """`objective`, of float64 tensors on the CPU."""

    def _step_and_score(self, features: Tensor, logits: Tensor | None) -> Tensor:
        if not self._has_head:
            raise InputError(
                "This score perturbs the features through the head: fit it with `weight` and "
                "`bias`, or set epsilon=0, or perturb the input and call score_perturbed()."
            )
        start = self._head(features) if logits is None else logits

        def moved(step: Tensor) -> tuple[Tensor, Tensor]:
            return features + step, start + step @ self.weight.T

        with torch.inference_mode(False), torch.enable_grad():
            origin = torch.zeros(features.shape, dtype=torch.float64, requires_grad=True)
            (gradient,) = torch.autograd.grad(self._objective(*moved(origin)).sum(), origin)
        return self.forward(*moved(self.epsilon * gradient.sign()))


class Odin(GradientScore):
    """ODIN (Liang et al. 2018): −max softmax(ℓ / T), after a step that raises it."""

    needs = "logits"
    min_classes = 2

    def __init__(self, temperature: float = 1000.0, epsilon: float = 0.0014) -> None:
        super().__init__(epsilon)
        self.temperature = check_positive("temperature", temperature)

    def _objective(self, features: Tensor, logits: Tensor) -> Tensor:
        # T times the top class's log-odds. Its gradient has the signs of the paper's log
        # probability's, and does not underflow for a confident row or in half precision.
        log_p, log_doubt = ranked_log_probabilities(self._known(logits) / self.temperature)
        return self.temperature * (log_p[:, 0] - log_doubt)

    def _ood_scores(self, features: Tensor, logits: Tensor) -> Tensor:
        return negative_max_probability(self._known(logits) / self.temperature)


class GeneralizedOdin(GradientScore):
    """G-ODIN (Hsu et al. 2020): −max h, after a step that raises it.

    h is the cosine between the features and each row of the head's `weight`, so the head need
    not be linear.
    """

    needs = "logits"
    EPSILONS = EPSILONS

    def __init__(self, epsilon: float = EPSILONS[0]) -> None:
        super().__init__(epsilon)

    def _fit(self, known: FitData) -> dict[str, Any]:
        if known.weight is None:
            raise InputError("The score 'godin' needs the head's class vectors: pass `weight`.")
        return {}

    def _objective(self, features: Tensor, logits: Tensor) -> Tensor:
        return self._known(soft_cosines(features, self.weight)).amax(dim=1)

    def _ood_scores(self, features: Tensor, logits: Tensor) -> Tensor:
        return -self._objective(features, logits)
