"""Rewrite a graph to multiply in 8-bit integers.

ONNX Runtime's own dynamic quantisation takes one scale for a whole batch, so a row's score would
depend on its neighbours. Here a scale is either fixed or a single token's own.
"""

from __future__ import annotations

from collections import defaultdict
from copy import deepcopy

import numpy as np
import onnx
from onnx import TensorProto, helper, numpy_helper

from grod.graph.merging import PRODUCT, merge_products
from grod.graph.nodes import RUNTIME_DOMAIN, Nodes, attributes
from grod.graph.smoothing import fixed_limits

# Without VNNI, x86 adds two products in 16 bits: 2 · 255 · 64 is the most that cannot saturate.
LARGEST_WEIGHT = 64
LARGEST_BYTE = 127
ZERO_POINT = 128
SMALLEST_PEAK = 1e-12
BLOCK = 16  # entries that share a scale, in a product by blocks
IN_8_BITS = 4  # ONNX Runtime's `accuracy_level` at which the activations are bytes too


def quantise(model: onnx.ModelProto, samples: list[dict[str, np.ndarray]]) -> None:
    """Quantise, in place, every product with a weight matrix and the table of tokens.

    The fixed scales are measured on `samples` of the graph's inputs. With none, no scale is fixed.
    """
    graph = model.graph
    matrices = _float_matrices(graph)
    tables = [n.input[0] for n in graph.node if _is_lookup(n) and n.input[0] in matrices]
    token_table = max(tables, key=lambda name: len(matrices[name]), default=None)
    weights = defaultdict(list)
    for node in graph.node:
        if (weight := _weight(node, matrices)) is not None:
            weights[node.input[0]].append(weight)
    rewriter = _Rewriter("int8", fixed_limits(model, weights, samples))
    for node in graph.node:
        if (weight := _weight(node, matrices)) is not None:
            rewriter.product(node, weight)
        elif _is_lookup(node) and node.input[0] == token_table:
            rewriter.lookup(node, matrices[node.input[0]])
        elif node.op_type == "Gelu":  # Its tanh form is quicker, and off by less than a level.
            rewriter.add("FastGelu", *node.input, output=node.output[0], domain=RUNTIME_DOMAIN)
        else:
            rewriter.nodes.append(node)
    rewriter.replace_in(graph)
    merge_products(graph)
    import_runtime_operators(model)


def with_quantised_matrix(model: onnx.ModelProto, name: str, by_blocks: bool) -> onnx.ModelProto:
    """A copy in which the products with this one matrix are quantised.

    `by_blocks` is far more exact, and nearly as quick for one row, but not for many.
    """
    model = deepcopy(model)
    matrices, rewriter = {name: _float_matrices(model.graph)[name]}, _Rewriter(f"{name}/int8", {})
    for node in model.graph.node:
        if (weight := _weight(node, matrices)) is None:
            rewriter.nodes.append(node)
        elif by_blocks:
            rewriter.product_by_blocks(node, weight)
        else:
            rewriter.product(node, weight)
    rewriter.replace_in(model.graph)
    import_runtime_operators(model)
    return model


def _float_matrices(graph: onnx.GraphProto) -> dict[str, np.ndarray]:
    return {
        tensor.name: numpy_helper.to_array(tensor)
        for tensor in graph.initializer
        if len(tensor.dims) == 2 and tensor.data_type == TensorProto.FLOAT
    }


def import_runtime_operators(model: onnx.ModelProto) -> None:
    if all(opset.domain != RUNTIME_DOMAIN for opset in model.opset_import):
        model.opset_import.append(helper.make_opsetid(RUNTIME_DOMAIN, 1))


class _Rewriter(Nodes):
    def __init__(self, prefix: str, limits: dict[str, np.ndarray]) -> None:
        super().__init__(prefix)
        self._limits = limits
        self._step = self.constant(np.float32(1 / LARGEST_BYTE))
        self._zero = self.constant(np.uint8(ZERO_POINT))
        self._last_axis = self.constant(np.array([-1]))
        # The query, key and value products share one input.
        self._quantised: dict[str, tuple[str, str | None]] = {}

    def product(self, node: onnx.NodeProto, weight: np.ndarray) -> None:
        source, _, *bias = node.input
        if source in self._limits:
            weight = self._limits[source][:, None] * weight
        levels, scales = _to_levels(weight, LARGEST_WEIGHT, axis=0)
        tokens, peaks = self._as_bytes(source)
        operands = (tokens, self.constant(levels), self._step, self.constant(scales[0]), self._zero)
        result = self.add(PRODUCT, *operands, domain=RUNTIME_DOMAIN)
        if peaks:
            result = self.add("Mul", result, peaks)
        if bias:
            self.add("Add", result, *bias)
        self.nodes[-1].output[0] = node.output[0]

    def product_by_blocks(self, node: onnx.NodeProto, weight: np.ndarray) -> None:
        """Each block of a column, and of an input's row, has a scale of its own."""
        (source, _), (rows, columns) = node.input, weight.shape
        blocks = np.pad(weight.T, [(0, 0), (0, -rows % BLOCK)]).reshape(columns, -1, BLOCK)
        levels, scales = _to_levels(blocks, LARGEST_BYTE, axis=2)
        self.add(
            "MatMulNBits",
            source,
            self.constant((levels.astype(np.int16) + ZERO_POINT).astype(np.uint8)),
            self.constant(scales[:, :, 0]),
            output=node.output[0],
            domain=RUNTIME_DOMAIN,
            K=rows,
            N=columns,
            bits=8,
            block_size=BLOCK,
            accuracy_level=IN_8_BITS,
        )

    def lookup(self, node: onnx.NodeProto, table: np.ndarray) -> None:
        levels, scales = (
            self.add("Gather", self.constant(part), node.input[1])
            for part in _to_levels(table, LARGEST_BYTE, axis=1)
        )
        rows = self.add("Cast", levels, to=TensorProto.FLOAT)
        self.add("Mul", rows, scales, output=node.output[0])

    def _as_bytes(self, source: str) -> tuple[str, str | None]:
        """The activation as bytes and, unless its scale is fixed, each token's magnitude."""
        if source not in self._quantised:
            peaks = None
            if source in self._limits:
                unit = self.add("Mul", source, self.constant(1 / self._limits[source]))
            else:
                # A token of zeros gives arbitrary bytes, and its peak of 0 then cancels them.
                peaks = self.add("ReduceMax", self.add("Abs", source), self._last_axis)
                unit = self.add("Div", source, peaks)
            tokens = self.add("QuantizeLinear", unit, self._step, self._zero)
            self._quantised[source] = tokens, peaks
        return self._quantised[source]


def _to_levels(matrix: np.ndarray, largest: int, axis: int) -> tuple[np.ndarray, np.ndarray]:
    """Integers from −largest to largest, and the scales along `axis` that restore the matrix."""
    scales = np.abs(matrix).max(axis=axis, keepdims=True).clip(min=SMALLEST_PEAK) / largest
    return np.rint(matrix / scales).astype(np.int8), scales


def _is_lookup(node: onnx.NodeProto) -> bool:
    return node.op_type == "Gather" and not attributes(node).get("axis")


def _weight(node: onnx.NodeProto, matrices: dict[str, np.ndarray]) -> np.ndarray | None:
    """The matrix (d, n) by which this node multiplies its first input, if it is such a product."""
    if node.op_type not in ("MatMul", "Gemm") or node.input[1] not in matrices:
        return None
    options = attributes(node)
    if options.get("transA") or options.get("alpha", 1) != 1 or options.get("beta", 1) != 1:
        return None
    return matrices[node.input[1]].T if options.get("transB") else matrices[node.input[1]]
