"""The votes as a graph, with their large matrices in 8-bit integers where that barely moves one.

One input reads every byte of those matrices, which takes longer than the encoder does.
"""

from __future__ import annotations

import math

import numpy as np
import onnx
from onnx import TensorProto, helper

from grod.detector.bank import UNKNOWN, Bank
from grod.detector.votes import VoteScorer
from grod.graph import symbols
from grod.graph.engine import Engine
from grod.graph.nodes import Nodes, float_rows
from grod.graph.quantise import with_quantised_matrix

SMALLEST_MATRIX = 2**18  # in entries
TRIAL_ROWS = 256
# The root mean square of the change, in votes. Known inputs' scores spread about 0.3.
MOST_NOISE = 0.01


def votes_graph(scorer: VoteScorer, apart: dict[str, np.ndarray] | None = None) -> onnx.ModelProto:
    """The views to `probabilities` and `ood_score`."""
    nodes = Nodes("scoring", apart)
    views = {name: symbols.Symbol(nodes, name) for name in scorer.weights}
    votes, scores = scorer.forward(views, symbols)
    known = votes[:, :UNKNOWN].astype(np.float64)
    if scorer.midpoint is None:
        (known / scorer.temperature).apply("Softmax", axis=1, output="probabilities")
    else:
        odds = symbols.exp((scorer.midpoint - known) / scorer.temperature)
        (1 + odds).apply("Reciprocal", output="probabilities")
    scores.apply("Cast", to=TensorProto.DOUBLE, output="ood_score")
    shapes: dict[str, list[str | None]] = {"probabilities": ["batch", None], "ood_score": ["batch"]}
    outputs = [helper.make_tensor_value_info(k, TensorProto.DOUBLE, v) for k, v in shapes.items()]
    return nodes.model([*map(float_rows, views)], outputs)


def quantise_votes(scoring: onnx.ModelProto, temperature: float, bank: Bank) -> onnx.ModelProto:
    """Each large matrix is tried on rows of the bank, the largest first.

    A vote can be a difference of large terms, and rounding would then swamp it.
    """
    sizes = {t.name: math.prod(t.dims) for t in scoring.graph.initializer if len(t.dims) == 2}
    if not (large := [name for name, size in sizes.items() if size >= SMALLEST_MATRIX]):
        return scoring
    rows = bank.groups[0][:TRIAL_ROWS]  # Groups are in the order of their digests.
    views = bank.embeddings.take(rows) if len(rows) else bank.name_embeddings
    feed = {each.name: views[each.name] for each in scoring.graph.input}

    def answers(graph: onnx.ModelProto) -> list[np.ndarray]:
        return Engine(graph.SerializeToString()).run(["probabilities", "ood_score"], [feed])[0]

    probabilities, scores = answers(scoring)

    def is_close(trial: onnx.ModelProto) -> bool:
        new_probabilities, new_scores = answers(trial)
        # The most that one class's vote gains on another's.
        lead = temperature * np.ptp(np.log(new_probabilities / probabilities), axis=1)
        if bank.marks is not None:  # or that one label's vote moves, near its cut.
            lead = 4 * temperature * np.abs(new_probabilities - probabilities).max(axis=1)
        return all(np.sqrt(np.mean(x**2)) <= MOST_NOISE for x in (lead, new_scores - scores))

    for name in sorted(large, key=lambda name: -sizes[name]):
        trials = [with_quantised_matrix(scoring, name, by_blocks) for by_blocks in (False, True)]
        scoring = next(filter(is_close, trials), scoring)
    return scoring
