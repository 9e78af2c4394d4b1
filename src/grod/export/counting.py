"""The views that count a text's terms, as nodes that read its token ids."""

from __future__ import annotations

from typing import Any

import numpy as np

from grod.compiling.encoder import IDS, MASK
from grod.encoders import lexical, terms
from grod.graph.nodes import Nodes
from grod.graph.symbols import Symbol, concatenate, exp


def lexical_view(nodes: Nodes, lexicon: lexical.Lexicon) -> Symbol:
    """What `Lexicon.embed` gives."""
    ids, mask = _inputs(nodes)
    columns, weights = (_rows(table, ids) for table in lexicon.tables())
    values = weights.astype(np.float32) * mask.unsqueeze(2)
    return _summed(columns.apply("Flatten"), values.apply("Flatten"), lexical.WIDTH)


def words_view(nodes: Nodes, counter: terms.Terms) -> Symbol:
    """What `Terms.embed` gives."""
    ids, mask = _inputs(nodes)
    weights = counter.tensors["weights"]
    columns = _rows(counter.columns, concatenate(terms.hashes(ids), axis=1))
    present, places = (concatenate([x, x[:, 1:]], axis=1) for x in (mask, mask.cumsum(axis=1) - 1))
    early = present * exp(places / -terms.OPENING_TOKENS)
    counts, opening = (_summed(columns, x, len(weights) + 1)[:, :-1] for x in (present, early))
    frequencies = counts.apply("Sign") + counts.clip(min=1).apply("Log")
    return (frequencies + terms.OPENING_WEIGHT * opening) * weights


def _inputs(nodes: Nodes) -> tuple[Symbol, Symbol]:
    ids, mask = (Symbol(nodes, name, np.int64) for name in (IDS, MASK))
    return ids * mask, mask.astype(np.float32)


def _rows(table: Any, index: Symbol) -> Symbol:
    return index.named(index.nodes.add("Gather", index.nodes.constant(table), index.name))


def _summed(columns: Symbol, values: Symbol, width: int) -> Symbol:
    """(B, width): the values (B, T), each added to its column."""
    zeros = values[:, :1] * np.zeros(width)
    return zeros.apply(
        "ScatterElements", columns.astype(np.int64).name, values.name, axis=1, reduction="add"
    )
