"""What the readers of other tools' exports share: taking a document apart, or saying what lacks."""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from typing import Any, TypeAlias

from grod.data.cells import quoted
from grod.errors import InputError

Records: TypeAlias = Iterator[dict[str, Any]]

_KINDS = {list: "list", dict: "object", str: "string", int: "number"}


class Malformed(Exception):
    """What an export lacks, as the end of a sentence."""


@contextmanager
def resembling(source: str, format: str) -> Iterator[None]:
    try:
        yield
    except Malformed as error:
        raise InputError(f"{source} resembles the {format} format, but {error}.") from None


def need(holder: Any, path: str, kind: type, where: str = "it") -> Any:
    """A value that the format requires. A message calls it by the last name in its path."""
    value = search(path, holder)
    if not isinstance(value, kind):
        name = re.findall(r"\w+", path)[-1]
        raise Malformed(f"{where} has no {quoted(name)} {_KINDS[kind]}")
    return value


def search(path: str, holder: Any) -> Any:
    """The value at a JMESPath, or None where the holder has another shape."""
    if path.isidentifier() or not path:  # Most paths are one key, and are followed for every row.
        return holder.get(path) if path and isinstance(holder, dict) else None
    import jmespath

    try:
        return jmespath.search(path, holder, _options())
    except jmespath.exceptions.JMESPathTypeError:
        return None


@cache
def _options() -> Any:
    from jmespath import Options, functions

    class Ours(functions.Functions):
        @functions.signature({"types": []}, {"types": [], "variadic": True})
        def _func_has(self, holder: Any, *keys: str) -> bool:
            return has(holder, *keys)

        @functions.signature({"types": []})
        def _func_entries(self, holder: Any) -> Any:
            is_object = isinstance(holder, dict)
            return [{"key": k, "value": v} for k, v in holder.items()] if is_object else None

    return Options(custom_functions=Ours())


def has(holder: Any, *keys: str) -> bool:
    """Whether an object has any of the keys. For a list, whether any object in it does."""
    holders = holder if isinstance(holder, list) else [holder]
    return any(key in each for each in holders if isinstance(each, dict) for key in keys)
