"""Fixed 8-bit scales for the activations whose range the architecture bounds.

A fixed scale needs fewer passes over the data than one for each token. A few channels are far
larger than the rest, so part of their size moves into the weights (SmoothQuant, Xiao et al. 2023).
"""

from __future__ import annotations

import numpy as np
import onnx
from onnx import helper

from grod.graph.engine import Engine

# Normalised tokens, and weighted averages of their projections.
BOUNDED_OPERATORS = ("LayerNormalization", "MultiHeadAttention")
SHARE_MOVED_TO_WEIGHTS = 0.65
HEADROOM = 1.25
# As a share of the largest channel, so that one which the samples leave silent has room too.
QUIETEST_CHANNEL = 1e-3


def fixed_limits(
    model: onnx.ModelProto,
    weights: dict[str, list[np.ndarray]],
    samples: list[dict[str, np.ndarray]],
) -> dict[str, np.ndarray]:
    """For each bounded activation, the magnitudes (d,) that fill a byte in its channels.

    `weights` gives the matrices (d, n) that each activation is multiplied by.
    """
    graph = model.graph
    names = [
        node.output[0]
        for node in graph.node
        if node.op_type in BOUNDED_OPERATORS and node.output[0] in weights
    ]
    if not (names and samples):
        return {}
    graph.output.extend(map(helper.make_empty_tensor_value_info, names))
    engine = Engine(model.SerializeToString())
    del graph.output[-len(names) :]
    peaks = [list(map(_channel_peaks, engine.run(names, [sample])[0])) for sample in samples]
    return {
        name: _limits(np.max(seen, axis=0), _channel_peaks(np.hstack(weights[name]).T))
        for name, *seen in zip(names, *peaks, strict=True)
    }


def _channel_peaks(values: np.ndarray) -> np.ndarray:
    peaks = np.abs(values).reshape(-1, values.shape[-1]).max(axis=0)
    return peaks.clip(min=QUIETEST_CHANNEL * peaks.max() or 1)


def _limits(activations: np.ndarray, weights: np.ndarray) -> np.ndarray:
    divisors = activations**SHARE_MOVED_TO_WEIGHTS / weights ** (1 - SHARE_MOVED_TO_WEIGHTS)
    return HEADROOM * (activations / divisors).max() * divisors
