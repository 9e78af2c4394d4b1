"""A small class's name and description, where they are words, as one more example of the class."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import replace
from itertools import compress

import numpy as np

from grod._util.arrays import unit_length
from grod.data import match_labels
from grod.detector.bank import UNKNOWN, Bank
from grod.embedders import Embedder
from grod.embedders.batches import embed_all
from grod.embeddings import Embeddings
from grod.model.guessing import with_guesses
from grod.model.unrelated import UNRELATED_TEXTS

# Past this many distinct rows, a name adds nothing.
MOST_ROWS = 30
SHORTEST_ASCII_WORD = 3
# A declared name stands in for messages, and the mean of these is more like one than it is alone.
PHRASINGS = ("{}", "{}?", "my {}", "I have a question about {}")
# With fewer known rows than this, a model of declared classes cannot tell what inputs are like.
FEW_ROWS = 30


def with_class_names(
    bank: Bank, embedder: Embedder, descriptions: Mapping[str, str] | None = None
) -> Bank:
    """`descriptions` has every class that the user declared, with "" where there is none."""
    descriptions = descriptions or {}
    sizes = bank.sizes_among(bank.groups[0])
    texts = class_texts(bank.labels, descriptions) if embedder.reads_any_text else {}
    small = (name for name, size in zip(bank.labels, sizes, strict=True) if size <= MOST_ROWS)
    names = [name for name in small if name in texts]
    found = embed_classes(embedder, [texts[name] for name in names])
    if names and not (usable := np.isfinite(found["top"].sum(axis=1))).all():
        names, found = list(compress(names, usable)), found.take(usable)
    unrelated = Embeddings()
    if descriptions and names and len(np.unique(bank.families[bank.classes != UNKNOWN])) < FEW_ROWS:
        unrelated = embed_all(embedder, UNRELATED_TEXTS, warn=False)
        unrelated = unrelated.take(np.isfinite(unrelated["top"].sum(axis=1)))
    views, own = list(bank.embeddings), sizes[match_labels(names, bank.labels)]
    found = with_guesses(names, found.only(*views), bank, own)
    return replace(bank, names=names, name_embeddings=found, unrelated=unrelated.only(*views))


def class_texts(labels: list[str], descriptions: Mapping[str, str]) -> dict[str, dict[str, float]]:
    """The texts that stand for each class, with their shares. A name weighs as a description."""
    names = names_as_text(labels)
    texts = {label: {name: 1.0} for label, name in names.items()}
    for label, description in descriptions.items():
        own = Counter({description: 1.0} if description else {})
        if label in names or not description:
            own.update({each.format(as_words(label)): 1 / len(PHRASINGS) for each in PHRASINGS})
        texts[label] = {text: share / own.total() for text, share in own.items()}
    return texts


def embed_classes(embedder: Embedder, classes: Sequence[Mapping[str, float]]) -> Embeddings:
    """One row for each class: the weighted mean of its texts' embeddings at unit length."""
    found = embed_all(embedder, [text for texts in classes for text in texts])
    if all(len(texts) == 1 for texts in classes):
        return found
    shares = np.array([[share] for texts in classes for share in texts.values()], np.float32)
    starts = np.cumsum([0, *map(len, classes[:-1])])
    return Embeddings(
        {name: np.add.reduceat(shares * unit_length(view), starts) for name, view in found.items()}
    )


def names_as_text(labels: list[str]) -> dict[str, str]:
    """`CardArrival` and `CARD_ARRIVAL` read "card arrival". `17`, `B2` and `class_1` are codes."""
    texts = list(map(as_words, labels))
    words = [tuple(filter(_is_word, re.findall(r"[^\W\d]+", text))) for text in texts]
    uses = Counter(words)
    return {
        label: text
        for label, text, own in zip(labels, texts, words, strict=True)
        if own and uses[own] == 1
    }


def as_words(label: str) -> str:
    return re.sub(r"(?<=[a-z])(?=[A-Z])|[\s_./:|-]+", " ", label).strip().lower()


def _is_word(letters: str) -> bool:
    return len(letters) >= SHORTEST_ASCII_WORD or not letters.isascii()
