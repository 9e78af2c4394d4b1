"""Read a whole data set, for training, calibration or evaluation."""

import logging
from collections.abc import Iterable
from typing import Any

from grod.data.cells import counted, listing, quoted
from grod.data.choosing import Choice
from grod.data.examples import Columns, Examples, Modality, Record, Skipped
from grod.data.fields import has_fields, text_fields
from grod.data.formats.objects import as_inputs, as_items, list_table
from grod.data.indicators import as_labels, indicator_labels, label_rows
from grod.data.joining import UNKNOWN_LABEL, with_repeats_united, with_unknowns_alone
from grod.data.label_sets import merge_label_sets
from grod.data.labels import (
    checked_label,
    describe_lookalikes,
    lookalikes,
    merge_labels,
    one_label,
)
from grod.data.modalities import MODALITIES
from grod.data.one_hot import marked_classes
from grod.data.origins import origin_column, origin_of
from grod.data.records import open_records, to_record
from grod.data.separators import cells_with_several
from grod.data.set_cells import SetReader, UnusableName
from grod.data.table import NOTHING_KNOWN, KnownLabels, Request, Table, column_names, make_request
from grod.errors import InputError, option

log = logging.getLogger(__name__)

_SEVERAL_LABELS = "it has several labels"
# Fewer rows with several labels than this are slips, and are skipped. More are the data's nature.
_MULTI_LABEL_SHARE = 0.1


class MultiLabelData(InputError):
    """Data with several labels a row, where one was expected."""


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
    multi_label: bool = False,
    label_separator: str | None = None,
    known: KnownLabels = NOTHING_KNOWN,
) -> Examples:
    """Read a file, a folder, "-", "hf:NAME", a pandas frame or a Hugging Face dataset.

    `prefer` holds the columns that a model was trained with, which are used if they are there.
    `modality`, if given, is required of the data. Without `labelled`, labels are ignored.
    `vector_column` names a column of vectors, which are then the inputs.
    With `multi_label`, each label is a set, whose names are found between `label_separator`s.
    """
    request = make_request(
        text_column=text_column,
        vector_column=vector_column,
        label_column=label_column,
        encoding=encoding,
        labelled=labelled,
        modality=modality,
        prefer=prefer,
        multi_label=multi_label,
        label_separator=label_separator,
        known=known,
    )
    return read_request(source, request)


def read_request(source: Any, request: Request) -> Examples:
    with open_records(source, request) as opened:
        return _collect(*opened, request)


def examples_from_lists(
    inputs: Any,
    labels: Any = None,
    *,
    modality: Modality | None = None,
    source: str = "the inputs",
    columns: Columns | None = None,
    multi_label: bool = False,
    label_separator: str | None = None,
    known: KnownLabels = NOTHING_KNOWN,
    none_is_unknown: bool = False,
) -> Examples:
    """Examples from sequences of inputs and of labels. `rows` are positions from 1.

    An input may be an object, whose `columns` are then read.
    """
    values = list(as_inputs(inputs, source, modality))
    request = Request(multi_label=multi_label, label_separator=label_separator, known=known)
    classes = as_labels(labels)
    if (indicators := indicator_labels(classes)) and not multi_label:
        raise InputError(f"The labels are a matrix of 0 and 1. {request.multi_label_advice}")
    if classes is not None:
        classes = (
            label_rows(classes, known.names) if multi_label else as_items(classes, "the labels")
        )
        classes = [UNKNOWN_LABEL if x is None and none_is_unknown else x for x in classes]
    table = list_table(values, classes, modality, source)
    table.layout |= {"indicators": indicators} if indicators else {}
    assert table.fixed
    choice = Choice(*table.fixed)
    keys = dict.fromkeys(key for value in values if has_fields(value) for key in value)
    fields = list(column_names(columns)) or text_fields(keys)
    records = (to_record(row, table, choice, fields) for row in table.rows)
    examples = _collect(table, choice, records, request)
    if keys and fields:
        examples.text_column = fields if fields[1:] else fields[0]
    return examples


def _collect(table: Table, choice: Choice, records: Iterable[Record], request: Request) -> Examples:
    examples = Examples(table.source, choice.modality, [], [], [], layout=table.layout)
    examples.multi_label, sets = request.multi_label, None
    if request.multi_label and choice.label:
        sets = SetReader(table, choice, request, records := list(records))
    elif request.multi_label and choice.one_hot:
        sets = SetReader(table, choice, request, [])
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
            label = sets.label(record) if sets else _label(record.columns, choice, request)
        except UnusableName:
            raise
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
    if not request.multi_label:
        _refuse_multi_label(examples, request)
    examples = MODALITIES[choice.modality].check_examples(examples)
    merge = merge_label_sets if sets else merge_labels
    examples.labels, examples.merged_labels = merge(examples.labels)
    if sets:
        sets.report(examples)
        examples = examples if sets.spells_out_sets else with_repeats_united(examples)
        examples = with_unknowns_alone(examples, [UNKNOWN_LABEL])
    _report(examples)
    return examples


def _label(cells: dict[str, Any], choice: Choice, request: Request) -> str:
    """A label as it was written, so that the notice of a merge can show the difference."""
    if not (choice.one_hot or choice.label):
        return ""
    given = (
        marked_classes(cells, choice.one_hot) if choice.one_hot else cells.get(choice.label or "")
    )
    if isinstance(value := one_label(given), list | dict):
        whose = "a model trained with " * request.known.of_model
        raise InputError(f"{_SEVERAL_LABELS}, which needs {whose}{option('multi_label', True)}")
    name = checked_label(value)
    return value if isinstance(value, str) else name


def _refuse_multi_label(examples: Examples, request: Request) -> None:
    """Several labels come as a list, as marks in columns, or as `a|b`."""
    several = cells_with_several(set(examples.labels), request.known.names)
    skipped = [entry.row for entry in examples.skipped if entry.reason.startswith(_SEVERAL_LABELS)]
    kept = zip(examples.rows, examples.labels, strict=True)
    rows = sorted(skipped + [row for row, label in kept if label in several])
    if rows and len(rows) >= _MULTI_LABEL_SHARE * (len(examples) + len(skipped)):
        advice = f", or choose one column with {option('label_column')}"
        raise MultiLabelData(
            f"{examples.source} is multi-label data: there are several labels in "
            f"{counted(len(rows), 'row')} ({listing(rows)}). {request.multi_label_advice} "
            f"Otherwise keep one label a row{advice if examples.columns[2:] else ''}."
        )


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
    if found := lookalikes((name for name, _ in examples.class_counts.most_common()), ()):
        log.warning(f"{source}: {describe_lookalikes(found)}.")
