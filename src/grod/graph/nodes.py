"""Write ONNX nodes by hand, without naming every value."""

from __future__ import annotations

from collections.abc import Collection, Iterable, Iterator
from typing import Any

import numpy as np
import onnx
from onnx import TensorProto, helper, numpy_helper

RUNTIME_DOMAIN = "com.microsoft"
OPSET, IR_VERSION = 20, 9
SMALLEST_APART = 1024  # in entries


class Nodes:
    """Nodes and constants, whose names all start with `prefix`. Each call returns a name."""

    def __init__(self, prefix: str, apart: dict[str, np.ndarray] | None = None) -> None:
        """With `apart`, large constants go there, for an `Engine` to read without more copies."""
        self.prefix, self._apart = prefix, apart
        self.nodes: list[onnx.NodeProto] = []
        self.constants: list[onnx.TensorProto] = []

    def constant(self, value: Any) -> str:
        name, array = f"{self.prefix}/constant_{len(self.constants)}", np.asarray(value)
        if self._apart is None or array.size < SMALLEST_APART:
            tensor = numpy_helper.from_array(array, name)
        else:
            self._apart[name] = np.ascontiguousarray(array)
            kind = helper.np_dtype_to_tensor_dtype(array.dtype)
            tensor = TensorProto(name=name, data_type=kind, dims=array.shape)
            tensor.data_location = TensorProto.EXTERNAL
            tensor.external_data.add(key="location", value="memory")
        self.constants.append(tensor)
        return name

    def add(self, operator: str, *inputs: str, output: str | None = None, **options: Any) -> str:
        name = f"{self.prefix}/{operator}_{len(self.nodes)}"
        self.nodes.append(helper.make_node(operator, inputs, [output or name], name, **options))
        return output or name

    def model(
        self, inputs: list[onnx.ValueInfoProto], outputs: list[onnx.ValueInfoProto]
    ) -> onnx.ModelProto:
        opsets = [helper.make_opsetid("", OPSET)]
        if any(node.domain for node in self.nodes):
            opsets.append(helper.make_opsetid(RUNTIME_DOMAIN, 1))
        graph = helper.make_graph([], self.prefix, inputs, outputs)
        model = helper.make_model(graph, opset_imports=opsets, ir_version=IR_VERSION)
        self.append_to(model.graph)
        return model

    def append_to(self, graph: onnx.GraphProto) -> None:
        graph.node.extend(self.nodes)
        graph.initializer.extend(self.constants)

    def replace_in(self, graph: onnx.GraphProto) -> None:
        """Make these the graph's only nodes, and drop the constants that none of them reads."""
        used = set(inputs_of(self.nodes))
        kept = [each for each in graph.initializer if each.name in used]
        graph.ClearField("node")
        graph.ClearField("initializer")
        graph.initializer.extend(kept)
        self.append_to(graph)


def keep_outputs(
    graph: onnx.GraphProto, names: Collection[str], inputs: Collection[str] = ()
) -> None:
    """Make these values the outputs, and drop all that they do not need.

    With `inputs`, the graph begins at those values instead, which are rows of floats.
    """
    needed, kept = set(names), Nodes("")
    for node in reversed(graph.node):
        if needed.intersection(node.output).difference(inputs):
            kept.nodes.insert(0, node)
            needed.update(inputs_of([node]))
    kept.replace_in(graph)
    described = {each.name: each for each in graph.output}
    del graph.output[:]
    graph.output.extend(described.get(name) or float_rows(name) for name in names)
    if inputs:
        del graph.input[:]
        graph.input.extend(map(float_rows, inputs))


def keep_norms_apart(graph: onnx.GraphProto) -> None:
    """Write as `Sum` each `Add` that is then normalised.

    ONNX Runtime would fuse the two into an operator that takes seven times as long on a CPU.
    """
    normalised = {node.input[0] for node in graph.node if node.op_type == "LayerNormalization"}
    for node in graph.node:
        if node.op_type == "Add" and node.output[0] in normalised:
            node.op_type = "Sum"


def float_rows(name: str) -> onnx.ValueInfoProto:
    return helper.make_tensor_value_info(name, TensorProto.FLOAT, ["batch", None])


def attributes(node: onnx.NodeProto) -> dict[str, Any]:
    return {each.name: helper.get_attribute_value(each) for each in node.attribute}


def inputs_of(nodes: Iterable[onnx.NodeProto]) -> Iterator[str]:
    """Every name that these nodes read, inside their branches and loops too."""
    for node in nodes:
        yield from node.input
        for attribute in node.attribute:
            yield from inputs_of(attribute.g.node)
