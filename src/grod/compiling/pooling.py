"""The poolings of `encoders.pooling`, as nodes. All but one are a weighted sum of the tokens."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numpy as np

from grod.graph.symbols import Symbol, amax, concatenate


def pool(hidden: Symbol, mask: Symbol, pooling: str, skip: int = 0) -> Symbol:
    """(B, L, d) to (B, d), over the tokens where the mask (B, L) is 1, but for the first `skip`."""
    if pooling == "cls" and not skip:
        return hidden[:, 0]
    if skip:  # A row that is all prompt keeps its last token.
        mask = mask * (_ones(_counts(mask) >= skip + 1) + _last(mask)).apply("Sign")
    found = [_pooled(hidden, mask, name) for name in pooling.split("+")]
    return concatenate(found, axis=1) if len(found) > 1 else found[0]


def _pooled(hidden: Symbol, mask: Symbol, name: str) -> Symbol:
    if name == "max":
        padding = (1 - mask.unsqueeze(2)) * np.finfo(np.float32).min
        return amax(hidden + padding, axis=1)
    product = _WEIGHTS[name](mask).unsqueeze(1).name, hidden.name
    return hidden.named(hidden.nodes.add("MatMul", *product))[:, 0]


def _ones(condition: Any) -> Symbol:
    return condition.astype(np.float32)


def _counts(mask: Symbol) -> Symbol:
    return mask.cumsum(axis=1)


def _total(mask: Symbol) -> Symbol:
    return mask.sum(axis=1, keepdims=True)


def _last(mask: Symbol) -> Symbol:
    return mask * _ones(_counts(mask) == _total(mask))


def _by_position(mask: Symbol) -> Symbol:
    weights = mask * _counts(mask * 0 + 1)
    return weights / _total(weights)


_WEIGHTS: dict[str, Callable[[Symbol], Symbol]] = {
    "cls": lambda mask: mask * _ones(_counts(mask) == 1),
    "mean": lambda mask: mask / _total(mask),
    "mean_sqrt_len_tokens": lambda mask: mask / _total(mask) ** 0.5,
    "weightedmean": _by_position,
    "last": _last,
}
