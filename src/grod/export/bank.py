"""Store the votes' large matrices in 8-bit integers, where that barely moves a vote.

One input reads every byte of them, which takes longer than the encoder does.
"""

from __future__ import annotations

import math

import numpy as np
import onnx

from grod.detector.detector import Detector
from grod.detector.votes import VoteScorer
from grod.export.quantise import with_quantised_matrix
from grod.model.onnx.engine import Engine

SMALLEST_MATRIX = 2**18  # in entries
TRIAL_ROWS = 256
# The root mean square of the change, in votes. Known inputs' scores spread about 0.3.
MOST_NOISE = 0.01


def quantise_bank(scoring: onnx.ModelProto, detector: Detector) -> onnx.ModelProto:
    """Each matrix is tried on rows of the bank, the largest first.

    A vote can be a difference of large terms, and rounding would then swamp it.
    """
    scorer, bank = detector.scorer, detector.bank
    if not (isinstance(scorer, VoteScorer) and (large := _hoist_large_matrices(scoring.graph))):
        return scoring
    rows = bank.groups[0][:TRIAL_ROWS]  # Groups are in the order of their digests.
    feed = {each.name: bank.embeddings[each.name][rows] for each in scoring.graph.input}

    def answers(graph: onnx.ModelProto) -> list[np.ndarray]:
        return Engine(graph.SerializeToString()).run(["probabilities", "ood_score"], [feed])[0]

    probabilities, scores = answers(scoring)
    for name in large:
        trial = with_quantised_matrix(scoring, name)
        new_probabilities, new_scores = answers(trial)
        # The most that one class's vote gains on another's.
        lead = scorer.temperature * np.ptp(np.log(new_probabilities / probabilities), axis=1)
        if all(np.sqrt(np.mean(change**2)) <= MOST_NOISE for change in (lead, new_scores - scores)):
            scoring = trial
    return scoring


def _hoist_large_matrices(graph: onnx.GraphProto) -> list[str]:
    """Turn them from nodes of the trace into weights. Returns their names, the largest first."""
    sizes = {}
    for node in [each for each in graph.node if each.op_type == "Constant"]:
        tensor = node.attribute[0].t
        if len(tensor.dims) == 2 and math.prod(tensor.dims) >= SMALLEST_MATRIX:
            tensor.name = node.output[0]
            sizes[tensor.name] = math.prod(tensor.dims)
            graph.initializer.append(tensor)
            graph.node.remove(node)
    return sorted(sizes, key=lambda name: -sizes[name])
