"""A small class's name, where it is words, as one more example of the class."""

from __future__ import annotations

import re
from collections import Counter
from dataclasses import replace
from itertools import compress

import numpy as np

from grod.detector.bank import UNKNOWN, Bank
from grod.embedders import Embedder
from grod.embedders.batches import embed_all

# Past this many distinct rows, a name adds nothing.
MOST_ROWS = 30
SHORTEST_ASCII_WORD = 3


def with_class_names(bank: Bank, embedder: Embedder) -> Bank:
    classes = bank.classes[bank.groups[0]]
    sizes = np.bincount(classes[classes != UNKNOWN], minlength=len(bank.labels))
    texts = names_as_text(bank.labels) if embedder.reads_any_text else {}
    small = (name for name, size in zip(bank.labels, sizes, strict=True) if size <= MOST_ROWS)
    names = [name for name in small if name in texts]
    found = embed_all(embedder, [texts[name] for name in names])
    if names and not (usable := np.isfinite(found["top"].sum(axis=1))).all():
        names, found = list(compress(names, usable)), found.take(usable)
    return replace(bank, names=names, name_embeddings=found.only(*bank.embeddings))


def names_as_text(labels: list[str]) -> dict[str, str]:
    """`CardArrival` and `CARD_ARRIVAL` read "card arrival". `17`, `B2` and `class_1` are codes."""
    spaced = (re.sub(r"(?<=[a-z])(?=[A-Z])|[\s_./:|-]+", " ", label) for label in labels)
    texts = [text.strip().lower() for text in spaced]
    words = [tuple(filter(_is_word, re.findall(r"[^\W\d]+", text))) for text in texts]
    uses = Counter(words)
    return {
        label: text
        for label, text, own in zip(labels, texts, words, strict=True)
        if own and uses[own] == 1
    }


def _is_word(letters: str) -> bool:
    return len(letters) >= SHORTEST_ASCII_WORD or not letters.isascii()
