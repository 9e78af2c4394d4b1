"""A text as a model reads it."""

from __future__ import annotations

from collections.abc import Iterable
from typing import Any

import numpy as np


class PreparedText(str):
    """Embedders and fingerprints see the text itself. Digests and previews are of what was `given`.

    So it can stand in an `Examples` for the user's text, through any subset or join.
    """

    given: str
    unreadable: bool

    @classmethod
    def of(cls, text: str, given: str, unreadable: bool = False) -> str:
        if text == given and not unreadable:
            return given
        prepared = cls(text)
        prepared.given, prepared.unreadable = given, unreadable
        return prepared


def as_given(text: str) -> str:
    return text.given if isinstance(text, PreparedText) else text


def unreadable_rows(inputs: Iterable[Any]) -> np.ndarray:
    """(N,): whether each prepared input has nothing in it that the model can read."""
    return np.array([isinstance(x, PreparedText) and x.unreadable for x in inputs], dtype=bool)
