"""Scores that read only the logits ℓ, with p = softmax(ℓ)."""

from __future__ import annotations

import torch
from torch import Tensor

from grod._util.checks import check_count, check_positive
from grod.scores.base import Score

# The most that telling confident rows apart adds to −max p.
TIE_BREAK = 1e-9


def ranked_log_probabilities(logits: Tensor) -> tuple[Tensor, Tensor]:
    """log p (N, C) in falling order, and log(1 − max p) (N,) as the sum of the others."""
    ranked = logits.topk(logits.shape[1], dim=1).values
    log_p = ranked - ranked.logsumexp(dim=1, keepdim=True)
    return log_p, log_p[:, 1:].logsumexp(dim=1)


def negative_max_probability(logits: Tensor) -> Tensor:
    """−max p (N,), still in the right order where max p rounds to 1.

    That happens from a lead of 37 in the logits. The added term rises with 1 − max p too, but
    shrinks only with its logarithm.
    """
    log_p, log_doubt = ranked_log_probabilities(logits)
    return TIE_BREAK / (1 - log_doubt) - log_p[:, 0].exp()


class MaxSoftmax(Score):
    """MSP (Hendrycks and Gimpel 2017): −max p."""

    needs = "logits"
    min_classes = 2

    def _ood_scores(self, features: Tensor, logits: Tensor) -> Tensor:
        return negative_max_probability(self._known(logits))


class MaxLogit(Score):
    """MaxLogit (Hendrycks et al. 2022): −max ℓ."""

    needs = "logits"

    def _ood_scores(self, features: Tensor, logits: Tensor) -> Tensor:
        return -self._known(logits).amax(dim=1)


class Energy(Score):
    """Energy (Liu et al. 2020): −T · logsumexp(ℓ / T)."""

    needs = "logits"

    def __init__(self, temperature: float = 1.0) -> None:
        super().__init__()
        self.temperature = check_positive("temperature", temperature)

    def _ood_scores(self, features: Tensor, logits: Tensor) -> Tensor:
        return -self.temperature * (self._known(logits) / self.temperature).logsumexp(dim=1)


class GeneralizedEntropy(Score):
    """GEN (Liu et al. 2023): Σ p^γ (1 − p)^γ over the `top` most probable classes."""

    needs = "logits"
    min_classes = 2

    def __init__(self, gamma: float = 0.1, top: int = 100) -> None:
        super().__init__()
        self.gamma = check_positive("gamma", gamma)
        self.top = check_count("top", top)

    def _ood_scores(self, features: Tensor, logits: Tensor) -> Tensor:
        log_p, log_doubt = ranked_log_probabilities(self._known(logits))
        log_not_p = torch.cat([log_doubt[:, None], (1 - log_p[:, 1:].exp()).log()], dim=1)
        return (self.gamma * (log_p + log_not_p)[:, : self.top]).exp().sum(dim=1)
