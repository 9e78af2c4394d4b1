"""Decide on an Arrow table, which is how Ray Data and Spark hand over a batch.

An engine joins many batches' results, so nothing here may depend on what one batch holds: the
columns are chosen by name, the types by the model, and a row's fault stays in that row.
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import pyarrow as pa

from grod.data import MODALITIES, Columns, Input, Record, names
from grod.data.cells import counted, listing, quoted
from grod.data.fields import text_fields
from grod.data.labels import fold
from grod.data.modalities.text import join_texts
from grod.data.table import column_names
from grod.errors import InputError
from grod.model.model import Model

_FAMILIAR = {"image": names.IMAGE_NAMES, "vector": names.VECTOR_NAMES}


def decide_table(model: Model, table: Any, column: Columns | None) -> pa.Table:
    if not isinstance(table, pa.Table | pa.RecordBatch):
        raise InputError(
            f"decide_table takes a PyArrow Table or RecordBatch, not a {type(table).__name__}. "
            "For a list or a pandas frame, use decide."
        )
    columns = [table[name] for name in _input_columns(model, table.schema.names, column)]
    records = (_record(model, i, row) for i, row in enumerate(zip(*columns, strict=True), 1))
    pairs = model.stream(MODALITIES[model.modality].check_records(records))
    values = _label_values(model)
    rows = [vars(prediction.with_values(values)) for _, prediction in pairs]
    decided = pa.Table.from_pylist(rows, _schema(model, values))
    result = pa.table(table).rename_columns(_renamed(table.schema.names, decided.schema.names))
    for field, cells in zip(decided.schema, decided.columns, strict=True):
        result = result.append_column(field, cells)
    return result.replace_schema_metadata()  # What pandas noted there is no longer true.


def _input_columns(model: Model, present: list[str], column: Columns | None) -> list[str]:
    wanted = column_names(column or model.columns[0]) or _familiar(model, present)
    if len(wanted) > 1 and model.modality != "text":
        raise InputError("Only texts can be joined, so column must be one name.")
    spelling = {fold(name): name for name in present} | {name: name for name in present}
    found = [spelling.get(name, spelling.get(fold(name), "")) for name in wanted]
    if not found or "" in found:
        missing = [quoted(name) for name, key in zip(wanted, found, strict=True) if not key]
        problem = f"has no {listing(missing)}" if missing else "has no familiar name"
        raise InputError(
            f"The table {problem} among its columns, {listing(map(quoted, present), 10)}. "
            f"Pass the name of the one with the {MODALITIES[model.modality].plural} as column."
        )
    for name in (name for name in found if present.count(name) > 1):
        raise InputError(f"The table has several columns named {quoted(name)}.")
    return found


def _familiar(model: Model, present: list[str]) -> list[str]:
    """For a model that was not trained on a table."""
    if len(present) == 1:
        return present
    if model.modality == "text":
        return text_fields(present)
    ranks = {name: names.rank(name, _FAMILIAR[model.modality]) for name in present}
    ranked = sorted((rank, name) for name, rank in ranks.items() if rank is not None)
    return [name for _, name in ranked[:1]]


def _record(model: Model, row: int, cells: Sequence[pa.Scalar]) -> Record:
    try:
        return Record(row, _input(model, [cell.as_py() for cell in cells]), None, {})
    except InputError as error:
        reason = str(error)
    except UnicodeDecodeError:  # Neither Parquet's readers nor Spark check a string's bytes.
        reason = "the text is not valid UTF-8"
    except (ValueError, OverflowError):  # Such as a date past the year 9999.
        reason = "its value cannot be read"
    return Record(row, None, reason, {})


def _input(model: Model, values: list[Any]) -> Input:
    found: Any = MODALITIES[model.modality].decode(join_texts(values) if values[1:] else values[0])
    dimension = getattr(model.embedder, "dimension", None)
    if model.modality == "vector" and model.embedder.needs is None and len(found) != dimension:
        size = counted(len(found), "value")
        raise InputError(f"the vector has {size}, and the model takes {dimension:,}")
    return found


def _label_values(model: Model) -> dict[str, Any]:
    """A column has one type, so labels of several types are given by their names."""
    values = {name: model.info.label_values.get(name, name) for name in model.labels}
    return values if len(set(map(type, values.values()))) == 1 else {}


def _schema(model: Model, values: dict[str, Any]) -> pa.Schema:
    label = pa.array(values.values()).type if values else pa.string()
    fields = {
        "label": label,
        **({"labels": pa.list_(label)} if model.multi_label else {}),
        "unknown": pa.bool_(),
        "best_guess": label,
        **dict.fromkeys(["confidence", "ood_score", "p_value"], pa.float64()),
        "error": pa.string(),
        "alternatives": pa.list_(label),
    }
    if model.modality == "text":
        fields |= dict.fromkeys(["truncated", "unreadable"], pa.bool_())
        fields |= {} if model.multi_label else {"also": pa.list_(label)}
    return pa.schema(fields)


def _renamed(own: list[str], added: list[str]) -> list[str]:
    """The table's own `label` becomes `input_label`. Spark ignores the case of names."""
    taken, result = {name.lower() for name in (*own, *added)}, []
    for name in own:
        if name.lower() in added:
            while name.lower() in taken:
                name = f"input_{name}"
            taken.add(name.lower())
        result.append(name)
    return result
