"""Where a label came from, and what it may therefore be used for."""

from collections.abc import Iterable
from typing import Any, NamedTuple

ORIGIN_COLUMN = "origin"
CHECK, TEACHER, FEEDBACK, GROUP, MODEL = "check", "teacher", "feedback", "group", "model"


class _Origin(NamedTuple):
    by_person: bool
    teaches: bool
    is_random: bool


_ORIGINS = {
    **dict.fromkeys(("", "sample"), _Origin(True, True, True)),
    **dict.fromkeys((GROUP, "audit", "search", FEEDBACK), _Origin(True, True, False)),
    # The teacher's checks are drawn at random, but they bound only the disagreement with it.
    **dict.fromkeys((CHECK, TEACHER), _Origin(False, True, False)),
    MODEL: _Origin(False, False, False),
}


def by_person(origin: str) -> bool:
    return _ORIGINS[origin].by_person


def teaches(origin: str) -> bool:
    return _ORIGINS[origin].teaches


def is_random(origin: str) -> bool:
    """Whether a person labelled a random row, so that the label can back an error bound."""
    return _ORIGINS[origin].is_random


def origin_of(cell: Any) -> str:
    """The origin that a cell names. Any other value is the user's own business, and gives ""."""
    name = cell.strip().lower() if isinstance(cell, str) else ""
    return name if name in _ORIGINS else ""


def origin_column(columns: Iterable[str]) -> str | None:
    return next((name for name in columns if name.strip().lower() == ORIGIN_COLUMN), None)
