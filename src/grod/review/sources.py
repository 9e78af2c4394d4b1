"""DATA, read a little at a time as it grows."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple

from grod._util.disk.atomic import stamp
from grod.data import MODALITIES, Examples, Input, Modality, label_name, read_examples
from grod.data.formats.folders import visible_entries
from grod.data.joining import UNKNOWN_LABEL, digests, digests_of
from grod.data.label_sets import label_set
from grod.data.origins import CHECK, FEEDBACK, MODEL, TEACHER, origin_of
from grod.errors import InputError
from grod.review.captions import Table
from grod.serving.log_file import line_fields


class Row(NamedTuple):
    input: Input
    digest: int
    number: int
    id: str = ""  # a log's own
    time: str = ""
    went: str | None = None  # what the model decided at the time, if DATA says
    guess: str | None = None  # and its best guess
    caption: str = ""  # what a person reads in place of a vector
    cells: dict[str, str] = {}  # noqa: RUF012


class Given(NamedTuple):
    """The teacher's label or feedback, for the row with this `id`, or else this number."""

    row: Row
    label: str
    by: str


@dataclass
class Arrivals:
    rows: list[Row] = field(default_factory=list)
    given: list[Given] = field(default_factory=list)
    skipped: int = 0
    trimmed: bool = False


_GIVERS = {TEACHER: TEACHER, CHECK: TEACHER, FEEDBACK: FEEDBACK}


class LogSource:
    """A server's log. Only the lines after the last look are read, and none of them twice."""

    def __init__(self, path: Path, modality: Modality) -> None:
        self.name, self.path, self.modality = str(path), path, modality
        self._unread: Arrivals | None = None
        self._offset, self._number, self._last = 0, 0, b""
        self._seen: Counter[int] = Counter()
        self._again: Counter[int] = Counter()  # lines that a trim has moved

    def examples(self) -> Examples:
        """What the first `arrivals` will bring."""
        self._unread = self.arrivals()
        if not (rows := self._unread.rows):
            raise InputError(f"There are no usable rows in {self.name}.")
        inputs, numbers = [row.input for row in rows], [row.number for row in rows]
        return Examples(self.name, self.modality, inputs, [""] * len(rows), numbers)

    def arrivals(self) -> Arrivals:
        found, self._unread = self._unread or Arrivals(), None
        for line in self._new_lines(found):
            self._number += 1
            if self._again[key := hash(line.strip())] > 0:
                self._again[key] -= 1
                continue
            self._seen[key] += 1
            try:
                self._take(line_fields(line), found)
            except InputError:
                found.skipped += 1
        return found

    def _new_lines(self, found: Arrivals) -> Iterator[bytes]:
        if not self.path.is_file():  # It may be moved away, and the server then starts another.
            return
        with self.path.open("rb") as file:
            file.seek(self._offset - len(self._last))
            if file.read(len(self._last)) != self._last:
                found.trimmed, self._again = True, self._seen.copy()
                self._offset, self._number, self._last = file.seek(0), 0, b""
            for line in file:
                if not (line.endswith(b"\n") or line_fields(line)):  # It is still being written.
                    return
                self._offset, self._last = self._offset + len(line), (self._last + line)[-4096:]
                if line.strip():
                    yield line

    def _take(self, fields: dict[str, Any], found: Arrivals) -> None:
        item = MODALITIES[self.modality].decode(fields.get(self.modality), self.path.parent)
        id, time = (str(fields.get(key) or "") for key in ("id", "time"))
        row = Row(item, int(digests([item])[0]), self._number, id, time)
        if fields.get("best_guess") is not None:
            went, guess = (_label(fields.get(key)) for key in ("decision", "best_guess"))
            found.rows.append(row._replace(went=went or UNKNOWN_LABEL, guess=guess))
        elif fields.get("origin") is None:
            found.rows.append(row)
        elif (by := _GIVERS.get(origin_of(fields["origin"]))) and _label(fields.get("label")):
            found.given.append(Given(row, _label(fields["label"]) or "", by))


class TableSource:
    """Any other data. A file of texts or vectors is read again when it changes."""

    def __init__(self, name: str, label_column: str | None, **reading: Any) -> None:
        self.name, self._label_column, self._reading = name, label_column, reading
        self.modality: Modality = reading.get("modality") or "text"
        self._stamp, self._seen = stamp(Path(name)), Counter[int]()
        self._unread: Examples | None = None
        if not (reading.get("modality") and _is_empty_folder(Path(name))):
            self._unread = examples = read_examples(name, labelled=False, **reading)
            self.modality = examples.modality

    def examples(self) -> Examples:
        """What the first `arrivals` will bring."""
        assert self._unread is not None
        return self._unread

    def arrivals(self) -> Arrivals:
        examples, self._unread, path = self._unread, None, Path(self.name)
        changed = path.is_file() and self.modality != "image" and stamp(path) != self._stamp
        if examples is None and changed:
            self._stamp = stamp(path)
            reading: dict[str, Any] = self._reading | {"modality": self.modality}
            examples = read_examples(self.name, labelled=False, **reading)
        found, counts = Arrivals(), Counter[int]()
        if examples is None:
            return found
        table = Table(examples, self._label_column)
        labels = next((v for k, v in examples.other_columns.items() if k.lower() == "label"), None)
        for i, digest in enumerate(digests_of(examples).tolist()):
            counts[digest] += 1
            if counts[digest] <= self._seen[digest]:
                continue
            caption, cells = table.caption(i)
            label, origin = labels and _label(labels[i]), examples.origins[i]
            went = label if label and origin == MODEL else None
            row = Row(
                examples.inputs[i], digest, examples.rows[i], "", "", went, went, caption, cells
            )
            found.rows.append(row)
            if label and origin in _GIVERS:
                found.given.append(Given(row, label, _GIVERS[origin]))
        self._seen |= counts
        return found


Source = LogSource | TableSource


def open_source(name: str, label_column: str | None = None, **reading: Any) -> Source:
    """`reading` holds the choices of `read_examples`. A log may be empty, given a modality."""
    path, wanted = Path(name).expanduser(), reading.get("modality")
    if path.is_file() and not (reading.get("text_column") or reading.get("vector_column")):
        with path.open("rb") as file:
            first = line_fields(line := file.readline(2**26))
        kinds = [kind for kind in MODALITIES if kind in first and wanted in (None, kind)]
        if wanted and not line:
            return LogSource(path, wanted)
        if kinds and "time" in first and first.keys() & {"best_guess", "origin"}:
            return LogSource(path, kinds[0])
    return TableSource(name, label_column, **reading)


def _is_empty_folder(path: Path) -> bool:
    return path.is_dir() and not any(visible_entries(path))


def _label(value: Any) -> str | None:
    return label_set(map(str, value)) if isinstance(value, list) else label_name(value)
