"""Mend a word that nobody knows to the known one that it is likeliest to be a slip for."""

from __future__ import annotations

import re
from collections.abc import Iterator, Mapping, Sequence
from functools import cache, cached_property, lru_cache
from itertools import islice
from string import ascii_lowercase

# The shortest typo that is mended by any edit, to a word of the vocabulary, and in any other way.
# The shorter a word is, the more neighbours it has.
SHORTEST, SHORTEST_FOR_VOCABULARY, LONG = 4, 5, 7
# Further down, an English vocabulary has names, fragments and the words of other languages.
EVERYDAY_WORDS = 8000
# The dictionary's count for words such as "pice", which are likelier to be a typo of an own word.
RARE_COUNT = 50
MOST_SEARCHES = 100  # in one text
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
        self.everyday = {*own_words, *vocabulary[:EVERYDAY_WORDS]}
        self._meant = lru_cache(maxsize=2**14)(self._search)

    def mend(self, text: str) -> str:
        odd = (word for word in prose_words(text) if word[0].lower() not in self.everyday)
        pieces, done = [], 0
        for word in islice(odd, MOST_SEARCHES):
            typed = word[0]
            meant = self._meant(typed.lower())
            # A sentence may begin with a name.
            if meant and (meant in self._own or typed.islower() or len(typed) >= LONG):
                pieces += [text[done : word.start()], _in_case_of(typed, meant)]
                done = word.end()
        return "".join([*pieces, text[done:]])

    def _search(self, word: str) -> str | None:
        if word in self._vocabulary or len(word) < SHORTEST:  # "oder" may still be "order".
            meant = self._by_dropped_letter.get(word)
            return None if meant is None or is_common_english(word) else meant
        is_contraction = word.endswith("nt") and word[:-2] in self.known  # as "havent" is
        if is_contraction or is_common_english(word):
            return None
        edits = _edits(word)
        near = self.known.intersection(edits)
        near = {each for each in near if sorted(each) == sorted(word)} or near
        if own := near & self._own.keys():
            return _likeliest(word, own, self._own)
        if word in english_words():
            return None
        if not near:
            return self._further(word, edits)
        # A known word with one more letter is often a new word, as "crypto" is.
        near = near - {word[:-1]} if len(word) >= SHORTEST_FOR_VOCABULARY else set()
        return _likeliest(word, near, self._vocabulary)

    def _further(self, word: str, edits: list[str]) -> str | None:
        """A word of the dictionary, two own words run together, or one with a second slip."""
        if len(word) >= LONG:
            # Replacing a letter would make new words into old ones: "birthdate" into "birthrate".
            counts, letters = english_words(), sorted(word)
            real = [e for e in edits if e in counts and e != word[:-1] and is_common_english(e)]
            if real := [e for e in real if len(e) != len(word) or sorted(e) == letters]:
                return max(real, key=counts.__getitem__)
        for at in range(2, len(word) - 1):
            if word[:at] in self._own and word[at:] in self._own:
                return f"{word[:at]} {word[at:]}"
        twice = filter(None, map(self._by_dropped_letter.get, edits if len(word) >= LONG else ()))
        return min(twice, key=self._own.__getitem__, default=None)

    @cached_property
    def _by_dropped_letter(self) -> dict[str, str]:
        words = (word for word in reversed(self._own) if len(word) >= SHORTEST)
        return {w[:at] + w[at + 1 :]: w for w in words for at in range(1, len(w) - 1)}


def _likeliest(typed: str, words: set[str], ranks: Mapping[str, int]) -> str | None:
    """There are few ways to drop a letter, so each is likelier than a given wrong one."""
    return min(words, key=lambda word: (len(word) <= len(typed), ranks[word]), default=None)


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
