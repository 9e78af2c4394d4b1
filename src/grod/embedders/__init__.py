"""Inputs to embeddings. A new kind of embedder is a file here and an entry in `KINDS`."""

from importlib import import_module

from grod.embedders.base import Access, Embedder
from grod.errors import InputError

# By the name in a model's manifest, which is also the module's. Each is imported when it is needed.
KINDS = {
    "transformer": "TransformerEmbedder",
    "exported": "ExportedEmbedder",
    "vectors": "VectorEmbedder",
    "static": "StaticEmbedder",
    "function": "FunctionEmbedder",
    "endpoint": "EndpointEmbedder",
}


def embedder_class(kind: str) -> type[Embedder]:
    if kind not in KINDS:
        raise InputError(f"This model's embedder, {kind!r}, is from a later grod. Upgrade grod.")
    return getattr(import_module(f"grod.embedders.{kind}"), KINDS[kind])


__all__ = ["KINDS", "Access", "Embedder", "embedder_class"]
