"""Trace a PyTorch model into ONNX: the encoder, and a head with its score."""

from __future__ import annotations

import io
import warnings
from collections.abc import Callable
from functools import partial
from typing import Any

import onnx
import torch
from onnx import compose
from torch import Tensor, nn

from grod.embedders.transformer import TransformerEmbedder
from grod.embeddings import Embeddings
from grod.encoders import lexical
from grod.encoders.image import ImageEncoder
from grod.encoders.source import quiet_transformers
from grod.encoders.text import TextEncoder
from grod.errors import InputError
from grod.export.folding import fold_resizing
from grod.export.padded import padded_views
from grod.graph.nodes import OPSET
from grod.methods.head_scorer import HeadScorer


def trace_encoder(embedder: TransformerEmbedder, names: list[str]) -> onnx.ModelProto:
    """Token ids and their mask, or pixels, to the views of these names."""
    encoder, views = embedder.encoder, embedder.views
    owner = nn.ModuleList([encoder, views])

    def in_order(found: dict[str, Tensor]) -> tuple[Tensor, ...]:
        return tuple(found[name] for name in names)

    if isinstance(encoder, ImageEncoder):

        def of_image(pixels: Tensor) -> tuple[Tensor, ...]:
            if encoder.architecture is not None:
                return in_order(padded_views(views, encoder.embed_pixels(pixels), None))
            return in_order(views.around(partial(encoder.pixel_features, pixels), None))

        pixels = torch.zeros(2, 3, encoder.height, encoder.width, dtype=torch.uint8)
        model = _trace(of_image, owner, {"pixels": pixels}, names)
        fold_resizing(model, pixels.numpy())
        return model
    assert isinstance(encoder, TextEncoder)
    tables = embedder.lexicon and embedder.lexicon.tables()

    def of_text(input_ids: Tensor, attention_mask: Tensor) -> tuple[Tensor, ...]:
        # RoBERTa's positions and GPT-2's own head look for the pad id, whatever the caller used.
        input_ids = input_ids.masked_fill(attention_mask == 0, encoder.pad_id)
        if encoder.architecture is not None:
            hidden = encoder.backbone.embeddings(
                input_ids=input_ids, token_type_ids=torch.zeros_like(input_ids)
            )
            found = padded_views(views, hidden, attention_mask)
        else:
            plain = partial(encoder.padded_features, input_ids, attention_mask)
            found = views.around(plain, attention_mask)
        if tables:
            columns, weights = (table[input_ids] for table in tables)
            terms = weights.float() * attention_mask[:, :, None]
            sums = terms.new_zeros(input_ids.shape[0], lexical.WIDTH)
            found["lexical"] = sums.scatter_add(1, columns.long().flatten(1), terms.flatten(1))
        if embedder.terms is not None:
            found["words"] = embedder.terms.of_padded(input_ids, attention_mask)
        return in_order(found)

    # The example has padding, or the trace could take a shortcut that ignores the mask.
    mask = torch.ones(2, min(5, encoder.max_length), dtype=torch.int64)
    mask[1, -1] = 0
    example = {"input_ids": torch.zeros_like(mask), "attention_mask": mask}
    return _trace(of_text, owner, example, names)


def trace_head(scorer: HeadScorer, example: Embeddings) -> onnx.ModelProto:
    """Views like those of `example` to `probabilities` and `ood_score`."""

    def scoring(*arrays: Tensor) -> tuple[Tensor, Tensor]:
        return scorer.forward(dict(zip(example, arrays, strict=True)))

    owner = nn.ModuleList([scorer.head, scorer.ood_score])
    arrays = {name: torch.from_numpy(array) for name, array in example.items()}
    model = _trace(scoring, owner, arrays, ["probabilities", "ood_score"])
    # The encoder's trace numbers its values alike.
    return compose.add_prefix(model, "scoring/", rename_inputs=False, rename_outputs=False)


class _Traceable(nn.Module):
    """A function, with the module whose weights it uses."""

    def __init__(self, function: Callable[..., Any], owner: nn.Module) -> None:
        super().__init__()
        self.function, self.owner = function, owner

    def forward(self, *inputs: Tensor) -> Any:
        return self.function(*inputs)


def _trace(
    function: Callable[..., Any], owner: nn.Module, example: dict[str, Tensor], outputs: list[str]
) -> onnx.ModelProto:
    axes = {name: {0: "batch"} for name in [*example, *outputs]}
    for name in {"input_ids", "attention_mask"} & axes.keys():
        axes[name][1] = "length"
    file = io.BytesIO()
    # The tracer warns of every branch that it freezes. The parity check finds those that matter.
    with warnings.catch_warnings(action="ignore"), quiet_transformers(), torch.no_grad():
        try:
            torch.onnx.export(
                _Traceable(function, owner).eval(),
                tuple(example.values()),
                file,  # type: ignore[arg-type]
                input_names=list(example),
                output_names=outputs,
                dynamic_axes=axes,
                opset_version=OPSET,
                dynamo=False,
            )
        except (RuntimeError, TypeError, IndexError) as error:
            reason = str(error).strip().partition("\n")[0]
            raise InputError(f"This model cannot be exported to ONNX: {reason}") from error
    return onnx.load_from_string(file.getvalue())
