"""An encoder's views in few nodes, around ONNX Runtime's own attention operator.

On one short text, the many small nodes of a general exporter cost as much as the arithmetic does.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import onnx
import torch
from onnx import TensorProto, helper
from torch import nn

from grod.compiling.pooling import pool
from grod.compiling.tensors import Hidden
from grod.encoders import ImageEncoder, TextEncoder, Views
from grod.graph.nodes import RUNTIME_DOMAIN, Nodes, float_rows, keep_norms_apart
from grod.graph.symbols import Symbol

IDS, MASK, PIXELS = "input_ids", "attention_mask", "pixels"


@torch.no_grad()
def encoder_graph(views: Views, nodes: Nodes, padded: bool = True) -> onnx.ModelProto:
    """Token ids and their mask, or pixels, to the views. Without `padded`, a mask must be all 1.

    Raises NotImplementedError if the architecture, or one of its layers, is not known.
    """
    encoder, architecture = views.encoder, views.encoder.architecture
    if architecture is None:
        raise NotImplementedError(type(encoder.backbone).__name__)
    hidden: Any
    if isinstance(encoder, TextEncoder):
        ids, given = (Symbol(nodes, name, np.int64) for name in (IDS, MASK))
        shape: list[Any] = ["batch", "length"]
        inputs = [helper.make_tensor_value_info(n, TensorProto.INT64, shape) for n in (IDS, MASK)]
        hidden, mask = _embedded_text(encoder, ids, given), given.astype(np.float32)
        lengths = given.sum(axis=1).astype(np.int32).name if padded else ""
        tokens = _PaddedTokens(lengths, _attention_bias(encoder, ids))
    else:
        assert isinstance(encoder, ImageEncoder)
        shape = ["batch", 3, encoder.height, encoder.width]
        inputs = [helper.make_tensor_value_info(PIXELS, TensorProto.UINT8, shape)]
        (hidden, mask), tokens = _embedded_image(encoder, nodes), _PaddedTokens()
    for block in encoder.blocks[: views.lower_block or 0]:
        hidden = architecture.run_block(block, hidden, tokens, False)

    def upper(blocks: Sequence[nn.Module], norm: nn.Module | None) -> Symbol:
        top = hidden
        for block in blocks:
            first_only = encoder.pools_first_token and block is blocks[-1]
            top = architecture.run_block(block, top, tokens, first_only)
        top = norm(top) if norm else top
        return encoder.projection(pool(top, mask, encoder.pooling, encoder.unpooled))

    found = {"top": upper(encoder.blocks[views.lower_block :], encoder.final_norm)}
    if views.pretrained:
        copy = list(views.blocks)
        for block in copy[: views.lower_offset]:
            hidden = architecture.run_block(block, hidden, tokens, False)
        found["pretrained"] = upper(copy[views.lower_offset :], views.final_norm)
    if views.lower_block is not None:
        found["lower"] = pool(hidden, mask, "mean")
    for name, view in found.items():
        view.apply("Identity", output=name)
    model = nodes.model(inputs, [*map(float_rows, found)])
    keep_norms_apart(model.graph)
    return model


@dataclass(frozen=True)
class _PaddedTokens:
    lengths: str = ""
    bias: Symbol | None = None

    def first(self, hidden: Any) -> Any:
        return hidden[:, :1]

    def attend(
        self, layers: Sequence[Any], kept: Any, hidden: Any, heads: int, dropout: float
    ) -> Any:
        sources = zip(layers, (kept, hidden, hidden), strict=True)
        query, key, value = (source @ layer.weight.T for layer, source in sources)
        biases = [x.weight.new_zeros(len(x.weight)) if x.bias is None else x.bias for x in layers]
        others = [key.name, value.name, query.operand(torch.cat(biases))]
        if self.bias is not None:
            first_row = map(query.nodes.constant, ([0], [1], [2]))
            bias = self.bias if kept is hidden else self.bias.apply("Slice", *first_row)
            others += [self.lengths, bias.name]
        elif self.lengths:
            others.append(self.lengths)
        return query.apply("MultiHeadAttention", *others, domain=RUNTIME_DOMAIN, num_heads=heads)


def _embedded_text(encoder: TextEncoder, ids: Symbol, mask: Symbol) -> Any:
    layers, nodes = encoder.backbone.embeddings, ids.nodes
    ids = ids * mask  # A caller may pad with any number.
    table = layers.position_embeddings.weight
    if hasattr(layers, "token_type_embeddings"):
        table = table + layers.token_type_embeddings.weight[0]
    if (pad := getattr(layers, "padding_idx", None)) is None:
        places = mask.cumsum(axis=1) - 1
    else:  # as in `TextEncoder.embed`
        is_pad: Any = ids == pad
        counted = (~is_pad).astype(np.int64) * mask
        places = counted.cumsum(axis=1) * counted + pad
    words, positions = (
        Hidden(nodes, nodes.add("Gather", nodes.constant(rows.detach().numpy()), index.name))
        for rows, index in ((layers.word_embeddings.weight, ids), (table, places))
    )
    return layers.LayerNorm(words + positions)


def _attention_bias(encoder: TextEncoder, ids: Symbol) -> Symbol | None:
    """(1, heads, L, L), from a table by the distance between two tokens."""
    if encoder.attention_bias is None:
        return None
    longest = len(encoder.backbone.embeddings.position_embeddings.weight)
    bias, nodes = encoder.attention_bias(longest), ids.nodes
    table = torch.cat([bias[:, :, 1:, 0].flip(2), bias[:, :, 0]], dim=2).numpy()
    places = (ids * 0 + 1).cumsum(axis=1).apply("Gather", nodes.constant(0))
    distances = places - places.unsqueeze(1) + (longest - 1)
    return Symbol(nodes, nodes.add("Gather", nodes.constant(table), distances.name, axis=2))


def _embedded_image(encoder: ImageEncoder, nodes: Nodes) -> tuple[Symbol, Symbol]:
    """The tokens, and a mask of them all.

    What does not depend on the pixels, such as resized positions, is computed once, here.
    """
    scale, shift = encoder.normalise.scale, encoder.normalise.shift
    patches = encoder.backbone.embeddings.patch_embeddings.projection
    fixed = encoder.embed_pixels((-shift / scale).expand(1, 3, encoder.height, encoder.width))
    pixels = Hidden(nodes, PIXELS).astype(np.float32) * scale + shift
    maps = pixels.apply("Conv", pixels.operand(patches.weight), strides=patches.stride)
    tokens = maps.apply("Reshape", nodes.constant([0, 0, -1])).apply("Transpose", perm=[0, 2, 1])
    after_cls = tokens.apply("Pad", nodes.constant([0, 1, 0, 0, 0, 0]))
    return after_cls + fixed, Symbol(nodes, nodes.constant(np.ones(fixed.shape[:2], np.float32)))
