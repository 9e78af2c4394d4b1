"""Lists of labels, as Python holds them and as programs print them into cells."""

import ast
import json
import re
from collections.abc import Iterable
from contextlib import suppress
from typing import Any

from grod.data.cells import is_number, plain

_QUOTED = r"""'(?:[^'\\]|\\.)*'|"(?:[^"\\]|\\.)*\""""
_NUMPY_SCALAR = re.compile(rf"np\.\w+\(({_QUOTED}|[\w.+-]+)\)")
# NumPy prints no commas.
_QUOTED_ITEMS = re.compile(rf"(?:(?:{_QUOTED})[\s,]*)+")
_BARE_ITEM = re.compile(rf"\s*({_QUOTED}|[^,]+)")
_MARKS = {"0": False, "0.": False, "0.0": False, "1": True, "1.": True, "1.0": True}
_MARKS |= {"false": False, "true": True}


def as_list(value: Any) -> list[Any] | None:
    """The items of a list, tuple, set or array, or None for anything else."""
    if getattr(value, "ndim", 0):
        value = value.tolist()
    if isinstance(value, set | frozenset):
        value = sorted(value, key=str)
    return [*map(plain, value)] if isinstance(value, list | tuple) else None


def listed(value: Any) -> list[Any] | None:
    """As `as_list`, and also a list that was printed by JSON, Python, NumPy or PostgreSQL."""
    if not isinstance(value, str):
        return as_list(value)
    text = value.strip()
    if text in ("set()", "()"):
        return []
    if (ends := text[:1] + text[-1:]) not in ("[]", "{}", "()"):
        return None
    with suppress(ValueError, RecursionError):
        parsed = json.loads(text)
        # Label Studio's CSV has {"choices": [...]}.
        return as_list(parsed.get("choices", parsed or []) if isinstance(parsed, dict) else parsed)
    body = _NUMPY_SCALAR.sub(r"\1", text[1:-1]).strip()
    if _QUOTED_ITEMS.fullmatch(body):
        return [*map(_unquoted, re.findall(_QUOTED, body))]
    if all(map(is_number, numbers := body.replace(",", " ").split())):
        return [*numbers] if ends != "()" or "," in body else None
    if ends == "()" or re.search(r"[\[\]{}]", body):  # As in "(unknown)" and "[bug] [ui]".
        return None
    return [_unquoted(item.strip()) for item in _BARE_ITEM.findall(body)]


def _unquoted(item: str) -> str:
    with suppress(SyntaxError, ValueError):
        if re.fullmatch(_QUOTED, item):
            return str(ast.literal_eval(item))
    return item


def are_marks(rows: Iterable[list[Any]]) -> bool:
    """Whether lists are an indicator matrix's rows: of one length, and nothing but 0 and 1."""
    widths = set()
    for row in rows:
        widths.add(len(row))
        if len(widths) > 1 or not all(str(item).lower() in _MARKS for item in row):
            return False
    return min(widths, default=0) > 1


def marked_positions(row: list[Any]) -> list[int]:
    return [i for i, item in enumerate(row) if _MARKS[str(item).lower()]]
