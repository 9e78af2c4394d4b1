"""The lexical view: TF-IDF over the character n-grams of a text's tokens, hashed to a fixed width.

It is a sum of one short list of terms for each token, so it runs from token ids inside an export.
"""

from __future__ import annotations

import math
import unicodedata
import zlib
from collections import Counter
from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np
import torch

from grod.encoders.base import Encoder
from grod.encoders.text import TextEncoder

WIDTH = 512
GRAM_LENGTHS = range(2, 6)
LONGEST_SPELLING = 12
# Weights are whole eighths, which fit a byte and add up exactly in any order.
STEPS_PER_UNIT, LARGEST_WEIGHT = 8, 127
# An n-gram in this many rows or fewer weighs as much as a new one. A bank row's own rare n-grams
# then look the same to it as a new row's do, which leaving one out relies on.
RARE = 2
ROWS_FOR_WEIGHTS = 20_000
# Symbols are looked for in this many characters of each text.
SCANNED_CHARACTERS = 2000


class Lexicon:
    def __init__(self, tokenizer: Any, grams: np.ndarray, weights: np.ndarray) -> None:
        """`weights` has one more entry than `grams`, the last, for every n-gram not among them."""
        self.tokenizer, self.tensors = tokenizer, {"grams": grams, "weights": weights}
        self._weights = dict(zip(grams.tolist(), weights.tolist(), strict=False))
        self._rare_weight = int(weights[-1])
        self._terms: dict[int, np.ndarray] = {}

    @classmethod
    def fit(cls, encoder: Encoder, texts: Sequence[Any]) -> Lexicon:
        """Weigh each n-gram by its inverse document frequency in distinct texts."""
        sample = texts[:: math.ceil(len(texts) / ROWS_FOR_WEIGHTS)]
        rows = {frozenset(ids.tolist()) for ids in encoder.prepare(sample)[0]}
        of_token = {i: _grams(encoder.processor, i) for i in frozenset().union(*rows)}
        counts = Counter(g for ids in rows for g in {g for i in ids for g in of_token[i]})
        grams = sorted(gram for gram, count in counts.items() if count > RARE)
        idf = np.log((len(rows) + 1) / np.array([*map(counts.get, grams), RARE]))
        weights = np.rint(STEPS_PER_UNIT * idf).clip(0, LARGEST_WEIGHT).astype(np.int8)
        return cls(encoder.processor, np.array(grams, dtype=np.int64), weights)

    def embed(self, rows: Iterable[Sequence[int]]) -> np.ndarray:
        """(N, WIDTH) of each text's token ids."""
        terms = (np.concatenate([*map(self._of, ids)]) for ids in rows)
        return np.array([np.bincount(each[:, 0], each[:, 1], WIDTH) for each in terms], np.float32)

    def tables(self) -> tuple[np.ndarray, np.ndarray]:
        """Every token's columns and signed weights (V, M), padded with zeros."""
        terms = [*map(self._of, range(len(self.tokenizer)))]
        padded = np.zeros((len(terms), max(map(len, terms)), 2), np.int16)
        for row, own in zip(padded, terms, strict=True):
            row[: len(own)] = own
        return padded[:, :, 0], padded[:, :, 1].astype(np.int8)

    def _of(self, token: int) -> np.ndarray:
        if token not in self._terms:
            terms = [
                (gram % WIDTH, self._weights.get(gram, self._rare_weight) * (1 - 2 * (gram >> 31)))
                for gram in _grams(self.tokenizer, token)
            ]
            self._terms[token] = np.array(terms, np.int16)
        return self._terms[token]


def _grams(tokenizer: Any, token: int) -> list[int]:
    """Hashes of the n-grams of a token's spelling, without the marks of a word's edge."""
    letters = (tokenizer.convert_ids_to_tokens(token) or "").lstrip("#▁Ġ").lower()
    spelling = f" {letters[:LONGEST_SPELLING]} "
    return [
        zlib.crc32(spelling[start : start + length].encode())
        for length in GRAM_LENGTHS
        for start in range(len(spelling) - length + 1)
    ]


def missing_symbols(encoder: Encoder, texts: Iterable[Any]) -> list[str]:
    """The symbols, such as emoji, that the tokenizer would turn into [UNK]."""
    if not isinstance(encoder, TextEncoder) or encoder.processor.unk_token_id is None:
        return []
    tokenizer, unknown = encoder.processor, encoder.processor.unk_token_id
    characters = {c for text in texts if not text.isascii() for c in text[:SCANNED_CHARACTERS]}
    symbols = sorted(c for c in characters if unicodedata.category(c) == "So")
    return [c for c in symbols if unknown in tokenizer.encode(c, add_special_tokens=False)]


@torch.no_grad()
def add_symbols(encoder: Encoder, texts: Iterable[Any]) -> None:
    """Give each missing symbol a token with [UNK]'s embedding, which the lexical view can see."""
    if not (new := missing_symbols(encoder, texts)):
        return
    tokenizer, unknown = encoder.processor, encoder.processor.unk_token_id
    tokenizer.add_tokens(new)
    table: Any = encoder.continuous_input()[0]
    spare = table.weight[unknown].expand(max(len(tokenizer) - len(table.weight), 0), -1)
    table.weight.data = torch.cat([table.weight, spare])
    table.weight[tokenizer.convert_tokens_to_ids(new)] = table.weight[unknown].clone()
    table.num_embeddings = encoder.backbone.config.get_text_config().vocab_size = len(table.weight)
