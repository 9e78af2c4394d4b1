"""Known architectures in few graph nodes, around ONNX Runtime's own attention operator.

On one short text, the many small nodes of a plain trace cost as much as the arithmetic does.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor, nn

from grod.encoders.views import Views


def padded_views(views: Views, hidden: Tensor, mask: Tensor | None) -> dict[str, Tensor]:
    """The views of embedded tokens (B, L, d), padded on the right if masked. For tracing only."""
    encoder, architecture = views.encoder, views.encoder.architecture
    assert architecture is not None
    bias = encoder.attention_bias and encoder.attention_bias(hidden.shape[1])
    tokens = _PaddedTokens(None if mask is None else mask.sum(dim=1).int(), bias)
    for block in encoder.blocks[: views.lower_block or 0]:
        hidden = architecture.run_block(block, hidden, tokens, False)

    def upper(blocks: Sequence[nn.Module], norm: nn.Module | None) -> Tensor:
        top = hidden
        for block in blocks:
            first_only = encoder.pools_first_token and block is blocks[-1]
            top = architecture.run_block(block, top, tokens, first_only)
        top = norm(top) if norm else top
        return encoder.pool(top, torch.ones_like(top[:, :, 0]) if mask is None else mask)

    top = upper(encoder.blocks[views.lower_block :], encoder.final_norm)
    return {"top": top} if views.lower_block is None else views.named(top, hidden, mask, upper)


@dataclass(frozen=True)
class _PaddedTokens:
    lengths: Tensor | None
    bias: Tensor | None

    def first(self, hidden: Tensor) -> Tensor:
        return hidden[:, :1]

    def attend(
        self, layers: Sequence[Any], kept: Tensor, hidden: Tensor, heads: int, dropout: float
    ) -> Tensor:
        sources = zip(layers, (kept, hidden, hidden), strict=True)
        biases = [x.weight.new_zeros(len(x.weight)) if x.bias is None else x.bias for x in layers]
        return _Attention.apply(
            *(source @ layer.weight.T for layer, source in sources),
            torch.cat(biases),
            *([] if self.lengths is None else [self.lengths]),
            *([] if self.bias is None else [self.bias if kept is hidden else self.bias[:, :, :1]]),
            heads,
        )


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
