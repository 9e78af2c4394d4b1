"""Show users' text in a terminal without letting it act on the terminal."""

import json
import re
from collections.abc import Iterator, Sequence

# Control codes, line separators, direction marks and overrides, and lone surrogates.
_UNSAFE = re.compile(
    r"[\x00-\x1f\x7f-\x9f\u061c\u200e\u200f\u2028-\u202e\u2066-\u2069\ud800-\udfff]"
)


def printable(text: str) -> str:
    r"""One line in which every control code is spelled out, as in `\x1b` or `\n`."""
    return _UNSAFE.sub(lambda match: match[0].encode("unicode_escape").decode(), text)


def aligned(rows: Sequence[Sequence[object]], to_right: Sequence[bool]) -> Iterator[str]:
    """Indented lines of printable cells, in columns. A wide character counts as two."""
    from rich.cells import cell_len

    lines = [[printable(str(cell)) for cell in row] for row in rows]
    widths = [max(map(cell_len, column)) for column in zip(*lines, strict=True)]
    for line in lines:
        gaps = (" " * (width - cell_len(cell)) for cell, width in zip(line, widths, strict=True))
        cells = zip(to_right, line, gaps, strict=True)
        padded = (gap + cell if right else cell + gap for right, cell, gap in cells)
        yield ("  " + "  ".join(padded)).rstrip()


def printable_json(value: object, indent: int | None = None) -> str:
    """JSON that keeps letters of every script readable and escapes every control code."""
    text = json.dumps(value, ensure_ascii=False, indent=indent, default=str)
    # Line breaks inside strings are escaped already, so those that remain are the layout.
    return _UNSAFE.sub(lambda match: "\n" if match[0] == "\n" else f"\\u{ord(match[0]):04x}", text)
