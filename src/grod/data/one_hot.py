"""Labels that are written as a column of 0 and 1 for each class."""

import re
from collections.abc import Sequence
from typing import Any

from grod.data import names
from grod.data.cells import quoted
from grod.data.labels import label_key
from grod.errors import InputError

_MARKS = {"1": True, "true": True, "0": False, "false": False, "": False}
_WITH_EXPONENT = re.compile(r"[01](\.0*)?e[+-]?0+")


def is_mark(value: Any) -> bool:
    return _mark(value) is not None


def is_set(value: Any) -> bool:
    return bool(_mark(value))


def _mark(value: Any) -> bool | None:
    """NumPy's `savetxt` writes 1 as 1.000000e+00."""
    key = label_key(value)
    return _MARKS.get(key[0] if _WITH_EXPONENT.fullmatch(key) else key)


def class_names(columns: Sequence[str], joiners: str) -> dict[str, str]:
    """Each column's class, without the prefix that pandas' `get_dummies` gives it."""
    prefix = re.split(f"(?<=[{joiners}])", columns[0])[0]
    shared = all(name.startswith(prefix) and name != prefix for name in columns)
    cut = len(prefix) if shared and names.rank(prefix, names.LABEL_NAMES) is not None else 0
    # Roboflow has a column for the images that are in no class.
    return {name: name[cut:] for name in columns if name != "Unlabeled"}


def marked_classes(cells: dict[str, Any], classes: dict[str, str]) -> list[str]:
    found = []
    for column, name in classes.items():
        if (cell := cells.get(column)) == "0":  # Nearly every cell, so spared the folding.
            continue
        if not is_mark(cell):
            raise InputError(f"its column {quoted(column)} holds neither 0 nor 1")
        if is_set(cell):
            found.append(name)
    return found
