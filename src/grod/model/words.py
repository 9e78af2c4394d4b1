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


def deciding_words(
    text: str, guess: int, unknown: bool, decide: Callable[[list[str]], Decisions]
) -> list[dict[str, Any]]:
    """The words whose removal most weakens the decision, with their shares of the total.

    For a label, that is its log odds against the next class. For "unknown", it is the score.
    """
    text = text[:LONGEST_TEXT]
    # Scripts that are written without spaces count each character as a word.
    spaceless = "\u0e00-\u0eff\u3040-\u30ff\u3400-\u9fff"
    words = list(islice(re.finditer(rf"[{spaceless}]|[^\s{spaceless}]+", text), MOST_WORDS))
    if len(words) < 2:
        return [{"word": word[0], "weight": 1.0} for word in words]
    text = text[: words[-1].end()]
    found = decide([text, *(text[: w.start()] + text[w.end() :] for w in words)])
    strength = found.ood_scores
    if not unknown:
        logs = np.log(found.probabilities.clip(min=1e-300))
        strength = logs[:, guess] - np.delete(logs, guess, axis=1).max(axis=1)
    # Without its only known word, a text may have no embedding at all.
    drops = np.nan_to_num(strength[0] - strength[1:], nan=0 if unknown else abs(strength[0]))
    drops = drops.clip(min=0)
    shares = drops / max(drops.sum(), 1e-12)
    ranked = np.argsort(-shares, kind="stable")[:SHOWN_WORDS]
    least = min(SMALLEST_SHARE, shares.max())
    return [
        {"word": words[i][0], "weight": float(shares[i])} for i in ranked if shares[i] >= least > 0
    ]
