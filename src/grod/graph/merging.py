"""Merge an int8 graph's fixed-scale products with the nodes that follow them.

On a single short text, each node's overhead is a noticeable share of the time.
"""

from __future__ import annotations

from collections import Counter

import numpy as np
import onnx
from onnx import numpy_helper

from grod.graph.nodes import RUNTIME_DOMAIN, Nodes, attributes, inputs_of

PRODUCT = "MatMulIntegerToFloat"
# The places of its weights and their scales among its inputs.
WEIGHT_INPUTS = (1, 3)


def merge_products(graph: onnx.GraphProto) -> None:
    """Move biases into their products, and query, key and value into their attention."""
    constants = {tensor.name: tensor for tensor in graph.initializer}
    uses = Counter(inputs_of(graph.node))
    products = {
        node.output[0]: node
        for node in graph.node
        if node.op_type == PRODUCT and uses[node.output[0]] == 1
    }
    merged = Nodes("merged")
    absorbed: set[str] = set()
    for node in graph.node:
        parts = [products[name] for name in node.input if name in products]
        others = [name for name in node.input if name not in products]
        sources = {part.input[0] for part in parts}
        # QAttention takes no bias on the scores.
        is_plain = node.op_type == "MultiHeadAttention" and len(others) == 2
        if is_plain and len(parts) == 3 and len(sources) == 1:
            tokens, _, step, _, zero = parts[0].input
            weights, scales = (
                merged.constant(
                    np.hstack([numpy_helper.to_array(constants[part.input[i]]) for part in parts])
                )
                for i in WEIGHT_INPUTS
            )
            bias, lengths = others
            operator, inputs = "QAttention", [tokens, weights, bias, step, scales, lengths, zero]
        elif node.op_type == "Add" and len(parts) == 1 and _is_vector(constants.get(others[0])):
            operator, inputs = PRODUCT, [*parts[0].input, "", *others]
        else:
            merged.nodes.append(node)
            continue
        options = attributes(node)
        merged.add(operator, *inputs, output=node.output[0], domain=RUNTIME_DOMAIN, **options)
        absorbed.update(part.output[0] for part in parts)
    merged.nodes = [node for node in merged.nodes if node.output[0] not in absorbed]
    merged.replace_in(graph)


def _is_vector(tensor: onnx.TensorProto | None) -> bool:
    return tensor is not None and len(tensor.dims) == 1 and tensor.dims[0] > 1
