"""PyTorch to ONNX: the encoder, and a head with its score."""

from __future__ import annotations

import logging
from collections.abc import Callable, Iterator
from contextlib import contextmanager, redirect_stderr
from functools import partial
from io import StringIO
from typing import Any, cast
from warnings import catch_warnings

import onnx
import torch
from onnx import compose
from torch import Tensor, nn
from torch.overrides import TorchFunctionMode

from grod.compiling.encoder import IDS, MASK, PIXELS, encoder_graph
from grod.embedders.transformer import TransformerEmbedder
from grod.embeddings import DENSE_VIEWS, Embeddings
from grod.encoders import ImageEncoder, TextEncoder, Views
from grod.encoders.source import first_line, quiet_transformers
from grod.errors import InputError, require_extra
from grod.export.counting import lexical_view, words_view
from grod.graph.nodes import IR_VERSION, OPSET, Nodes, keep_norms_apart, keep_outputs
from grod.methods.head_scorer import HeadScorer


def trace_encoder(embedder: TransformerEmbedder, names: list[str]) -> onnx.ModelProto:
    """Token ids and their mask, or pixels, to the views of these names."""
    try:
        model = encoder_graph(embedder.views, Nodes("encoder"))
    except NotImplementedError:
        model = _trace_backbone(embedder.views, [name for name in DENSE_VIEWS if name in names])
    nodes = Nodes("counting")
    if embedder.lexicon is not None:
        lexical_view(nodes, embedder.lexicon).apply("Identity", output="lexical")
    if embedder.terms is not None:
        words_view(nodes, embedder.terms).apply("Identity", output="words")
    nodes.append_to(model.graph)
    keep_outputs(model.graph, names)
    return model


def _trace_backbone(views: Views, names: list[str]) -> onnx.ModelProto:
    """By the backbone's own forward pass."""
    encoder = views.encoder

    def dense_views(inputs: Tensor, mask: Tensor | None = None) -> tuple[Tensor, ...]:
        if isinstance(encoder, ImageEncoder):
            plain = partial(encoder.pixel_features, inputs)
        else:  # RoBERTa's positions and GPT-2's own head look for the pad id, whatever was used.
            assert isinstance(encoder, TextEncoder) and mask is not None
            ids = inputs.masked_fill(mask == 0, encoder.pad_id)
            plain = partial(encoder.padded_features, ids, mask)
        found = views.around(plain, mask)
        return tuple(found[name] for name in names)

    if isinstance(encoder, ImageEncoder):
        example = {PIXELS: torch.zeros(2, 3, encoder.height, encoder.width, dtype=torch.uint8)}
    else:  # It has padding, or the trace could take a shortcut that ignores the mask.
        mask = torch.ones(2, min(5, encoder.size or 5), dtype=torch.int64)
        mask[1, -1] = 0
        example = {IDS: torch.zeros_like(mask), MASK: mask}
    model = _trace(dense_views, nn.ModuleList([encoder, views]), example, names)
    keep_norms_apart(model.graph)
    return model


def trace_head(scorer: HeadScorer, example: Embeddings) -> onnx.ModelProto:
    """Views like those of `example` to `probabilities` and `ood_score`."""

    def scoring(*arrays: Tensor) -> tuple[Tensor, Tensor]:
        return scorer.forward(dict(zip(example, arrays, strict=True)))

    owner = nn.ModuleList([scorer.head, scorer.ood_score])
    arrays = {name: torch.from_numpy(array) for name, array in example.items()}
    model = _trace(scoring, owner, arrays, ["probabilities", "ood_score"])
    # A traced encoder names its values alike.
    return compose.add_prefix(model, "scoring/", rename_inputs=False, rename_outputs=False)


class _Traceable(nn.Module):
    """A function, with the module whose weights it uses."""

    def __init__(self, function: Callable[..., Any], owner: nn.Module) -> None:
        super().__init__()
        self.function, self.owner = function, owner

    def forward(self, inputs: tuple[Tensor, ...]) -> Any:
        with _PlainSubtraction():
            return self.function(*inputs)


class _PlainSubtraction(TorchFunctionMode):
    """The exporter fails on `1.0 - integers`, which is how XLNet inverts its mask."""

    def __torch_function__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        return -args[0] + args[1] if func is Tensor.__rsub__ else func(*args, **kwargs or {})


def _trace(
    function: Callable[..., Any], owner: nn.Module, example: dict[str, Tensor], outputs: list[str]
) -> onnx.ModelProto:
    require_extra("export", "Exporting this model", "onnxscript")
    axes = ({0: "batch", 1: "length"} if name in (IDS, MASK) else {0: "batch"} for name in example)
    with _quietly(), torch.no_grad():
        try:
            program = torch.onnx.export(
                _Traceable(function, owner).eval(),
                (tuple(example.values()),),
                input_names=list(example),
                output_names=outputs,
                dynamic_shapes=(tuple(axes),),
                opset_version=OPSET,
                verbose=False,
            )
        except torch.onnx.OnnxExporterError as error:
            reason = first_line(cast(Exception, error.__cause__ or error))
            raise InputError(f"This model cannot be exported to ONNX: {reason}") from error
    assert program is not None
    model = program.model_proto
    graph, model.ir_version = model.graph, IR_VERSION
    del graph.value_info[:]
    # The exporter's notes hold stack traces, with this machine's paths.
    parts: Any = model, graph, *graph.node, *graph.initializer, *graph.input, *graph.output
    for part in parts:
        del part.metadata_props[:]
    return model


@contextmanager
def _quietly() -> Iterator[None]:
    """The exporter remarks on much that does no harm. The parity check finds what does."""
    before = logging.root.manager.disable
    logging.disable(logging.ERROR)
    try:
        with catch_warnings(action="ignore"), quiet_transformers(), redirect_stderr(StringIO()):
            yield
    finally:
        logging.disable(before)
