"""Findings as aligned text, in which users' own text cannot act on the terminal."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from grod._util.terminal import aligned

EXCERPT_WIDTH = 70


def excerpt(entry: Mapping[str, Any]) -> str:
    """The beginning of an entry's `text`, or its `path`."""
    text = entry.get("text", "")
    short = text if len(text) <= EXCERPT_WIDTH else text[: EXCERPT_WIDTH - 1] + "…"
    return short or entry.get("path", "")


def section(
    title: str, header: Sequence[str], rows: Sequence[Sequence[Any]], limit: int
) -> Iterator[str]:
    """A title and the first rows, or nothing if there are none. `>name` aligns to the right."""
    if not rows:
        return
    yield from ("", title)
    names = [name.lstrip(">") for name in header]
    yield from aligned([names, *rows[:limit]], [name[0] == ">" for name in header])
    yield from more(len(rows) - limit)


def more(count: int) -> Iterator[str]:
    if count > 0:
        yield f"  and {count:,} more, which --json lists"
