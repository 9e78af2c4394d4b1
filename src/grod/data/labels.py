"""Class names: one spelling for each class."""

import re
import unicodedata
from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from typing import Any

from grod.data.cells import is_number, listing, plain, quoted, valid_unicode
from grod.data.limits import MAX_LABEL_CHARS
from grod.errors import InputError

# Only zeros are cut: 1.10 and 1.1 may be two sections of a catalogue, and 007 is not 7.
_WHOLE_NUMBER = re.compile(r"(-?(?:0|[1-9]\d*))(?:\.0+|,00?)")
_INVISIBLE = dict.fromkeys(map(ord, "\u200b\u200e\u200f\u2060\ufeff"))
_ACCENTS_AND_PUNCTUATION = re.compile(r"""[\u0300-\u036f\s_\-.,;:!?'"\u2018-\u201d\u3002]""")


def fold(text: str) -> str:
    """Text without its case, spacing and choice of Unicode form."""
    if not text.isascii():
        text = unicodedata.normalize("NFC", text.translate(_INVISIBLE))
    return " ".join(text.casefold().split())


def label_name(value: Any) -> str | None:
    """The class that a cell names. 1, 1.0 and "1" are all "1"; a blank or NaN is None."""
    value = plain(value)
    if value is None:
        return None
    if isinstance(value, float) and value.is_integer():
        return str(int(value))
    text = value.decode(errors="replace") if isinstance(value, bytes) else str(value)
    text = " ".join(valid_unicode(text).translate(_INVISIBLE).split())
    whole = _WHOLE_NUMBER.fullmatch(text)
    return whole[1] if whole else text or None


def one_label(value: Any) -> Any:
    """A list's only label, or None if it is empty. Several stay a list."""
    if getattr(value, "ndim", 0):
        value = value.tolist()
    if isinstance(value, list | tuple | set | frozenset):
        return next(iter(value), None) if len(set(map(str, value))) <= 1 else list(value)
    return value


def checked_label(value: Any) -> str:
    """As `label_name`, for a name that is to become a class. Raises InputError with the reason."""
    name = label_name(value)
    if name is None:
        raise InputError("the label is empty")
    if len(name) > MAX_LABEL_CHARS:
        raise InputError(f"the label is longer than the limit of {MAX_LABEL_CHARS:,} characters")
    return name


def label_key(value: Any) -> str:
    """Equal for two spellings of one class."""
    return fold(label_name(value) or "")


def merge_labels(spellings: Sequence[str]) -> tuple[list[str], dict[str, list[str]]]:
    """Each row's class, by its commonest spelling, and the classes that had several spellings."""
    groups = defaultdict(list)
    for spelling, _ in Counter(spellings).most_common():
        groups[label_key(spelling)].append(spelling)
    classes = {label_name(group[0]) or "": group for group in groups.values()}
    names = {spelling: name for name, group in classes.items() for spelling in group}
    merged = {name: group for name, group in classes.items() if len(group) > 1}
    return [names[spelling] for spelling in spellings], merged


def match_labels(labels: Sequence[Any], known: Sequence[Any]) -> list[int]:
    """Each label's index in `known`, by name, or -1 if it is not there."""
    indices = {label_key(name): index for index, name in enumerate(known)}
    return [indices.get(label_key(label), -1) for label in labels]


def lookalikes(new_labels: Iterable[str], known_labels: Iterable[str]) -> dict[str, str]:
    """Each new class that looks like a known class or an earlier new one, and that class.

    They differ only in punctuation, accents or the width of their letters, as `EMI.` and `EMI` do.
    """
    classes = {label_key(name): name for name in dict.fromkeys(known_labels)}
    by_outline = {_outline(key): name for key, name in reversed(classes.items())}
    found = {}
    for name in dict.fromkeys(new_labels):
        key = label_key(name)
        is_new = key not in classes and _outline(key)
        if is_new and (first := by_outline.setdefault(_outline(key), name)) != name:
            found[name] = first
        classes[key] = name
    return found


def describe_lookalikes(found: dict[str, str]) -> str:
    pairs = listing(f"{quoted(new)} and {quoted(known)}" for new, known in found.items())
    return f"these look alike, but are separate classes: {pairs}. If they are one, spell them alike"


def _outline(key: str) -> str:
    key = unicodedata.normalize("NFKD", key).casefold()
    return key if is_number(key) else _ACCENTS_AND_PUNCTUATION.sub("", key)
