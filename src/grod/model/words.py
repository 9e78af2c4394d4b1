"""The words that decided, found by leaving each out in turn."""

from __future__ import annotations

import re
from collections.abc import Callable
from itertools import islice
from typing import Any

import numpy as np

from grod.detector.decisions import Decisions

# A long text is explained by its beginning, which bounds the cost.
MOST_WORDS, SHOWN_WORDS = 48, 5
# Words with less than this share of the total weight are not shown.
SMALLEST_SHARE = 0.1
LONGEST_TEXT = 1000
# Scripts that are written without spaces count each character as a word.
_SPACELESS = "\u0e00-\u0eff\u3040-\u30ff\u3400-\u9fff"
_TOKEN = re.compile(rf"[{_SPACELESS}]|[^\s{_SPACELESS}]+")
_PUNCTUATION = ".,;:!?¿¡…\"'“”‘’«»()[]{}*-–—。、"
# Leaving one of these out moves a score by breaking the grammar, and tells a reader nothing.
_FUNCTION_WORDS = re.compile(
    r"(an?|the|this|that|these|those|some|any|there|i|me|my|we|us|our|you|your|it|its|he|him|his"
    r"|she|her|they|them|their|am|is|are|was|were|be|been|do|does|did|have|has|had|will|would|can"
    r"|could|should|of|to|for|in|on|at|by|with|about|as|and|or|but|so|if|also|just|please"
    r"|what|which|who|how|why|when|where)"
    r"(['’](s|m|d|re|ve|ll))?"
)


def deciding_words(
    text: str, guess: int, unknown: bool, decide: Callable[[list[str]], Decisions]
) -> list[dict[str, Any]]:
    """The words whose removal most weakens the decision, with their shares of the total.

    For a label, that is its log odds against the next class. For "unknown", it is the score.
    """
    tokens = list(islice(_TOKEN.finditer(text[:LONGEST_TEXT]), MOST_WORDS))
    words = _distinct_words(tokens)
    if len(words) < 2:
        return [{"word": word, "weight": 1.0} for word in words]
    text = text[: tokens[-1].end()]
    found = decide([text, *(_without(text, places) for places in words.values())])
    strength = found.ood_scores
    if not unknown and found.multi_label:
        own = found.probabilities[:, guess].clip(1e-12, 1 - 1e-12)
        strength = np.log(own / (1 - own))
    elif not unknown:
        logs = np.log(found.probabilities.clip(min=1e-300))
        strength = logs[:, guess] - np.delete(logs, guess, axis=1).max(axis=1)
    # Without its only known word, a text may have no embedding at all.
    drops = np.nan_to_num(strength[0] - strength[1:], nan=0 if unknown else abs(strength[0]))
    drops = drops.clip(min=0)
    shares, spellings = drops / max(drops.sum(), 1e-12), list(words)
    ranked = np.argsort(-shares, kind="stable")[:SHOWN_WORDS]
    least = min(SMALLEST_SHARE, shares.max())
    return [
        {"word": spellings[i], "weight": float(shares[i])} for i in ranked if shares[i] >= least > 0
    ]


def _distinct_words(tokens: list[re.Match[str]]) -> dict[str, list[tuple[int, int]]]:
    """Each word as it is first spelt, with its places. Function words are a last resort."""
    spellings: dict[str, str] = {}
    places: dict[str, list[tuple[int, int]]] = {}
    for token in tokens:
        if word := token[0].strip(_PUNCTUATION):
            start = token.start() + token[0].index(word)
            first = spellings.setdefault(word.casefold(), word)
            places.setdefault(first, []).append((start, start + len(word)))
    telling = {w: at for w, at in places.items() if not _FUNCTION_WORDS.fullmatch(w.casefold())}
    return telling or places


def _without(text: str, places: list[tuple[int, int]]) -> str:
    for start, end in reversed(places):
        text = text[:start] + text[end:]
    return text
