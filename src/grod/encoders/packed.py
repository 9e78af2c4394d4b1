"""Run known architectures block by block on packed tokens.

The blocks' own layers do the work. This skips padding everywhere but inside attention, can start
or stop at any block, and computes only the first token in the last block when only that is pooled.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, Protocol

import torch
from torch import Tensor
from torch.nn import functional as F

from grod.encoders.batch import Layout

# What is added to the attention scores (1, heads, L, L) of rows of L tokens.
Bias = Callable[[int], Tensor]


class Tokens(Protocol):
    """How a block's tokens are laid out: packed, or padded for an export."""

    def first(self, hidden: Tensor) -> Tensor:
        """Each row's first token."""

    def attend(
        self, layers: Sequence[Any], kept: Tensor, hidden: Tensor, heads: int, dropout: float
    ) -> Tensor:
        """The context of the `kept` tokens, given the query, key and value layers."""


class PackedTokens(Layout):
    def __init__(self, lengths: Tensor, device: torch.device, bias: Bias | None = None) -> None:
        super().__init__(lengths, device)
        # Every block's attention takes the same mask, so it is made once.
        self._allowed = real = self.mask[:, None, None] if self.ragged else None
        if bias is not None:
            added = bias(self.shape[1])
            self._allowed = added if real is None else added.where(real, -torch.inf)

    def attend(
        self, layers: Sequence[Any], kept: Tensor, hidden: Tensor, heads: int, dropout: float
    ) -> Tensor:
        query, key, value = layers
        every_token, allowed = kept is hidden, self._allowed

        def by_head(padded: Tensor) -> Tensor:
            return padded.view(*padded.shape[:2], heads, -1).transpose(1, 2)

        context = F.scaled_dot_product_attention(
            by_head(self.pad(query(kept)) if every_token else query(kept)[:, None]),
            by_head(self.pad(key(hidden))),
            by_head(self.pad(value(hidden))),
            attn_mask=allowed if every_token or allowed is None else allowed[:, :, :1],
            dropout_p=dropout,
        )
        context = context.transpose(1, 2).flatten(2)
        return self.unpad(context) if every_token else context[:, 0]


def _bert_block(block: Any, hidden: Tensor, tokens: Tokens, first_only: bool) -> Tensor:
    kept, own = tokens.first(hidden) if first_only else hidden, block.attention.self
    layers, dropout = (own.query, own.key, own.value), own.dropout.p if own.training else 0.0
    context = tokens.attend(layers, kept, hidden, own.num_attention_heads, dropout)
    attended = block.attention.output(context, kept)
    return block.output(block.intermediate(attended), attended)


def _mpnet_block(block: Any, hidden: Tensor, tokens: Tokens, first_only: bool) -> Tensor:
    kept, own = tokens.first(hidden) if first_only else hidden, block.attention.attn
    dropout = own.dropout.p if own.training else 0.0
    context = tokens.attend((own.q, own.k, own.v), kept, hidden, own.num_attention_heads, dropout)
    attended = block.attention.LayerNorm(block.attention.dropout(own.o(context)) + kept)
    return block.output(block.intermediate(attended), attended)


def _mpnet_bias(backbone: Any, length: int) -> Tensor:
    return backbone.encoder.compute_position_bias(torch.empty(1, length, 0, device=backbone.device))


def _vision_attention(own: Any, normed: Tensor, tokens: Tokens, first_only: bool) -> Tensor:
    kept, layers = (
        tokens.first(normed) if first_only else normed,
        (own.q_proj, own.k_proj, own.v_proj),
    )
    dropout = own.attention_dropout if own.training else 0.0
    return own.o_proj(tokens.attend(layers, kept, normed, own.num_attention_heads, dropout))


def _vit_block(block: Any, hidden: Tensor, tokens: Tokens, first_only: bool) -> Tensor:
    update = _vision_attention(block.attention, block.layernorm_before(hidden), tokens, first_only)
    hidden = (tokens.first(hidden) if first_only else hidden) + block.dropout(update)
    return hidden + block.dropout(block.mlp(block.layernorm_after(hidden)))


def _dinov2_block(block: Any, hidden: Tensor, tokens: Tokens, first_only: bool) -> Tensor:
    update = _vision_attention(block.attention, block.norm1(hidden), tokens, first_only)
    hidden = (tokens.first(hidden) if first_only else hidden) + block.layer_scale1(update)
    return hidden + block.layer_scale2(block.mlp(block.norm2(hidden)))


@dataclass(frozen=True)
class Architecture:
    run_block: Callable[[Any, Tensor, Tokens, bool], Tensor]
    # A layer that the block must have. If Transformers renames it, the plain path takes over.
    landmark: str
    # Given the backbone, a `Bias` that depends only on how far apart two tokens are.
    bias: Callable[[Any, int], Tensor] | None = None


_BERT = Architecture(_bert_block, "attention.self.query")
ARCHITECTURES = {
    "BertModel": _BERT,
    "RobertaModel": _BERT,
    "XLMRobertaModel": _BERT,
    "CamembertModel": _BERT,
    "MPNetModel": Architecture(_mpnet_block, "attention.attn.q", _mpnet_bias),
    "ViTModel": Architecture(_vit_block, "attention.q_proj"),
    "Dinov2Model": Architecture(_dinov2_block, "attention.q_proj"),
}


def find_architecture(backbone: Any, block: Any) -> Architecture | None:
    architecture = ARCHITECTURES.get(type(backbone).__name__)
    # Causal masks and stochastic depth both act on whole rows, which packed tokens don't show.
    config = backbone.config
    if getattr(config, "is_decoder", False) or getattr(config, "drop_path_rate", 0):
        return None
    if architecture is None or architecture.landmark not in dict(block.named_modules()):
        return None
    return architecture
