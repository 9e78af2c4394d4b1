"""Theorem 5: a lower bound on the probability that two blocks can learn to detect unknowns."""

from __future__ import annotations

import math
import sys
from dataclasses import dataclass
from typing import Literal

import numpy as np

from grod.errors import InputError
from grod.theory.checks import require_above, require_whole

LOG_LARGEST = math.log(sys.float_info.max)
LOG_EPSILON = math.log(sys.float_info.epsilon)


@dataclass(frozen=True, kw_only=True)
class Constants:
    """Theorem 5's constants, to which the paper gives no values. `volume` is its |I|."""

    c0: float
    c1: float
    c2: float
    alpha: float
    beta: float
    eta: float
    lambda0: float
    volume: float
    k: float

    def __post_init__(self) -> None:
        require_above(0.5, alpha=self.alpha)  # Remark 5
        require_above(1, eta=self.eta)  # Lemma 5
        require_above(0, **vars(self))


@dataclass(frozen=True)
class Bound:
    """A probability P, kept as log(−log P): a few hundred examples overflow even log P.

    Smaller is better. It is infinite where the theorem says nothing, which is P ≥ 0.
    """

    log_neg_log: float

    @property
    def log(self) -> float:
        return -math.exp(self.log_neg_log) if self.log_neg_log < LOG_LARGEST else -math.inf

    @property
    def probability(self) -> float:
        return math.exp(self.log)


def learnability_bound(
    constants: Constants,
    *,
    key_size: int,
    hidden_size: int,
    tokens: int,
    classes: int,
    examples: int,
    classifier: Literal["maximum", "score"] = "maximum",
) -> Bound:
    """(1 − ε)^N, where N is (K + 1)^(n + 1), plus one for the score-based classifier."""
    require_whole(1, key_size=key_size, hidden_size=hidden_size)
    require_whole(1, tokens=tokens, classes=classes, examples=examples)
    if tokens <= classes + 1:
        raise InputError(f"Theorem 5 needs more than classes + 1 = {classes + 1} tokens.")
    if classifier not in ("maximum", "score"):
        raise InputError(f"classifier must be 'maximum' or 'score', not {classifier!r}.")
    log_error = _log_error(constants, key_size, hidden_size, tokens)
    if log_error >= 0:
        return Bound(math.inf)
    log_exponent = (examples + 1) * math.log(classes + 1)
    if classifier == "score":
        log_exponent = float(np.logaddexp(log_exponent, 0))
    return Bound(log_exponent + _log_neg_log_complement(log_error))


def _log_error(c: Constants, key_size: int, hidden_size: int, tokens: int) -> float:
    """log ε, where ε is equation 41 times η / (|I| λ₀)."""
    log = math.log
    attention = log(c.c1) - (2 * c.alpha - 1) * log(key_size)
    feed_forward = log(c.c2) + c.beta * (log(c.k) + log(key_size) - log(hidden_size))
    scale = log(c.eta) - log(c.volume) - log(c.lambda0) + 2 * log(tokens) + log(c.c0)
    return scale + float(np.logaddexp(attention, feed_forward))


def _log_neg_log_complement(log_error: float) -> float:
    """log(−log(1 − ε)), without losing an ε near 0 or near 1 to rounding."""
    if log_error < LOG_EPSILON:
        return log_error
    if log_error < -1:
        return math.log(-math.log1p(-math.exp(log_error)))
    return math.log(-math.log(-math.expm1(log_error)))
