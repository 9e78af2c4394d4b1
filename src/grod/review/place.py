"""What a tab is looking at. The page keeps it in its address."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any, Literal

from grod.errors import InputError

View = Literal["messages", "labels", "classes", "groups", "teach", "suspects", "sample", "apply"]
PAGE_ROWS = 48


class OutOfDate(InputError):
    """The page asked for something from a stale revision."""

    def __init__(self) -> None:
        super().__init__("This page was behind, so that was not done. It is up to date now.")


@dataclass(frozen=True)
class Place:
    view: View | None = None  # with none, the screen to begin on
    at: int | None = None  # a group, a suspect or a list's page. With none, the first left to do.
    pages: int = 1  # of a group's members
    words: str = ""
    meaning: str = ""  # a text to look for the like of
    like: int | None = None  # or an input's digest
    label: str = ""  # a class, to filter by or to show
    decision: Literal["", "routed", "unknown", "ungrouped"] = ""
    by: Literal["", "model", "teacher", "feedback", "you", "sample", "disputed"] = ""
    upto: int | None = None  # the rows that the list began with, so that new ones do not shift it


def paged(items: Any, place: Place) -> tuple[Any, dict[str, int]]:
    """A list's page, and what the page says of the list."""
    pages = max(-(-len(items) // PAGE_ROWS), 1)
    at = min(max(place.at or 0, 0), pages - 1)
    about = {"at": at, "pages": pages, "total": len(items)}
    return items[at * PAGE_ROWS : (at + 1) * PAGE_ROWS], about
