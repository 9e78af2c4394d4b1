"""Python lists and pandas frames."""

import os
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

from grod.data.cells import is_blank, plain
from grod.data.examples import Modality
from grod.data.inputs import is_image_name, is_image_object, is_vector
from grod.data.label_lists import are_marks, as_list, marked_positions
from grod.data.table import Request, Row, Table, unique_names
from grod.errors import InputError


def is_frame(value: Any) -> bool:
    return hasattr(type(value), "itertuples")


def is_dataset(value: Any) -> bool:
    """A Hugging Face dataset, or a dict of them, recognised without importing the library."""
    ours = any(kind.__module__.startswith("datasets.") for kind in type(value).__mro__)
    return ours and hasattr(type(value), "cast_column")


def is_table_object(value: Any) -> bool:
    return is_frame(value) or is_dataset(value)


def is_matrix_frame(value: Any) -> bool:
    """Whether it is a frame with a number in every column, whose rows are then vectors."""
    return is_frame(value) and value.shape[1] > 1 and all(t.kind in "fiub" for t in value.dtypes)


def frame_table(frame: Any, request: Request) -> Table:
    named = request.labelled or request.text_columns or request.vector_column
    if not named and request.modality in (None, "vector") and is_matrix_frame(frame):
        return list_table(list(as_inputs(frame, "", "vector")), None, "vector", "the data frame")
    columns = unique_names(frame.columns)
    rows = (
        Row(number, dict(zip(columns, map(plain, values), strict=True)))
        for number, values in enumerate(frame.itertuples(index=False, name=None), 1)
    )
    return Table("the data frame", columns, rows, {"format": "pandas"})


def as_inputs(values: Any, what: str, modality: Modality | None) -> Iterable[Any]:
    """As `as_items`, but a numeric frame or a sparse matrix gives its rows."""
    if is_matrix_frame(values):
        return values.to_numpy(dtype="float64", na_value=float("nan"))
    if hasattr(type(values), "toarray"):
        return values.toarray()
    if modality == "vector" and is_vector(values):
        raise InputError(f"Expected a list for {what}, but got a single vector. Put it in a list.")
    return as_items(values, what)


def as_items(values: Any, what: str) -> Iterable[Any]:
    """Refuse what Python would iterate over in a way that the caller did not mean."""
    if is_frame(values) and len(values.columns) == 1:
        return values.iloc[:, 0]
    if is_table_object(values):
        raise InputError(f"Expected one column for {what}, but got a whole table.")
    if isinstance(values, str | bytes | os.PathLike) or not isinstance(values, Iterable):
        raise InputError(
            f"Expected a list for {what}, but got a single {type(values).__name__}. "
            "Put it in a list: [value]."
        )
    if isinstance(values, Mapping | set | frozenset):
        raise InputError(f"Expected a list for {what}, but got a {type(values).__name__}.")
    if hasattr(values, "to_pylist"):
        return values.to_pylist()
    kind = getattr(values, "features", None)
    if class_names := getattr(getattr(kind, "feature", kind), "names", None):
        return [class_name(index, class_names) for index in values]
    shape: tuple[int, ...] = getattr(values, "shape", ())
    if len(shape) == 2 and shape[1] == 1:
        return [row[0] for row in values]
    if len(shape) == 3 and shape[2] in (3, 4):
        raise InputError(f"Expected a list for {what}, but got a single image. Put it in a list.")
    return values


def class_name(index: Any, names: list[str]) -> Any:
    """Hugging Face stores a class as its index, and an unlabelled row as -1."""
    if (indices := as_list(index)) is not None:
        if len(indices) == len(names) > 2 and are_marks([indices]):
            indices = marked_positions(indices)
        found = [class_name(each, names) for each in indices]
        return None if None in found else found
    index = plain(index)
    return names[index] if isinstance(index, int) and 0 <= index < len(names) else None


def list_table(
    inputs: list[Any], labels: list[Any] | None, modality: Modality | None, source: str
) -> Table:
    if labels is not None and len(labels) != len(inputs):
        raise InputError(
            f"There are {len(inputs):,} inputs but {len(labels):,} labels; the numbers must match."
        )
    rows = (
        Row(i + 1, {"input": value, "label": None if labels is None else labels[i]})
        for i, value in enumerate(inputs)
    )
    fixed = ("input", None if labels is None else "label", modality or _guess_modality(inputs))
    return Table(source, ["input", "label"], rows, {"format": "list"}, fixed=fixed)


def _guess_modality(inputs: list[Any]) -> Modality:
    present = [value for value in inputs if not is_blank(plain(value))]
    if 2 * sum(map(is_vector, present)) > len(present):
        return "vector"
    objects = sum(isinstance(value, Path) or is_image_object(value) for value in present)
    names = [value for value in present if isinstance(value, str) and is_image_name(value)]
    # A few missing files do not turn a list of paths into a list of sentences.
    found = objects or any(os.path.isfile(os.path.expanduser(name)) for name in names)
    return "image" if found and 2 * (objects + len(names)) > len(present) else "text"
