"""Rewrite an encoder's graph to multiply in 8-bit integers.

ONNX Runtime's own dynamic quantisation takes one scale for a whole batch, so a row's score would
depend on its neighbours. Here every token has its own scale.
"""

from __future__ import annotations

import numpy as np
import onnx
from onnx import TensorProto, helper, numpy_helper

from grod.export.nodes import RUNTIME_DOMAIN, Nodes

# Without VNNI, x86 adds two products in 16 bits: 2 · 255 · 64 is the most that cannot saturate.
LARGEST_WEIGHT = 64
LARGEST_BYTE = 127
ZERO_POINT = 128
SMALLEST_PEAK = 1e-12


def quantise(model: onnx.ModelProto) -> None:
    """Quantise, in place, every product with a weight matrix and the table of tokens."""
    graph = model.graph
    matrices = {
        tensor.name: tensor
        for tensor in graph.initializer
        if len(tensor.dims) == 2 and tensor.data_type == TensorProto.FLOAT
    }
    tables = [n.input[0] for n in graph.node if _is_lookup(n) and n.input[0] in matrices]
    token_table = max(tables, key=lambda name: matrices[name].dims[0], default=None)
    rewriter = _Rewriter("int8")
    for node in graph.node:
        if (_is_plain_gemm(node) or node.op_type == "MatMul") and node.input[1] in matrices:
            rewriter.product(node, numpy_helper.to_array(matrices[node.input[1]]))
        elif _is_lookup(node) and node.input[0] == token_table:
            rewriter.lookup(node, numpy_helper.to_array(matrices[node.input[0]]))
        else:
            rewriter.nodes.append(node)
    used = {name for node in rewriter.nodes for name in node.input}
    kept = [t for t in graph.initializer if t.name in used or t.name not in matrices]
    graph.ClearField("node")
    graph.ClearField("initializer")
    graph.initializer.extend(kept)
    rewriter.append_to(graph)
    if all(opset.domain != RUNTIME_DOMAIN for opset in model.opset_import):
        model.opset_import.append(helper.make_opsetid(RUNTIME_DOMAIN, 1))


class _Rewriter(Nodes):
    def __init__(self, prefix: str) -> None:
        super().__init__(prefix)
        self._step = self.constant(np.float32(1 / LARGEST_BYTE))
        self._zero = self.constant(np.uint8(ZERO_POINT))
        self._last_axis = self.constant(np.array([-1]))
        self._smallest_peak = self.constant(np.float32(SMALLEST_PEAK))
        # The query, key and value products share one input.
        self._quantised: dict[str, tuple[str, str]] = {}

    def product(self, node: onnx.NodeProto, weight: np.ndarray) -> None:
        source, _, *bias = node.input
        if _attributes(node).get("transB"):
            weight = weight.T
        levels, scales = _to_levels(weight, LARGEST_WEIGHT, axis=0)
        tokens, peaks = self._tokens_as_bytes(source)
        operands = (tokens, self.constant(levels), self._step, self.constant(scales[0]), self._zero)
        result = self.add("MatMulIntegerToFloat", *operands, domain=RUNTIME_DOMAIN)
        if bias:
            self.add("Add", self.add("Mul", result, peaks), *bias, output=node.output[0])
        else:
            self.add("Mul", result, peaks, output=node.output[0])

    def lookup(self, node: onnx.NodeProto, table: np.ndarray) -> None:
        levels, scales = (
            self.add("Gather", self.constant(part), node.input[1])
            for part in _to_levels(table, LARGEST_BYTE, axis=1)
        )
        rows = self.add("Cast", levels, to=TensorProto.FLOAT)
        self.add("Mul", rows, scales, output=node.output[0])

    def _tokens_as_bytes(self, source: str) -> tuple[str, str]:
        """Each token divided by its own largest magnitude and rounded, and those magnitudes."""
        if source not in self._quantised:
            peaks = self.add("ReduceMax", self.add("Abs", source), self._last_axis)
            peaks = self.add("Max", peaks, self._smallest_peak)
            unit = self.add("Div", source, peaks)
            tokens = self.add("QuantizeLinear", unit, self._step, self._zero)
            self._quantised[source] = tokens, peaks
        return self._quantised[source]


def _to_levels(matrix: np.ndarray, largest: int, axis: int) -> tuple[np.ndarray, np.ndarray]:
    """Integers from −largest to largest, and the scales along `axis` that restore the matrix."""
    scales = np.abs(matrix).max(axis=axis, keepdims=True).clip(min=SMALLEST_PEAK) / largest
    return np.rint(matrix / scales).astype(np.int8), scales


def _attributes(node: onnx.NodeProto) -> dict[str, float]:
    return {each.name: helper.get_attribute_value(each) for each in node.attribute}


def _is_lookup(node: onnx.NodeProto) -> bool:
    return node.op_type == "Gather" and not _attributes(node).get("axis")


def _is_plain_gemm(node: onnx.NodeProto) -> bool:
    plain = {"alpha": 1, "beta": 1, "transA": 0}
    return node.op_type == "Gemm" and all(
        _attributes(node).get(name, value) == value for name, value in plain.items()
    )
