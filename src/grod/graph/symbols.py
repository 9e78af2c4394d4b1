"""Arrays that record what is done to them as ONNX nodes.

So the votes and the decision rule are written once, and a graph is built without PyTorch. This
module is the `xp` that such maths takes.
"""

from __future__ import annotations

import sys
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from onnx import helper

from grod.graph.nodes import Nodes


def _operator(name: str, swapped: bool = False) -> Callable[[Symbol, Any], Symbol]:
    def apply(self: Symbol, other: Any) -> Symbol:
        operands = self.name, self.operand(other)
        return self.named(self.nodes.add(name, *operands[:: -1 if swapped else 1]))

    return apply


@dataclass(frozen=True, eq=False)
class Symbol:
    nodes: Nodes
    name: str
    dtype: Any = np.float32  # which a constant takes when it is combined with this value

    __array_ufunc__ = None  # An array on the left then leaves the operation to us.
    __add__ = __radd__ = _operator("Add")
    __mul__ = __rmul__ = _operator("Mul")
    __sub__, __rsub__ = _operator("Sub"), _operator("Sub", swapped=True)
    __truediv__, __pow__, __matmul__ = _operator("Div"), _operator("Pow"), _operator("MatMul")
    __lt__, __le__, __and__ = _operator("Less"), _operator("LessOrEqual"), _operator("And")
    __ge__, __mod__ = _operator("GreaterOrEqual"), _operator("Mod")
    __eq__ = _operator("Equal")  # type: ignore[assignment]

    def __invert__(self) -> Symbol:
        return self.apply("Not")

    def __getitem__(self, key: tuple[slice, int | slice]) -> Symbol:
        """One column, or a range of them."""
        if isinstance(columns := key[1], slice):
            ends = [columns.start or 0], [sys.maxsize if columns.stop is None else columns.stop]
            return self.apply("Slice", *map(self.nodes.constant, (*ends, [1])))
        return self.apply("Gather", self.nodes.constant(columns), axis=1)

    def sum(self, axis: int, keepdims: bool = False) -> Symbol:
        return self.apply("ReduceSum", self.nodes.constant([axis]), keepdims=int(keepdims))

    def cumsum(self, axis: int) -> Symbol:
        return self.apply("CumSum", self.nodes.constant(axis))

    def unsqueeze(self, axis: int) -> Symbol:
        return self.apply("Unsqueeze", self.nodes.constant([axis]))

    def any(self, axis: int) -> Symbol:
        return replace(amax(self.astype(np.int32), axis).astype(bool), dtype=self.dtype)

    def clip(self, min: float) -> Symbol:
        return self.apply("Max", self.operand(min))

    def astype(self, dtype: Any) -> Symbol:
        kind = helper.np_dtype_to_tensor_dtype(np.dtype(dtype))
        return replace(self.apply("Cast", to=kind), dtype=dtype)

    def apply(self, operator: str, *others: str, **options: Any) -> Symbol:
        return self.named(self.nodes.add(operator, self.name, *others, **options))

    def named(self, name: str) -> Symbol:
        return replace(self, name=name)

    def operand(self, value: Any) -> str:
        if isinstance(value, Symbol):
            return value.name
        return self.nodes.constant(np.asarray(value, self.dtype))


def exp(values: Symbol) -> Symbol:
    return values.apply("Exp")


def amax(values: Symbol, axis: int) -> Symbol:
    return values.apply("ReduceMax", values.nodes.constant([axis]), keepdims=0)


def concatenate(parts: Sequence[Symbol], axis: int) -> Symbol:
    return parts[0].apply("Concat", *(part.name for part in parts[1:]), axis=axis)
