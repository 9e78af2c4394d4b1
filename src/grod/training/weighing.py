"""Give long texts a view of their words, and choose its weight from left-out votes."""

from __future__ import annotations

import logging
import math
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import torch

from grod.data.joining import UNKNOWN_LABEL, digests_of, join_examples
from grod.detector.fitting import fit_votes
from grod.embedders.transformer import TransformerEmbedder
from grod.embeddings import Embeddings
from grod.encoders.terms import Terms
from grod.model.bank_rows import bank_of
from grod.training.gain import squared_errors
from grod.training.voting import Embedded

log = logging.getLogger(__name__)

# The view is tried if this share of the texts has more than this many tokens.
LONG_SHARE, LONG_TOKENS = 0.1, 128
ROWS_FOR_TERMS = 5000
# So few that the best of them hardly flatters the rows that chose it.
SHARES = (0.0, 0.25, 0.5, 0.75)
TRIAL_ROWS, FEWEST_JUDGED = 2000, 30


def terms_for(embedder: TransformerEmbedder, texts: Sequence[Any]) -> Terms | None:
    """None for short texts, whose lexical view holds their words well enough."""
    sample = list(dict.fromkeys(texts[:: math.ceil(len(texts) / ROWS_FOR_TERMS)]))
    windows = [
        [first, *map(torch.tensor, embedder.reader.later(text)[0] if truncated else ())]
        for text, first, truncated in zip(sample, *embedder.encoder.prepare(sample), strict=True)
    ]
    long = sum(sum(map(len, each)) > LONG_TOKENS for each in windows)
    return Terms.fit(windows) if long >= LONG_SHARE * len(sample) else None


def weighed(
    embedder: TransformerEmbedder, parts: Sequence[Embedded], trained: np.ndarray | None
) -> TransformerEmbedder:
    """With the words' share under which left-out votes have the least squared error.

    The pretrained view stands in for a tuned one, so that every row can be judged. Without it, rows
    that the encoder `trained` on vote but are not judged, since their own labels shaped them.
    """
    untuned = embedder
    if embedder.views.pretrained:
        parts = [(each, views.adding(top=views["pretrained"])) for each, views in parts]
        untuned, trained = replace(embedder, tuned_share=0.0), None
    examples = join_examples([examples for examples, _ in parts])
    keys = digests_of(examples)
    seen = np.isin(keys, keys[:0] if trained is None else trained)
    # Each kind of row takes turns, in the order of the digests, which is as good as random.
    turns = np.empty(len(keys))
    for kind in (np.flatnonzero(seen), np.flatnonzero(~seen)):
        turns[kind[keys[kind].argsort()]] = np.arange(len(kind))
    rows = turns.argsort(kind="stable")[:TRIAL_ROWS]
    sample, views = examples.subset(rows), Embeddings.join([views for _, views in parts]).take(rows)
    labels = sorted(sample.class_counts.keys() - {UNKNOWN_LABEL})
    bank = bank_of(embedder, sample, views, labels, training_digests=trained)
    first = bank.groups[0]
    judged = ~bank.is_trained_on(bank.families, bank.digests)[first]
    classes = bank.classes[first][judged]
    marks = None if bank.marks is None else bank.marks[first][judged]

    def error(share: float) -> float:
        weights = replace(untuned, words_share=share).view_weights
        votes = fit_votes(replace(bank, view_weights=weights))[1][judged]
        return float(squared_errors(votes, classes, marks).sum())

    share = min(SHARES, key=error) if len(classes) >= FEWEST_JUDGED else 0.0
    if not share:
        return replace(embedder, terms=None)
    log.info(f"The texts are long, and left-out votes give their words a weight of {share}.")
    return replace(embedder, words_share=share)
