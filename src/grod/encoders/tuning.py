"""Choose which of an encoder's weights train, and how."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from typing import Any

from torch import nn
from torch.utils.checkpoint import checkpoint

from grod.encoders.base import Encoder
from grod.errors import option, require_extra


def trained_parts(encoder: Encoder, layers: int | str) -> list[nn.Module]:
    """The whole encoder, or its top blocks with the normalisation that follows them."""
    if layers == "all":
        return [encoder.tower]
    top = list(encoder.blocks[len(encoder.blocks) - int(layers) :])
    if not top:
        return []
    modules = list(encoder.tower.modules())
    after_blocks = modules[modules.index(top[-1]) + len(list(top[-1].modules())) :]
    return top + [module for module in after_blocks if "Norm" in type(module).__name__]


@contextmanager
def tuning(
    encoder: Encoder, layers: int | str, lora: int | None, gradient_checkpointing: bool
) -> Iterator[list[nn.Module]]:
    """Yield the parts that train. Afterwards the encoder is frozen, with any adapters merged."""
    parts = trained_parts(encoder, layers)
    encoder.requires_grad_(False)
    for weight in encoder.parameters():  # Inference may have laid them out by column.
        weight.data = weight.data.contiguous()
    adapted = None
    if lora:
        adapted = _add_adapters(encoder, parts, lora)
    else:
        for part in parts:
            part.requires_grad_(True)
    encoder.eval()
    encoder.checkpointing = gradient_checkpointing
    wrapped = encoder.blocks if gradient_checkpointing and encoder.architecture is None else ()
    # Transformers' own switch works only with dropout on.
    for block in wrapped:
        block.forward = partial(checkpoint, block.forward, use_reentrant=False)
    try:
        yield parts
    finally:
        for block in wrapped:
            del block.forward
        if adapted is not None:
            adapted.merge_and_unload()
        encoder.checkpointing = False
        encoder.requires_grad_(False).eval().zero_grad()


def _add_adapters(encoder: Encoder, parts: list[nn.Module], rank: int) -> Any:
    require_extra("lora", option("lora"), "peft")
    from peft import LoraConfig, LoraModel
    from transformers.pytorch_utils import Conv1D

    in_blocks = {module for block in encoder.blocks for module in block.modules()}
    trained = in_blocks & {module for part in parts for module in part.modules()}
    targets = {
        name: module
        for name, module in encoder.backbone.named_modules()
        if module in trained and isinstance(module, nn.Linear | Conv1D)
    }
    config = LoraConfig(
        r=rank,
        lora_alpha=2 * rank,
        target_modules=list(targets),
        fan_in_fan_out=any(isinstance(module, Conv1D) for module in targets.values()),
    )
    return LoraModel(encoder.backbone, config, "default")
