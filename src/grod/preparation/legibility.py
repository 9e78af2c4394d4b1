"""Find the texts in which there is nothing to read: only symbols, numbers or random letters."""

from __future__ import annotations

import re
import unicodedata
import zlib
from collections.abc import Collection, Iterable
from functools import cached_property

NUMBER = "#"
# A shorter run of letters may be an abbreviation.
SHORTEST_RANDOM = 4
# Random letters make this share of triples, or more, that no word of the vocabulary has.
ODD_TRIPLES = 0.4
_TOKEN = re.compile(r"[^\W_]+")
_REPEATS = re.compile(r"(.)\1+")


class Legibility:
    def __init__(self, known: Collection[str], vocabulary: Collection[str]) -> None:
        self._known, self._vocabulary = known, vocabulary

    def marks(self, text: str) -> set[str]:
        """What a text with no word in it is made of. For any other text, nothing.

        Every number is one mark. A symbol is itself, and a run of random letters is its hash.
        """
        marks = set()
        for found in _TOKEN.finditer(text):
            if (token := found[0].lower()).isdecimal():
                marks.add(NUMBER)
            elif token not in self._known and self._is_random(token):
                marks.add(f"{zlib.crc32(token.encode()):08x}")
            else:
                return set()
        marks |= symbols(text)
        return set() if any(mark in self._known for mark in marks) else marks

    def _is_random(self, token: str) -> bool:
        if not (self._vocabulary and token.isascii() and token.isalpha()):
            return False
        if len(letters := _REPEATS.sub(r"\1", token)) < SHORTEST_RANDOM:  # As in "hmmmm".
            return False
        triples = list(_triples(letters))
        return sum(each not in self._usual for each in triples) >= ODD_TRIPLES * len(triples)

    @cached_property
    def _usual(self) -> set[str]:
        return set(_triples(_REPEATS.sub(r"\1", " ".join(self._vocabulary))))


def symbols(text: str) -> set[str]:
    """Emoji and their like. One that is newer than this Python is "Cn"."""
    found = () if text.isascii() else set(text)
    return {each for each in found if unicodedata.category(each) in ("So", "Cn")}


def _triples(letters: str) -> Iterable[str]:
    padded = f" {letters} "
    return map("".join, zip(padded, padded[1:], padded[2:], strict=False))
