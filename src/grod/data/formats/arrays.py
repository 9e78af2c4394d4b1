"""An `.npy` file of vectors, whose labels lie in a file beside it."""

from collections.abc import Iterator
from pathlib import Path
from typing import IO

import numpy as np

from grod._util.terminal import printable
from grod.data.cells import counted, quoted
from grod.data.formats.delimited import delimited_table
from grod.data.formats.encoding import read_text
from grod.data.limits import MAX_JSON_CHARS
from grod.data.table import Request, Row, Table
from grod.errors import InputError

NPY_MARK = np.lib.format.MAGIC_PREFIX
_COLUMN = "vector"


def npy_table(stream: IO[bytes], source: str, path: Path | None, request: Request) -> Table:
    vectors = _read(stream, source)
    labels = _labels(path, len(vectors), source, request) if request.takes_labels else []
    layout = {"format": "NumPy array"}
    columns = [_COLUMN, *(name for row in labels[:1] for name in row.cells if name != _COLUMN)]

    def rows() -> Iterator[Row]:
        for i, vector in enumerate(vectors):
            _, cells, error = labels[i] if labels else Row(0, {})
            yield Row(i + 1, {**cells, _COLUMN: vector}, error)

    return Table(source, columns, rows(), layout, vector_column=_COLUMN)


def _read(stream: IO[bytes], source: str) -> np.ndarray:
    try:
        array = np.lib.format.read_array(stream, allow_pickle=False)
    except Exception as error:  # A damaged header raises whatever Python's parser does.
        if "allow_pickle" in str(error) or "magic string" in str(error):
            raise InputError(
                f"{source} is not an array of numbers. It may be a pickle, which can run code and "
                "is never opened. Save rows of equal length with numpy.save(path, numpy.stack(X))."
            ) from None
        raise InputError(f"{source} is cut short or damaged: {quoted(error, 200)}.") from error
    if array.ndim != 2 or array.dtype.kind not in "fiub":
        raise InputError(
            f"{source} holds {array.dtype} of shape {array.shape}. Vectors need a 2-D array of "
            "numbers, with a row for each input."
        )
    return array


def _labels(path: Path | None, count: int, source: str, request: Request) -> list[Row]:
    stem = path.name.removesuffix(".gz").rpartition(".")[0] or path.name if path else "NAME"
    names = [f"{stem}.labels.{suffix}" for suffix in ("txt", "csv")]
    files = [file for name in names if path and (file := path.with_name(name)).is_file()]
    if not files and not request.labelled:
        return []
    if len(files) != 1:
        raise InputError(
            f"{source} needs its labels in one file beside it: either {quoted(names[0], 300)}, "
            f"with a line for each row, or the table {quoted(names[1], 300)}."
        )
    name = printable(str(files[0]))
    lines = read_text(files[0], MAX_JSON_CHARS, request.encoding).removesuffix("\n").split("\n")
    if files[0].suffix == ".csv":
        rows = list(delimited_table(iter(lines), name, {}, ".csv", request).rows)
    else:
        while len(lines) > count and not lines[-1].strip():
            lines.pop()
        rows = [Row(number, {"label": line}) for number, line in enumerate(lines, 1)]
    if len(rows) != count:
        raise InputError(
            f"{source} has {counted(count, 'row')}, but {name} has {counted(len(rows), 'label')}. "
            "The numbers must match."
        )
    return rows
