"""The steps that are the same for every model: Unicode, mark-up and mail."""

from __future__ import annotations

import re
import unicodedata

from grod.preparation.courtesies import without_courtesies
from grod.preparation.mail import own_words
from grod.preparation.markup import without_markup

# Soft hyphens, zero-width spaces and marks of direction. The joiners stay: they spell words in
# Persian, and emoji.
_INVISIBLE = re.compile("[\u00ad\u034f\u200b\u200e\u200f\u202a-\u202e\u2060\u2066-\u2069\ufeff]")
# Normalising sorts a run of combining marks in quadratic time, so it is done in pieces.
_PIECE = re.compile(r"(?s).{1,256}[^ \n]{0,64}")
_SHOUTING = re.compile(r"(?<=[^\W\d])[!?]{2,9}(?!\S)")


def clean(text: str, keeps_courtesies: bool = False) -> str:
    """The message itself. A step that would leave nothing is skipped."""
    framing = () if keeps_courtesies else (without_courtesies,)
    for step in (without_markup, _plain_characters, own_words, *framing, _calm):
        if (cleaned := step(text)) and not cleaned.isspace():
            text = cleaned
    return text


def _plain_characters(text: str) -> str:
    if "\r" in text:
        text = text.replace("\r\n", "\n").replace("\r", "\n")
    if text.isascii():
        return text
    # NFKC would split this stand-in for an apostrophe into a space and an accent.
    pieces = _PIECE.findall(_INVISIBLE.sub("", text).replace("´", "'"))
    return "".join([unicodedata.normalize("NFKC", piece) for piece in pieces])


def _calm(text: str) -> str:
    """An encoder reads each mark of "!!!" as a word, and they outweigh a short message."""
    if "!" not in text and "??" not in text:
        return text
    return _SHOUTING.sub(lambda marks: "?" if "?" in marks[0] else "", text)
