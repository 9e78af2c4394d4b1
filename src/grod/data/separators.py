"""Find what stands between the labels in a cell, without taking one name for several."""

import logging
import re
from collections import Counter, defaultdict
from collections.abc import Collection, Iterable

from grod.data.cells import is_number, quoted
from grod.data.label_lists import listed
from grod.data.label_sets import SEPARATOR
from grod.data.labels import label_key
from grod.errors import InputError, option

log = logging.getLogger(__name__)

# Names seldom hold these.
_SURE = (SEPARATOR, ";", "\n", "\t")
# These separate where the parts are labels elsewhere too.
_LIKELY = (",", "+", "#")
# Names hold these, and spaces, so often that they are never taken unasked.
_POSSIBLE = ("/", "&")
_EUROPEAN_WHOLE_NUMBER = re.compile(r"\d+,00?")


def split_names(cell: str, separator: str | None) -> list[str]:
    parts = [cell] if separator is None else cell.split(None if separator == " " else separator)
    return [name for part in parts if (name := part.strip())]


def find_separator(
    cells: Iterable[str], known: Collection[str], preferred: str | None, source: str, spaces: bool
) -> str | None:
    """`known` are the keys of names that are surely whole. None if every cell is one name.

    Without `spaces`, those are taken to be part of the names.
    """
    names = [cell.strip() for cell in dict.fromkeys(cells) if label_key(cell) not in known]
    if all(map(_EUROPEAN_WHOLE_NUMBER.fullmatch, names)):
        return None
    # Beside another separator, a space is only padding.
    first = [preferred] if preferred and preferred != " " else []
    found = _first_in(names, [*first, *_SURE])
    if found is None and spaces and preferred == " " and not _first_in(names, [","]):
        found = _first_in(names, [" "])
    if found is None:
        return _unsure_separator(names, known, source, spaces)
    rest = list(dict.fromkeys(part for name in names for part in split_names(name, found)))
    whole = {*known, *map(label_key, rest)}
    for mark in (*_SURE, ","):
        for name in rest:
            parts = [*map(label_key, split_names(name, mark))]
            if mark != SEPARATOR and parts[1:] and whole.issuperset(parts) and not _is(name, known):
                raise InputError(
                    f"{source}: both {quoted(found)} and {quoted(mark)} seem to separate labels, "
                    f"as in {quoted(name)}. Use one throughout, or name it with "
                    f"{option('label_separator')}."
                )
    return found


def _is(name: str, known: Collection[str]) -> bool:
    return label_key(name) in known


def _first_in(names: list[str], marks: Iterable[str]) -> str | None:
    return next((mark for mark in marks if any(mark in name for name in names)), None)


def _unsure_separator(
    names: list[str], known: Collection[str], source: str, spaces: bool
) -> str | None:
    alone = {*known, *map(label_key, names)}
    for mark in (*_LIKELY, *_POSSIBLE, *" " * spaces):
        cut = {name: {*map(label_key, split_names(name, mark))} for name in names}
        uses = Counter([*known, *(key for keys in cut.values() for key in keys)])
        several = {name: keys for name, keys in cut.items() if len(keys) > 1}
        if not several:
            continue
        recurs = [uses[key] > 1 for keys in several.values() for key in keys]
        proven = [name for name, keys in several.items() if keys <= alone]
        example = quoted(next(iter(proven or several)))
        # More cells than names are combinations.
        mostly = 2 * sum(recurs) > len(recurs) and (mark == "," or proven or len(cut) > len(uses))
        if mostly and mark in _LIKELY:
            return mark
        if mark == "," and not any(recurs):
            log.warning(
                f"{source}: {example} is read as one label, since its parts occur nowhere else. If "
                f"it is several, say so with {_choice(mark)}."
            )
        elif mostly or mark == ",":
            raise InputError(
                f"{source}: cannot tell whether {example} is one label or several. Give "
                f"{_choice(mark)} to split such cells, or {_choice(SEPARATOR)} to keep them whole."
            )
    return None


def _choice(mark: str) -> str:
    flag = option("label_separator")
    return f"{flag} {mark!r}" if flag.startswith("-") else f"{flag}={mark!r}"


def cells_with_several(cells: Collection[str], known: Iterable[str]) -> set[str]:
    """The cells of data read with one label a row that are evidently several.

    Such a cell is a printed list, or its parts are classes too, or they recur in a way that the
    levels of a path such as `card|lost` do not.
    """
    lists = {cell: listed(cell) for cell in cells}
    parts = {
        cell: [*map(label_key, items if items is not None else re.split("[,;|]", cell))]
        for cell, items in lists.items()
    }
    classes = {*map(label_key, known), *(keys[0] for keys in parts.values() if len(keys) == 1)}
    uses = Counter(key for keys in parts.values() for key in set(keys))
    leads = defaultdict(set)
    for keys in parts.values():
        for position, key in enumerate(keys if keys[1:] else ()):
            leads[key].add(position == 0)

    def is_several(cell: str, keys: list[str]) -> bool:
        if lists[cell] is not None and re.search("['\"]", cell):
            return True
        shuffled = all(uses[key] > 1 for key in keys) and any(len(leads[k]) > 1 for k in keys)
        return (classes.issuperset(keys) or shuffled) and not is_number(cell)

    whole = set(map(label_key, known))
    return {
        cell
        for cell, keys in parts.items()
        if len(set(keys)) > 1 and not _is(cell, whole) and is_several(cell, keys)
    }


def possible_names(value: object, separators: Iterable[str | None] = ()) -> list[object]:
    """Whatever may be a label in a cell, before its separator is known."""
    if (items := listed(value)) is not None or not isinstance(value, str):
        return [value] if items is None else items
    marks = (*filter(None, separators), *_SURE, *_LIKELY)
    return [value, *(x for mark in marks if mark in value for x in split_names(value, mark))]
