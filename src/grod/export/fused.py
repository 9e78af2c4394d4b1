"""The BERT family in few graph nodes, around ONNX Runtime's own attention operator.

On one short text, the many small nodes of a plain trace cost as much as the arithmetic does.
"""

from __future__ import annotations

from typing import Any

import torch
from torch import Tensor

from grod.encoders.packed import ARCHITECTURES
from grod.encoders.text import TextEncoder


def is_fusable(encoder: TextEncoder) -> bool:
    return encoder.architecture is ARCHITECTURES["BertModel"]


def fused_features(encoder: TextEncoder, input_ids: Tensor, attention_mask: Tensor) -> Tensor:
    """Features (B, d) of token ids (B, L) that are padded on the right. For tracing only."""
    hidden = encoder.backbone.embeddings(
        input_ids=input_ids, token_type_ids=torch.zeros_like(input_ids)
    )
    lengths = attention_mask.sum(dim=1).int()
    blocks: Any = encoder.blocks
    for block in blocks:
        own = block.attention.self
        kept = hidden[:, :1] if block is blocks[-1] and encoder.pooling == "cls" else hidden
        layers = {own.query: kept, own.key: hidden, own.value: hidden}
        context = _Attention.apply(
            *(source @ layer.weight.T for layer, source in layers.items()),
            torch.cat([layer.bias for layer in layers]),
            lengths,
            own.num_attention_heads,
        )
        attended = block.attention.output(context, kept)
        hidden = block.output(block.intermediate(attended), attended)
    return encoder.pool(hidden, attention_mask)


class _Attention(torch.autograd.Function):
    @staticmethod
    def forward(context: Any, query: Tensor, *others: Any) -> Tensor:
        """A trace needs only the result's shape."""
        return query.clone()

    @staticmethod
    def symbolic(graph: Any, query: Any, *others: Any) -> Any:
        *tensors, heads = others
        node = graph.op("com.microsoft::MultiHeadAttention", query, *tensors, num_heads_i=heads)
        return node.setType(query.type())
