"""Mend a word that nobody knows to a known one that is one edit away."""

from __future__ import annotations

import re
from collections.abc import Iterator, Mapping, Sequence
from functools import cache, lru_cache
from string import ascii_lowercase

SHORTEST = 4
# The shortest that are mended to a word that the training rows lack. A capital may mark a name.
SHORTEST_FOR_VOCABULARY, SHORTEST_CAPITALISED = 5, 7
# The dictionary's count for words such as "pice", which are likelier to be a typo of an own word.
RARE_COUNT = 50
MOST_MENDS = 100  # in one text
# A word of prose: ASCII letters that are no part of a path, an address, a number or a call.
_WORD = re.compile(
    r"""(?<![^\s("“‘,;!?])(?:[A-Za-z][a-z]{2,23}+|[A-Z]{3,24}+)"""
    r"""(?=[,;!?]|(?:['’]s)?[.:)"”]{0,3}(?!\S))"""
)


class Speller:
    def __init__(self, own_words: Sequence[str], vocabulary: Sequence[str]) -> None:
        """Both are in lower case, with the commoner words first."""
        self._own = {word: rank for rank, word in enumerate(own_words)}
        self._vocabulary = {word: rank for rank, word in enumerate(vocabulary)}
        self.known = self._own.keys() | self._vocabulary.keys()
        self._meant = lru_cache(maxsize=2**14)(self._search)

    def mend(self, text: str) -> str:
        odd = [word for word in prose_words(text) if word[0].lower() not in self.known]
        pieces, done = [], 0
        for word in odd[:MOST_MENDS]:
            typed = word[0]
            meant = self._meant(typed.lower()) if len(typed) >= SHORTEST else None
            is_name = not typed.islower() and len(typed) < SHORTEST_CAPITALISED
            if meant and (meant in self._own or not is_name):
                pieces += [text[done : word.start()], _in_case_of(typed, meant)]
                done = word.end()
        return "".join([*pieces, text[done:]])

    def _search(self, word: str) -> str | None:
        near = self.known.intersection(_edits(word))
        is_contraction = word.endswith("nt") and word[:-2] in self.known  # as "havent" is
        if not near or is_contraction or is_common_english(word):
            return None
        near = {each for each in near if sorted(each) == sorted(word)} or near
        if own := near & self._own.keys():
            return min(own, key=self._own.__getitem__)
        if word in english_words():
            return None
        # A known word with one more letter is often a new word, as "crypto" is.
        near = near - {word[:-1]} if len(word) >= SHORTEST_FOR_VOCABULARY else set()
        return min(near, key=self._vocabulary.__getitem__, default=None)


@cache
def english_words() -> Mapping[str, int]:
    """An encoder has few words whole, so only a dictionary tells "warranty" from a typo."""
    from spellchecker import SpellChecker

    return SpellChecker("en").word_frequency.dictionary


def is_common_english(word: str) -> bool:
    return english_words().get(word, 0) > RARE_COUNT


def prose_words(text: str) -> Iterator[re.Match[str]]:
    """The words that may be mended or learnt. A capital inside a sentence marks a name."""
    is_shouted = text.isupper()
    for word in _WORD.finditer(text):
        if word[0].islower() or is_shouted:
            yield word
        elif word[0].istitle():
            before = text[max(word.start() - 3, 0) : word.start()].rstrip(' "“(')
            if not before or before[-1] in ".!?\n":
                yield word


def _edits(word: str) -> list[str]:
    """With one letter dropped, swapped with the next, replaced or added."""
    cuts = [(word[:at], word[at:]) for at in range(len(word) + 1)]
    found = [left + right[1:] for left, right in cuts[:-1]]
    found += [left + right[1] + right[0] + right[2:] for left, right in cuts[:-2]]
    gaps = cuts + [(left, right[1:]) for left, right in cuts[:-1]]
    return found + [f"{left}{letter}{right}" for left, right in gaps for letter in ascii_lowercase]


def _in_case_of(typed: str, meant: str) -> str:
    return meant.upper() if typed.isupper() else meant.title() if typed.istitle() else meant
