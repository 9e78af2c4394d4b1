"""Scale logits or votes so that `confidence` is about the chance of being right."""

from __future__ import annotations

import math

import numpy as np


def softmax(logits: np.ndarray, temperature: float) -> np.ndarray:
    scaled = logits.astype(np.float64) / temperature
    weights = np.exp(scaled - scaled.max(axis=1, keepdims=True))
    return weights / weights.sum(axis=1, keepdims=True)


def sigmoid(logits: np.ndarray, temperature: float) -> np.ndarray:
    return np.exp(-np.logaddexp(0, -logits.astype(np.float64) / temperature))


def fit_temperature(logits: np.ndarray, classes: np.ndarray, bounds: tuple[float, float]) -> float:
    """Temperature scaling, on logits (N, K) of rows that they were not fitted on."""
    from scipy.optimize import minimize_scalar
    from scipy.special import log_softmax

    # Platt's smoothing: n correct rows justify a confidence of about 1 − 1/n, and not of 1.
    smoothing = 1 / (len(classes) + 2)

    def loss(log_temperature: float) -> float:
        logs = log_softmax(logits.astype(np.float64) / math.exp(log_temperature), axis=1)
        own = logs[np.arange(len(classes)), classes]
        return -float((1 - smoothing) * own.mean() + smoothing * logs.mean())

    return math.exp(minimize_scalar(loss, bounds=np.log(bounds), method="bounded").x)
