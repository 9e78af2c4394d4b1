"""A symbol that PyTorch's layers take for a tensor, so that calling one records its nodes."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional as F

from grod.graph.symbols import Symbol


@dataclass(frozen=True, eq=False)
class Hidden(Symbol):
    """Hidden states or features. What it cannot record raises NotImplementedError."""

    @classmethod
    def __torch_function__(
        cls, func: Callable[..., Any], types: Any, args: Any = (), kwargs: Any = None
    ) -> Any:
        if func not in _FUNCTIONS:
            raise NotImplementedError(func.__name__)
        return _FUNCTIONS[func](*args, **kwargs or {})

    def chunk(self, *_: Any, **__: Any) -> Any:
        raise NotImplementedError("a gated layer")

    def operand(self, value: Any) -> str:
        return super().operand(value.detach().numpy() if isinstance(value, Tensor) else value)


def _linear(x: Hidden, weight: Tensor, bias: Tensor | None = None) -> Symbol:
    return x @ weight.T if bias is None else x @ weight.T + bias


def _layer_norm(x: Hidden, shape: Any, weight: Tensor, bias: Tensor, eps: float) -> Symbol:
    return x.apply("LayerNormalization", x.operand(weight), x.operand(bias), epsilon=eps)


def _normalize(x: Hidden, eps: float, **_: Any) -> Symbol:
    return x / x.apply("ReduceL2", x.nodes.constant(np.array([-1]))).clip(min=eps)


def _activation(operator: str) -> Callable[..., Symbol]:
    return lambda x, *_, **__: x.apply(operator)


_FUNCTIONS: dict[Callable[..., Any], Callable[..., Symbol]] = {
    F.linear: _linear,
    F.layer_norm: _layer_norm,
    F.normalize: _normalize,
    F.dropout: lambda x, **_: x,
    F.gelu: lambda x, approximate="none": x.apply("Gelu", approximate=approximate),
    F.silu: lambda x, **_: x * x.apply("Sigmoid"),
    F.relu: _activation("Relu"),
    F.mish: _activation("Mish"),
    torch.sigmoid: _activation("Sigmoid"),
    torch.tanh: _activation("Tanh"),
    torch.pow: Hidden.__pow__,
}
