"""Heads as JSON, so that a saved model loads without the method that trained it."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

import torch
from torch import nn

from grod._util.checks import check_count
from grod.errors import InputError
from grod.methods.godin_head import GodinHead

_HEADS: dict[str, type[nn.Linear | GodinHead]] = {"linear": nn.Linear, "godin": GodinHead}
_SIZES = ("in_features", "out_features")


def describe_head(head: nn.Module) -> dict[str, Any]:
    """The kind and sizes of a method's head. Its `state_dict` holds the rest."""
    for kind, head_type in _HEADS.items():
        if isinstance(head, head_type):
            return {"kind": kind} | {size: int(getattr(head, size)) for size in _SIZES}
    raise TypeError(f"{type(head).__name__} is not listed in grod.methods.heads.")


def build_head(description: Mapping[str, Any]) -> nn.Module:
    """An untrained head of the described kind, ready for `load_state_dict`."""
    kind = description.get("kind") if isinstance(description, Mapping) else None
    if not isinstance(kind, str) or kind not in _HEADS:
        raise InputError(f"The head's kind must be one of {', '.join(_HEADS)}, not {kind!r}.")
    for size in _SIZES:
        check_count(f"The head's {size}", description.get(size))
    return _HEADS[kind](description["in_features"], description["out_features"])


def restore_head(description: Mapping[str, Any], weights: Mapping[str, Any]) -> nn.Module:
    """The trained head, frozen."""
    with torch.random.fork_rng([]):  # Building layers draws numbers that callers may count on.
        head = build_head(description).requires_grad_(False).eval()
    head.load_state_dict({name: torch.as_tensor(value) for name, value in weights.items()})
    return head
