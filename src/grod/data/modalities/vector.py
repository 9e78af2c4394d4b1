"""Vectors that the user embedded elsewhere. Two are duplicates if their values are equal."""

import hashlib
import re
from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from grod.data.cells import counted, is_blank, plain, quoted
from grod.data.examples import Examples, Input, Record
from grod.data.fingerprinting import vector_sketch
from grod.data.modalities.base import InputKind
from grod.data.table import peek
from grod.errors import InputError

# A stream's usual dimension is that of most of its first rows.
_JUDGED_ROWS = 32
_SHOWN_VALUES = 3
# As NumPy 2 prints a Python list of its scalars.
_SCALAR = re.compile(r"np\.\w+\(([^()]*)\)")
# Unlike a blank cell, a fault in a vector shows that what made the others went wrong too.
_FAULT = "the vector "


class Vectors(InputKind):
    name = "vector"
    plural = "vectors"
    batch_rows = 4096

    def holds(self, input: Input) -> bool:
        return isinstance(input, np.ndarray)

    def decode(self, value: Any, folder: Path | None = None) -> np.ndarray:
        """A float32 array (d,) that can be scaled to unit length."""
        if is_blank(value := plain(value)):
            raise InputError("it has no vector")
        vector = _numbers(value)
        if not np.isfinite(vector).all():
            raise InputError(_FAULT + "holds NaN or an infinite value")
        if not vector.any():
            raise InputError(_FAULT + ("is all zeros" if len(vector) else "is empty"))
        with np.errstate(over="ignore", under="ignore"):
            vector = vector.astype(np.float32, copy=False)
            if not np.finfo(np.float32).tiny <= vector @ vector < np.inf:
                raise InputError(_FAULT + "has values too large or too small for 32-bit floats")
        return vector

    def digest(self, input: np.ndarray) -> bytes:
        values = input.astype("<f4") + np.float32(0)  # Adding zero turns -0.0 into 0.0.
        return hashlib.blake2b(values.tobytes(), digest_size=16).digest()

    def fingerprint(self, input: np.ndarray) -> bytes:
        return vector_sketch(input)

    def describe(self, input: np.ndarray) -> str:
        first = ", ".join(f"{value:.3g}" for value in input[:_SHOWN_VALUES])
        return f"[{first}{', …' if len(input) > _SHOWN_VALUES else ''}]"

    def check_examples(self, examples: Examples) -> Examples:
        faults = {s.row: s.reason for s in examples.skipped if s.reason.startswith(_FAULT)}
        sizes = list(map(_size, examples.inputs))
        for usual, _ in Counter(sizes).most_common(1):
            examples.layout["dimensions"] = usual
            pairs = zip(examples.rows, sizes, strict=True)
            faults |= {row: _ragged(size, usual) for row, size in pairs if size != usual}
        if faults:
            row, count = min(faults), counted(len(faults), "row")
            total = f" In all, {count} have an unusable vector." if len(faults) > 1 else ""
            raise InputError(f"In row {row} of {examples.source}, {faults[row]}.{total}")
        return examples

    def check_records(self, records: Iterable[Record]) -> Iterator[Record]:
        head, records = peek(records, _JUDGED_ROWS)
        sizes = Counter(_size(record.input) for record in head if record.input is not None)
        usual = next((size for size, count in sizes.items() if 2 * count > sizes.total()), None)
        for record in records:
            if usual and record.input is not None and (size := _size(record.input)) != usual:
                record = replace(record, input=None, error=_ragged(size, usual))
            yield record


def _size(vector: Any) -> int:
    return len(vector)


def _ragged(size: int, usual: int) -> str:
    return f"{_FAULT}has {counted(size, 'value')}, where the others have {usual:,}"


def _numbers(value: Any) -> np.ndarray:
    if isinstance(value, str):
        return _parse(value.strip())
    if hasattr(value, "detach"):  # A tensor, on any device and of any precision.
        value = value.tolist()
    try:
        array = np.asarray(value)
    except ValueError:
        raise InputError(_FAULT + "holds lists, and must hold only numbers") from None
    if array.ndim == 0:
        raise InputError(f"expected a vector, but found a {type(value).__name__}")
    if array.ndim > 1:
        raise InputError(f"{_FAULT}has the shape {array.shape}, and must be a flat list of numbers")
    if array.dtype.kind not in "fiub":
        raise InputError(_FAULT + "holds a null, or something else that is not a real number")
    return array


def _parse(text: str) -> np.ndarray:
    """A list as JSON, Python or NumPy writes it."""
    if not text.startswith("["):
        raise InputError(f"expected a vector such as [0.1, 0.2], but found {quoted(text, 30)}")
    if not text.endswith("]"):
        raise InputError(_FAULT + "is cut short, and has no closing bracket")
    if "..." in text:
        raise InputError(
            f"{_FAULT}was shortened with '...' when NumPy printed it, so most of its values are "
            "lost. Write the file again with each vector as a list (.tolist()), or as Parquet"
        )
    body = _SCALAR.sub(r"\1", text[1:-1]).replace("null", "nan")
    try:
        return np.array(body.split("," if "," in body else None), dtype=np.float64)
    except ValueError:
        raise InputError(_FAULT + "holds something that is not a number") from None
