"""The fastest way to multiply an encoder's matrices on this hardware."""

from __future__ import annotations

import threading
from collections.abc import Callable, Iterable
from contextlib import AbstractContextManager, nullcontext
from functools import cache
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional as F
from torch.overrides import TorchFunctionMode

# Below this many multiplications, oneDNN's set-up costs more than it saves.
SMALLEST_ONEDNN_PRODUCT = 2**20


def has_bfloat16(device: torch.device) -> bool:
    """Whether the device has instructions for it. Emulation is slower than single precision."""
    if device.type == "cuda":
        return torch.cuda.is_bf16_supported(including_emulation=False)
    abilities = torch.cpu.get_capabilities()
    return device.type == "cpu" and bool(abilities.get("avx512_bf16") or abilities.get("amx_bf16"))


def in_precision(device: torch.device, precision: str | None) -> AbstractContextManager[Any]:
    """Products in bfloat16 if that is asked for. Weights and sums stay in single precision."""
    if precision == "bfloat16":
        return torch.autocast(device.type, dtype=torch.bfloat16)
    if device.type == "cuda":
        return _EXACT_CONVOLUTIONS
    return _OneDnnProducts() if device.type == "cpu" and _onednn_is_faster() else nullcontext()


def store_by_column(blocks: Iterable[nn.Module]) -> None:
    """Lay the linear layers' weights out as MKL reads them fastest for a few tokens."""
    if not torch.backends.mkl.is_available() or _onednn_is_faster():
        return
    for layer in (layer for block in blocks for layer in block.modules()):
        if isinstance(layer, nn.Linear) and layer.weight.is_cpu:
            layer.weight.data = layer.weight.data.T.contiguous().T


@cache
def _onednn_is_faster() -> bool:
    """MKL, which PyTorch uses for single precision, leaves AVX-512 unused on AMD processors."""
    abilities = torch.cpu.get_capabilities()
    return (
        "AMD" in abilities.get("cpu_name", "")
        and bool(abilities.get("avx512_f"))
        and hasattr(torch.ops.mkldnn, "_linear_pointwise")
    )


class _ExactConvolutions:
    """By default, cuDNN rounds a convolution's inputs to TF32, which keeps 10 bits of 23.

    The switch is the whole process's, so the last thread to leave puts it back.
    """

    def __init__(self) -> None:
        self._lock, self._users = threading.Lock(), 0
        self._switch = torch.backends.cudnn.conv  # type: ignore[attr-defined]

    def __enter__(self) -> None:
        with self._lock:
            if not self._users:
                self._before = self._switch.fp32_precision
                self._switch.fp32_precision = "ieee"
            self._users += 1

    def __exit__(self, *_: object) -> None:
        with self._lock:
            self._users -= 1
            if not self._users:
                self._switch.fp32_precision = self._before


_EXACT_CONVOLUTIONS = _ExactConvolutions()


class _OneDnnProducts(TorchFunctionMode):
    """Sends the linear layers that need no gradient to oneDNN."""

    def __torch_function__(
        self,
        func: Callable[..., Any],
        types: Any,
        args: tuple[Any, ...] = (),
        kwargs: dict[str, Any] | None = None,
    ) -> Any:
        if func is F.linear and len(args) == 3 and _suits_onednn(args[0], args[1]):
            return torch.ops.mkldnn._linear_pointwise(*args, "none", [], "")
        return func(*args, **kwargs or {})


def _suits_onednn(inputs: Tensor, weight: Tensor) -> bool:
    return (
        not torch.is_grad_enabled()
        and inputs.dtype == weight.dtype == torch.float32
        and inputs.ndim > 1
        and inputs.numel() * len(weight) >= SMALLEST_ONEDNN_PRODUCT
    )
