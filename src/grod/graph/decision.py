"""The end of the graph, where a score becomes a decision."""

from __future__ import annotations

from dataclasses import replace
from typing import Any

import numpy as np
import onnx
from onnx import TensorProto, helper

from grod.detector.calibration import Calibration
from grod.detector.decisions import Decisions
from grod.graph.nodes import Nodes
from grod.graph.symbols import Symbol, amax

OUTPUTS = {
    "best_class": TensorProto.INT64,
    "p_value": TensorProto.DOUBLE,
    "unknown": TensorProto.BOOL,
}
LABELS = "labels"  # one more output of a multi-label model


def add_decision(graph: onnx.GraphProto, calibration: Calibration) -> None:
    """Compute `OUTPUTS` from `probabilities` and `ood_score`."""
    nodes = Nodes("decision")
    probabilities: Any = Symbol(nodes, "probabilities", np.float64)
    scores: Any = Symbol(nodes, "ood_score", np.float64)
    guesses = probabilities.apply("ArgMax", axis=1, keepdims=0, output="best_class")
    guesses = replace(guesses, dtype=np.int64)
    confidences: Any = amax(probabilities, axis=1)
    finite = scores < np.inf
    decided: Any = calibration.decide(
        Decisions(guesses, confidences, scores, finite, probabilities, probabilities)
    )
    decided.accepted.apply("Not", output="unknown")
    # Infinity stands for the input itself, the 1 in (1 + count) / (n + 1).
    reference = np.append(calibration.scores, np.inf)
    as_large = scores.unsqueeze(1) <= reference
    shares = as_large.astype(np.float64).sum(axis=1) / len(reference)
    finite.apply("Where", shares.name, nodes.constant(0.0), output="p_value")
    if calibration.cuts is not None:
        decided.accepted.unsqueeze(1).apply("And", decided.marks.name, output=LABELS)
    nodes.append_to(graph)
    graph.output.extend(
        helper.make_tensor_value_info(name, kind, ["batch"]) for name, kind in OUTPUTS.items()
    )
    if calibration.cuts is not None:
        shape: list[str | int] = ["batch", len(calibration.cuts)]
        graph.output.append(helper.make_tensor_value_info(LABELS, TensorProto.BOOL, shape))
