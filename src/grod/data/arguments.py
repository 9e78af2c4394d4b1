"""Data as Python callers pass it: inputs with their labels, or a table that has both."""

from __future__ import annotations

import os
from collections.abc import Iterable
from typing import Any

from grod.data.cells import plain
from grod.data.examples import Examples, Modality
from grod.data.formats.objects import is_frame
from grod.data.indicators import indicator_labels as indicator_labels
from grod.data.label_lists import as_list
from grod.data.labels import match_labels
from grod.data.reading import examples_from_lists, read_examples
from grod.errors import InputError

_OF_LABELS = {"multi_label", "label_separator", "known"}
_READING = {"text_column", "vector_column", "label_column", "encoding", "prefer", *_OF_LABELS}


def is_whole_data(data: Any) -> bool:
    """A path, a frame or a dataset, as opposed to a sequence of inputs."""
    is_table = hasattr(data, "columns") or hasattr(data, "column_names")
    return is_table or isinstance(data, str | os.PathLike)


def given_examples(
    inputs: Any,
    labels: Any = None,
    *,
    labelled: bool = True,
    none_is_unknown: bool = False,
    modality: Modality | None = None,
    **reading: Any,
) -> Examples:
    """`reading` holds the other arguments of `read_examples`."""
    if labels is None and is_whole_data(inputs):
        return read_examples(inputs, labelled=labelled, modality=modality, **reading)
    for name in reading.keys() - _READING:
        raise TypeError(f"got an unexpected keyword argument {name!r}")
    if labels is None and labelled:
        raise InputError("Pass a label for each input, or a file, folder or table that has both.")
    columns = reading.get("text_column") or reading.get("prefer", [None])[0]
    labels = labels if labelled else None
    choices = {name: reading[name] for name in reading.keys() & _OF_LABELS}
    return examples_from_lists(
        inputs,
        labels,
        modality=modality,
        columns=columns,
        none_is_unknown=none_is_unknown,
        **choices,
    )


def label_values(
    inputs: Any, labels: Iterable[Any] | None, data: Examples | None, names: list[str]
) -> dict[str, Any]:
    """The numbers or booleans that stood for these classes, in the labels or a frame's column."""
    if (
        labels is None
        and is_frame(inputs)
        and data is not None
        and data.label_column in data.columns
    ):
        labels = inputs.iloc[:, data.columns.index(data.label_column)]
    values = () if labels is None else indicator_labels(labels) or labels
    given = (item for value in values for item in as_list(value) or [plain(value)])
    numbers = list(dict.fromkeys(value for value in given if isinstance(value, int | float)))
    matches = zip(numbers, match_labels(numbers, names), strict=True)
    return {names[i]: number for number, i in matches if i >= 0}
