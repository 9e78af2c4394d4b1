"""Labels as scikit-learn holds several: a matrix of 0 and 1 with a column for each label."""

from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np

from grod.data.cells import counted, plain, quoted
from grod.data.formats.objects import as_items, is_frame
from grod.data.label_lists import are_marks, as_list, marked_positions
from grod.data.labels import label_name
from grod.errors import InputError


def as_labels(y: Any) -> Any:
    """The labels that a caller gave, in a form that can be read twice."""
    return y if y is None or _is_matrix(y) else list(as_items(y, "the labels"))


def indicator_labels(y: Any) -> list[Any] | None:
    """Each column's label if `y` is an indicator matrix: a frame's names, or else positions."""
    if _is_matrix(y):
        marks = _marks(y)
        if marks is None:
            return None
        return [*map(plain, y.columns)] if is_frame(y) else list(range(marks.shape[1]))
    if not isinstance(y, Sequence) and not hasattr(y, "ndim"):
        return None
    rows = [as_list(row) for row in y if row is not None]
    if not all(row is not None and not any(isinstance(x, str) for x in row) for row in rows):
        return None
    return list(range(len(rows[0] or ()))) if are_marks(row or [] for row in rows) else None


def label_rows(y: Any, known: Sequence[Any]) -> list[Any]:
    """A value for each row, which for an indicator matrix is the list of its labels."""
    columns = indicator_labels(y := as_labels(y))
    if columns is None:
        if _is_matrix(y) and (is_frame(y) or _dense(y).dtype.kind in "fiu"):
            raise InputError(f"A matrix of labels may hold only 0 and 1{_first_fault(y)}.")
        return list(y)
    if not _is_matrix(y) and are_labels_0_and_1(filter(None, map(as_list, y)), known):
        return list(y)
    if not is_frame(y) or columns == list(range(len(columns))):
        columns = column_labels(len(columns), known)
    if (marks := _marks(y) if _is_matrix(y) else None) is not None:
        return [[columns[k] for k in np.flatnonzero(row)] for row in marks]
    lists = map(as_list, y)
    return [row and [columns[k] for k in marked_positions(row)] for row in lists]


def are_labels_0_and_1(rows: Iterable[list[Any]], known: Sequence[Any]) -> bool:
    """Among more than two known labels, `[0, 1]` is a list of two, and no row of marks."""
    return len(known) > 2 and all(sorted(map(str, row)) == ["0", "1"] for row in rows)


def column_labels(width: int, known: Sequence[Any]) -> list[Any]:
    """What unnamed columns stand for: the `known` labels in order, or else their positions."""
    if len(known) == width:
        return list(known)
    names = [label_name(name) or "" for name in known]
    if all(name.isdecimal() and int(name) < width for name in names):
        return list(range(width))
    raise InputError(
        f"The labels are marks in {counted(width, 'column')}, where {len(known):,} are needed: one "
        "for each known label. Give lists of labels, or a table whose columns name them."
    )


def _is_matrix(y: Any) -> bool:
    shape: tuple[int, ...] = getattr(y, "shape", ())
    return len(shape) == 2 and shape[1] > 1 and not hasattr(y, "column_names")


def _dense(y: Any) -> np.ndarray:
    if is_frame(y):
        return np.asarray(y.to_numpy(dtype=object, na_value=None))
    return np.asarray(y.toarray() if hasattr(y, "toarray") else y)


def _marks(y: Any) -> np.ndarray | None:
    values = _dense(y)
    return np.equal(values, 1) if values.dtype.kind in "fiubO" and _valid(values).all() else None


def _valid(values: np.ndarray) -> np.ndarray:
    return np.asarray((values == 0) | (values == 1))


def _first_fault(y: Any) -> str:
    values = _dense(y)
    row, column = np.argwhere(~_valid(values))[0]
    name = y.columns[column] if is_frame(y) else column
    return f", but row {row + 1} has {quoted(values[row, column])} in the column {quoted(name)}"
