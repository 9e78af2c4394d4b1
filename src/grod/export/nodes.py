"""Write ONNX nodes by hand, without naming every value."""

from __future__ import annotations

from typing import Any

import numpy as np
import onnx
from onnx import helper, numpy_helper

RUNTIME_DOMAIN = "com.microsoft"


class Nodes:
    """Nodes and constants, whose names all start with `prefix`. Each call returns a name."""

    def __init__(self, prefix: str) -> None:
        self.prefix = prefix
        self.nodes: list[onnx.NodeProto] = []
        self.constants: list[onnx.TensorProto] = []

    def constant(self, value: Any) -> str:
        name = f"{self.prefix}/constant_{len(self.constants)}"
        self.constants.append(numpy_helper.from_array(np.asarray(value), name))
        return name

    def add(self, operator: str, *inputs: str, output: str | None = None, **options: Any) -> str:
        name = f"{self.prefix}/{operator}_{len(self.nodes)}"
        self.nodes.append(helper.make_node(operator, inputs, [output or name], name, **options))
        return output or name

    def append_to(self, graph: onnx.GraphProto) -> None:
        graph.node.extend(self.nodes)
        graph.initializer.extend(self.constants)
