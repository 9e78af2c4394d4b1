"""An export's graph is an encoder, a scorer and a decision, each of which can be replaced."""

from __future__ import annotations

from collections.abc import Collection

import onnx
from onnx import helper

from grod.detector.calibration import Calibration
from grod.errors import InputError
from grod.graph.decision import add_decision
from grod.graph.nodes import float_rows, inputs_of, keep_outputs

SCORES = ["probabilities", "ood_score"]


def scoring_part(graph: bytes, views: Collection[str]) -> bytes:
    model = onnx.load_from_string(graph)
    given = {each.name for each in model.graph.input}
    keep_outputs(model.graph, SCORES, inputs=views)
    if given.intersection(inputs_of(model.graph.node)):
        raise InputError(
            "This export is from an earlier version of grod, and can score only inputs, not their "
            "embeddings. Export its model again."
        )
    return model.SerializeToString()


def whole_graph(
    graph: bytes, views: Collection[str], scoring: bytes | None, calibration: Calibration
) -> bytes:
    """The encoder of `graph`, then `scoring` or else the graph's own scorer, then the decision.

    The views other than `top`, which is called `features`, are the last outputs.
    """
    model = onnx.load_from_string(graph)
    whole = model.graph
    others = [name for name in views if name != "top"]
    if scoring is None:
        keep_outputs(whole, ["features", *SCORES, *others])
        del whole.output[1 + len(SCORES) :]
    else:
        keep_outputs(whole, views)
        tail = onnx.load_from_string(scoring).graph
        whole.node.extend([helper.make_node("Identity", ["top"], ["features"]), *tail.node])
        whole.initializer.extend(tail.initializer)
        del whole.output[:]
        whole.output.extend([float_rows("features"), *tail.output])
    add_decision(whole, calibration)
    whole.output.extend(map(float_rows, others))
    return model.SerializeToString()
