"""Read a whole data set, for training, calibration or evaluation."""

import logging
import re
from collections import Counter
from collections.abc import Iterable
from typing import Any

from grod.data.cells import counted, is_number, listing, quoted
from grod.data.choosing import Choice
from grod.data.examples import Columns, Examples, Modality, Record, Skipped
from grod.data.fields import has_fields, text_fields
from grod.data.formats.objects import as_inputs, as_items, list_table
from grod.data.labels import (
    checked_label,
    describe_lookalikes,
    label_key,
    lookalikes,
    merge_labels,
    one_label,
)
from grod.data.modalities import MODALITIES
from grod.data.one_hot import marked_classes
from grod.data.origins import origin_column, origin_of
from grod.data.records import open_records, to_record
from grod.data.table import Request, Table, column_names, make_request
from grod.errors import InputError, option

log = logging.getLogger(__name__)

_SEVERAL_LABELS = "it has several labels, and each input needs exactly one"
# Fewer rows with several labels than this are slips, and are skipped. More are the data's nature.
_MULTI_LABEL_SHARE = 0.1


def read_examples(
    source: Any,
    *,
    text_column: Columns | None = None,
    vector_column: str | int | None = None,
    label_column: str | int | None = None,
    encoding: str | None = None,
    labelled: bool = True,
    modality: Modality | None = None,
    prefer: tuple[Columns | None, str | None] = (None, None),
) -> Examples:
    """Read a file, a folder, "-", "hf:NAME", a pandas frame or a Hugging Face dataset.

    `prefer` holds the columns that a model was trained with, which are used if they are there.
    `modality`, if given, is required of the data. Without `labelled`, labels are ignored.
    `vector_column` names a column of vectors, which are then the inputs.
    """
    request = make_request(
        text_column=text_column,
        vector_column=vector_column,
        label_column=label_column,
        encoding=encoding,
        labelled=labelled,
        modality=modality,
        prefer=prefer,
    )
    return read_request(source, request)


def read_request(source: Any, request: Request) -> Examples:
    with open_records(source, request) as opened:
        return _collect(*opened)


def examples_from_lists(
    inputs: Any,
    labels: Any = None,
    *,
    modality: Modality | None = None,
    source: str = "the inputs",
    columns: Columns | None = None,
) -> Examples:
    """Examples from sequences of inputs and of labels. `rows` are positions from 1.

    An input may be an object, whose `columns` are then read.
    """
    values = list(as_inputs(inputs, source, modality))
    classes = None if labels is None else list(as_items(labels, "the labels"))
    table = list_table(values, classes, modality, source)
    assert table.fixed
    choice = Choice(*table.fixed)
    keys = dict.fromkeys(key for value in values if has_fields(value) for key in value)
    fields = list(column_names(columns)) or text_fields(keys)
    records = (to_record(row, table, choice, fields) for row in table.rows)
    examples = _collect(table, choice, records)
    if keys and fields:
        examples.text_column = fields if fields[1:] else fields[0]
    return examples


def _collect(table: Table, choice: Choice, records: Iterable[Record]) -> Examples:
    examples = Examples(table.source, choice.modality, [], [], [], layout=table.layout)
    if not table.fixed:
        examples.text_column = [choice.input, *choice.joined] if choice.joined else choice.input
        examples.label_column = choice.label
        examples.columns = table.columns
    examples.other_columns = {name: [] for name in choice.others}
    origin = origin_column(choice.others)
    for record in records:
        try:
            if record.input is None:
                raise InputError(record.error)
            label = _label(record.columns, choice)
        except InputError as error:
            path = record.columns.get("path") if table.fixed else None
            examples.skipped.append(Skipped(record.row, str(error), path))
            continue
        examples.inputs.append(record.input)
        examples.labels.append(label)
        examples.rows.append(record.row)
        examples.origins.append(origin_of(origin and record.columns.get(origin)))
        for name, cells in examples.other_columns.items():
            cells.append(record.columns.get(name))
    _refuse_multi_label(examples)
    examples = MODALITIES[choice.modality].check_examples(examples)
    examples.labels, examples.merged_labels = merge_labels(examples.labels)
    _report(examples)
    return examples


def _label(cells: dict[str, Any], choice: Choice) -> str:
    if choice.one_hot:
        return _spelling(marked_classes(cells, choice.one_hot))
    return _spelling(cells.get(choice.label)) if choice.label else ""


def _refuse_multi_label(examples: Examples) -> None:
    """Several labels come as a list, as marks in columns, or as `a|b` where both are classes."""
    counts = Counter(examples.labels)
    classes = set(map(label_key, counts))

    def is_several(label: str) -> bool:
        parts = {label_key(part.strip(" '\"")) for part in re.split("[,;|]", label.strip("[]"))}
        # Beside `['a', 'b']`, a single class is written `['a']`.
        known = all({part, f"['{part}']", f'["{part}"]'} & classes for part in parts)
        return len(parts) > 1 and known and not is_number(label)

    several = set(filter(is_several, counts))
    skipped = [entry.row for entry in examples.skipped if entry.reason == _SEVERAL_LABELS]
    kept = zip(examples.rows, examples.labels, strict=True)
    rows = sorted(skipped + [row for row, label in kept if label in several])
    if rows and len(rows) >= _MULTI_LABEL_SHARE * (len(examples) + len(skipped)):
        advice = f", or choose one column with {option('label_column')}"
        raise InputError(
            f"{examples.source} is multi-label data: there are several labels in "
            f"{counted(len(rows), 'row')} ({listing(rows)}), and a model gives each input one. "
            f"Keep one label a row{advice if examples.columns[2:] else ''}."
        )


def _spelling(value: Any) -> str:
    """A label as it was written, so that the notice of a merge can show the difference."""
    if isinstance(value := one_label(value), list | dict):
        raise InputError(_SEVERAL_LABELS)
    name = checked_label(value)
    return value if isinstance(value, str) else name


def _report(examples: Examples) -> None:
    source, skipped = examples.source, examples.skipped
    reasons = listing(f"row {entry.row} ({entry.reason})" for entry in skipped)
    if not examples:
        detail = f": {reasons}" if skipped else ""
        raise InputError(f"There are no usable rows in {source}{detail}.")
    if skipped:
        total = counted(len(skipped) + len(examples), "row")
        log.warning(f"{source}: skipped {len(skipped):,} of {total}: {reasons}.")
    if examples.merged_labels:
        merges = listing(
            f"{' and '.join(map(quoted, spellings))} as {quoted(name)}"
            for name, spellings in examples.merged_labels.items()
        )
        log.warning(
            f"{source}: merged labels that differ only in case, spacing or number format: {merges}."
        )
    if found := lookalikes((name for name, _ in Counter(examples.labels).most_common()), ()):
        log.warning(f"{source}: {describe_lookalikes(found)}.")
