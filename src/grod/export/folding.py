"""Resize an image model's position embeddings once, and not at every run."""

from __future__ import annotations

import numpy as np
import onnx
from onnx import helper, numpy_helper

from grod.graph.engine import Engine
from grod.graph.nodes import inputs_of, keep_outputs


def fold_resizing(model: onnx.ModelProto, pixels: np.ndarray) -> None:
    """Make a constant of each `Resize` that reads no more of the pixels than their fixed size."""
    graph, varying, fixed = model.graph, {"pixels"}, []
    for node in graph.node:
        if node.op_type != "Shape" and varying.intersection(inputs_of([node])):
            varying.update(node.output)
        elif node.op_type == "Resize":
            fixed.append(node)
    if not fixed:
        return
    names, outputs = [node.output[0] for node in fixed], [each.name for each in graph.output]
    graph.output.extend(map(helper.make_empty_tensor_value_info, names))
    [values] = Engine(model.SerializeToString()).run(names, [{"pixels": pixels}])
    graph.initializer.extend(map(numpy_helper.from_array, values, names))
    for node in fixed:
        graph.node.remove(node)
    keep_outputs(graph, outputs)
