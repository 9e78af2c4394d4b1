"""The tables that the docs copy."""

from collections.abc import Iterable


def markdown_table(rows: Iterable[list[str]]) -> str:
    """The first row is the header."""
    header, *body = (f"| {' | '.join(row)} |" for row in rows)
    return "\n".join([header, "|---" * (header.count(" | ") + 1) + "|", *body])
