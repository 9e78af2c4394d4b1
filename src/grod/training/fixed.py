"""Train on embeddings that grod cannot fine-tune. Imports no torch."""

from __future__ import annotations

from dataclasses import replace

from grod.data import MODALITIES, Examples
from grod.data.joining import join_examples
from grod.detector.votes import VOTES
from grod.embedders import Access, Embedder
from grod.embedders.batches import embed_finite
from grod.embedders.endpoint import DEFAULT_MAX_LENGTH, EndpointEmbedder
from grod.embedders.function import FunctionEmbedder
from grod.embedders.static import StaticEmbedder
from grod.embedders.vectors import VectorEmbedder
from grod.errors import InputError, option
from grod.model import Model, ModelInfo
from grod.options import AUTO, BEST, FROZEN, Options
from grod.training.sets import finished, preparation_for, read_with, set_unknowns_apart
from grod.training.voting import most_exact_rows, voting_model


def fixed_embedder(data: Examples, options: Options, access: Access) -> Embedder | None:
    """The embedder that the data and the options ask for, unless it is a transformer."""
    kind = MODALITIES[data.modality]
    if access.embeddings_url is not None:
        if options.backbone is None:
            raise InputError(
                f"{option('embeddings_url')} needs {option('backbone')}, with the name of the "
                "endpoint's model."
            )
        _check_options(options, data, "an embeddings endpoint", "revision", needs_text=True)
        length = options.max_length or DEFAULT_MAX_LENGTH
        return EndpointEmbedder(access.embeddings_url, options.backbone, length)
    if access.function is not None:
        _check_options(options, data, "an embedding function", "revision", "max_length")
        return FunctionEmbedder.of(access.function, data.modality)
    if data.modality == VectorEmbedder.modality:
        _check_options(options, data, kind.plural, "backbone", "revision", "max_length")
        return VectorEmbedder(len(data.inputs[0]))  # type: ignore[arg-type]
    if static := options.backbone and StaticEmbedder.find(options.backbone, options.revision):
        _check_options(options, data, "a static backbone", "max_length", needs_text=True)
        return static
    return None


def _check_options(
    options: Options, data: Examples, what: str, *unused: str, needs_text: bool = False
) -> None:
    if needs_text and not (kind := MODALITIES[data.modality]).has_words:
        raise InputError(f"{data.source} holds {kind.plural}, and {what} reads only text.")
    names = [*options.fine_tuning, "keep_head", "pooling", "image_size", *unused]
    given = [
        option(name) for name in names if getattr(options, name) or name in options.fine_tuning
    ]
    if options.method not in (AUTO, FROZEN):
        given.insert(0, option("method", options.method))
    if options.quality == BEST:
        given.append(option("quality", BEST))
    if options.score not in (AUTO, VOTES):
        given.append(option("score", options.score))
    if given:
        raise InputError(
            f"{given[0]} does not apply to {what}, where grod has no transformer to run or to "
            "fine-tune, and fits only the detector."
        )
    most_exact_rows(options.score_options or {})


def fit_fixed(
    embedder: Embedder,
    data: Examples,
    validation: Examples | None,
    outliers: Examples | None,
    options: Options,
) -> Model:
    known, held, unknown = set_unknowns_apart(data, validation, outliers, options)
    preparation, known = preparation_for(embedder, known, options).learn(known)
    held, unknown = read_with(preparation, held, unknown)
    rows = join_examples([*filter(None, [known, unknown])])
    revision = embedder.revision if isinstance(embedder, StaticEmbedder) else None
    info = ModelInfo(replace(options, method=FROZEN, revision=revision))
    given = (held, embed_finite(embedder, held, "Calibrating")) if held else None
    model = voting_model(embedder, info, (rows, embed_finite(embedder, rows)), given)
    return finished(model, data, validation, preparation)
