"""Greetings and sign-offs, on lines of their own or at the ends of a message."""

from __future__ import annotations

import re

from grod.preparation.phrases import ADDRESSEES, GREETINGS, phrases

LONGEST, NAME_WORDS = 80, 4
# In a shorter message, such as "no, thanks", the courtesy is much of what is said.
FEWEST_WORDS = 3
_TITLE = r"(?:Mr|Mrs|Ms|Dr|Sr|Sra|Prof)\."
_WHOM = rf"(?: ?(?:{_TITLE}|(?i:{ADDRESSEES})(?!\w)|(?!I\b)[A-ZÀ-ÞА-Я][^\W\d]*+(?:-\w+)?))"
_GREETING = re.compile(rf"(?i:{GREETINGS})\b(?:,?{_WHOM}){{0,5}} ?[,:!.;—–-]*")
_OPENING = re.compile(rf"(?i:{GREETINGS})\b{_WHOM}{{0,4}} ?[,:!.;—–]+\s+")
_NAME_WORD = re.compile(r"[A-ZÀ-ÞА-Я][^\W\d]*(?:[-'.][^\W\d]+)*[.,]?|van|von|de|der|da|di")
_SENTENCE_END = re.compile(r"[.!?] +")


def is_greeting(line: str) -> bool:
    if len(line) > LONGEST or not _GREETING.fullmatch(line):
        return False
    # "Hello, Card Lost" and "HI CANCEL MY ORDER" say something.
    return line[-1] in ",:" or len(line.split()) <= 3


def is_name(text: str) -> bool:
    words = text[:LONGEST].lstrip("-–—~/ ").split()
    return 0 < len(words) <= NAME_WORDS and all(map(_NAME_WORD.fullmatch, words))


def is_sign_off(line: str) -> bool:
    """As in "Kind regards," and "Thanks, Ann Lee"."""
    if len(line) > LONGEST:
        return False
    phrase, name = (*re.split(r" ?[,!.] ?| [-–—] ", line, maxsplit=1), "")[:2]
    name = name.strip("!.,:) ")
    return bool(phrases("signatures").fullmatch(phrase)) and (not name or is_name(name))


def without_courtesies(text: str) -> str:
    """Of "Hi Ann, my parcel is late. Thanks, Bo", the middle is left."""
    opening = _OPENING.match(text[:LONGEST])
    if is_letter := bool(opening and _says_enough(rest := text[opening.end() :])):
        text = rest
    for end in _SENTENCE_END.finditer(text, max(len(text) - LONGEST, 0)):
        message = text[: end.start() + 1].rstrip(". ")
        if is_sign_off(text[end.end() :].strip()) and (is_letter or _says_enough(message)):
            return message
    return text


def _says_enough(text: str) -> bool:
    return len(text.split(maxsplit=FEWEST_WORDS)) >= FEWEST_WORDS
