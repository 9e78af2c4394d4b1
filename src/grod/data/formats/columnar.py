"""Parquet files and Hugging Face datasets."""

import json
import logging
import re
from collections.abc import Iterable, Iterator
from contextlib import suppress
from pathlib import Path
from typing import IO, Any

from grod.data.cells import listing, plain, quoted
from grod.data.formats.objects import class_name
from grod.data.label_lists import as_list
from grod.data.table import Row, Table, peek
from grod.errors import InputError, require_extra

log = logging.getLogger(__name__)

_BATCH_ROWS = 64


def parquet_table(stream: IO[bytes], source: str) -> Table:
    import pyarrow as pa
    import pyarrow.parquet as pq

    def damaged(error: Exception) -> InputError:
        return InputError(f"{source} is not a readable Parquet file: {quoted(error, 200)}")

    def records() -> Iterator[dict[str, Any]]:
        try:
            for batch in file.iter_batches(_BATCH_ROWS, use_threads=False):
                yield from batch.cast(readable, safe=False).to_pylist()
        except (pa.ArrowException, OSError, ValueError, OverflowError) as error:
            raise damaged(error) from error

    try:
        # Without a buffer size, a whole row group is read at once, and it may be the whole file.
        file = pq.ParquetFile(stream, buffer_size=1 << 20, pre_buffer=False)
        schema = file.schema_arrow
    except (pa.ArrowException, OSError, ValueError) as error:
        raise damaged(error) from error
    # Python's times stop at microseconds, and PyArrow needs pandas for finer ones.
    readable = pa.schema(
        f.with_type(pa.timestamp("us", f.type.tz)) if pa.types.is_timestamp(f.type) else f
        for f in schema
    )
    classes: dict[str, list[str]] = {}
    with suppress(KeyError, TypeError, ValueError, AttributeError, RecursionError):
        features = json.loads(schema.metadata[b"huggingface"])["info"]["features"]
        kinds = {name: _item_kind(kind) for name, kind in features.items()}
        classes = {name: list(kind["names"]) for name, kind in kinds.items() if "names" in kind}
    return _table(source, schema.names, records(), classes, {"format": "Parquet"})


def saved_dataset_table(folder: Path, source: str) -> Table:
    require_extra("datasets", f"Reading {source}", "datasets")
    import datasets

    try:
        dataset = datasets.load_from_disk(str(folder.resolve()))
    except Exception as error:  # The library has no common base for its errors.
        raise InputError(f"{source} is not a readable dataset: {quoted(error, 200)}") from error
    return dataset_table(dataset, source)


def hub_table(source: str) -> Table:
    """Load "hf:NAME[:CONFIG][:SPLIT]". The split may be a slice, as in `train[:10]`."""
    name, *options = re.split(r":(?![^\[]*\])", source.removeprefix("hf:"))
    if not name or len(options) > 2:
        raise InputError(
            f"Write {quoted(source)} as hf:NAME, hf:NAME:SPLIT or hf:NAME:CONFIG:SPLIT."
        )
    require_extra("datasets", f"Reading {source}", "datasets")
    import datasets

    try:
        if len(options) == 1:
            is_config = options[0] in datasets.get_dataset_config_names(name)
            options = [options[0], ""] if is_config else ["", options[0]]
        config, split = options or ("", "")
        dataset = datasets.load_dataset(name, config or None, split=split or None)
    except Exception as error:
        raise InputError(
            f"Cannot load {source}: {quoted(error, 300)}. Without a connection, give a local "
            "Parquet file or a folder written by save_to_disk."
        ) from error
    return dataset_table(dataset, source)


def choose_split(splits: list[str], source: str, advice: str) -> str:
    if len(splits) == 1:
        return splits[0]
    found = f"{source} has the splits {listing(map(quoted, splits))}"
    if "train" not in splits:
        raise InputError(f"{found}. {advice}")
    log.warning(f"{found}; reading 'train'. {advice}")
    return "train"


def dataset_table(dataset: Any, source: str = "the dataset") -> Table:
    import datasets

    layout = {"format": "Hugging Face dataset"}
    if isinstance(dataset, dict):
        advice = "Name the one you want: FOLDER/SPLIT, hf:NAME:SPLIT or dataset[SPLIT]."
        splits = {str(name): part for name, part in dataset.items()}
        layout["split"] = choose_split(list(splits), source, advice)
        dataset = splits[layout["split"]]
    dataset, features = dataset.with_format(None), dataset.features or {}
    for name, kind in features.items():
        if isinstance(kind, datasets.Image):  # Decoded by us, so that a bad one is only skipped.
            dataset = dataset.cast_column(name, datasets.Image(decode=False))
    kinds = {name: _item_kind(kind) for name, kind in features.items()}
    classes = {name: kind.names for name, kind in kinds.items() if hasattr(kind, "names")}
    return _table(source, list(features or next(iter(dataset), {})), dataset, classes, layout)


def _item_kind(kind: Any) -> Any:
    """The feature of a sequence's items, as the library holds it or as a file describes it."""
    if isinstance(kind, list):
        return kind[0]
    return kind.get("feature", kind) if isinstance(kind, dict) else getattr(kind, "feature", kind)


def _table(
    source: str,
    columns: list[str],
    records: Iterable[dict[str, Any]],
    classes: dict[str, list[str]],
    layout: dict[str, Any],
) -> Table:
    def cell(name: str, value: Any) -> Any:
        return class_name(value, classes[name]) if name in classes else plain(value)

    rows: Iterator[Row] = (
        Row(number, {name: cell(name, value) for name, value in record.items()})
        for number, record in enumerate(records, 1)
    )
    # A sequence of classes may as well tag each word of the text.
    first, rows = peek(rows, 1)
    typed = [
        name for name in classes if not any(as_list(r.cells.get(name)) is not None for r in first)
    ]
    return Table(source, columns, rows, layout, class_columns=typed)
