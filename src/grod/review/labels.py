"""LABELS.csv: a table that `update` and `calibrate` read, and that a spreadsheet opens safely."""

from __future__ import annotations

import csv
import hashlib
import io
import re
from collections.abc import Iterable
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path

from grod._util.disk.atomic import replace_file
from grod.data import MODALITIES, Input, Modality, label_name, neutralise_formula, restore_formula
from grod.data.joining import digests
from grod.data.limits import MAX_LABEL_CHARS, MAX_LINE_CHARS
from grod.errors import InputError
from grod.review.showing import FORMS

GROUP, AUDIT, SAMPLE, SEARCH = "group", "audit", "sample", "search"
ID = "id"
# The name of a photo's copy ends in the start of its digest, so a lost copy is still known.
_DIGEST_IN_NAME = re.compile(r"(?:-([0-9a-f]{16})|/([0-9a-f]{16})[0-9a-f]{16})\.\w+$")

Cells = dict[str, str]


@dataclass(frozen=True)
class Label:
    digest: int
    content: str  # the input's cell
    label: str
    origin: str  # "" only until the journal has looked at a row that was typed in
    row: int  # in DATA, or for an audit in the file that the example came from. 0 is none.
    others: Cells = field(default_factory=dict)  # a log's id, and any columns of the person's own

    @cached_property
    def key(self) -> tuple[int, str, int, str]:
        """An input has several rows when the sample draws its repeats."""
        return self.digest, self.origin, self.row, self.others.get(ID, "")

    @cached_property
    def line(self) -> str:
        return _line([self.content, self.label, self.origin, str(self.row or "")])


class LabelFile:
    def __init__(self, path: Path, modality: Modality) -> None:
        self.path, self.modality = path, modality
        self.input_column = FORMS[modality].column
        self.columns = [self.input_column, "label", "origin", "row"]
        # Holds the history, the labelled images and the models that were replaced.
        self.folder = path.with_name(f"{path.stem}.review")
        # Rows that lack a label or a usable input, by number. They are written back as they are.
        self.unusable: dict[int, Cells] = {}
        self._as_edited: bytes | None = None
        self._inputs: dict[str, Input] = {}

    def write(self, labels: Iterable[Label], draft: Path) -> None:
        """A file that someone else wrote is first copied, since its layout will be lost."""
        if self._as_edited is not None:
            name = f"edited-{hashlib.sha256(self._as_edited).hexdigest()[:8]}.csv"
            with replace_file(self.folder / name) as copy:
                copy.write_bytes(self._as_edited)
            self._as_edited = None
        draft.write_bytes(self._bytes(list(labels)))

    def _bytes(self, labels: list[Label]) -> bytes:
        rows = [*(each.others for each in labels), *self.unusable.values()]
        more = [k for k in dict.fromkeys(k for row in rows for k in row) if k not in self.columns]
        columns = [*self.columns, *more]

        def line(label: Label) -> str:
            own = [label.others.get(name, "") for name in more]
            return label.line.removesuffix("\r\n") + _line(["", *own]) if more else label.line

        rest = (_line([row.get(k, "") for k in columns]) for row in self.unusable.values())
        return "".join([_line(columns), *map(line, labels), *rest]).encode()

    def read(self) -> list[Label]:
        """Only the input's column and `label` are needed, in any order and letter case."""
        written = self.path.read_bytes() if self.path.exists() else b""
        rows, labels, self.unusable = self._rows(written), [], {}
        for number, cells in enumerate(rows, 1):
            if (label := self._parse(cells)) is None:
                self.unusable[number] = cells
            else:
                labels.append(label)
        is_ours = written == self._bytes(list({each.key: each for each in labels}.values()))
        self._as_edited = None if is_ours or not rows else written
        return labels

    def _rows(self, written: bytes) -> list[Cells]:
        csv.field_size_limit(max(csv.field_size_limit(), MAX_LINE_CHARS))
        try:
            text = written.decode("utf-8-sig")
            separator = max(",;\t", key=text.partition("\n")[0].count)
            lines = csv.reader(io.StringIO(text, newline=""), delimiter=separator)
            rows = [list(map(restore_formula, row)) for row in lines if any(row)]
        except (UnicodeError, csv.Error):
            raise InputError(
                f"{self.path} cannot be read, and is left as it is. Save it again as a CSV file "
                "in UTF-8."
            ) from None
        if not rows:
            return []
        header = [x.strip().lower() if x.strip().lower() in self.columns else x for x in rows[0]]
        if not {self.input_column, "label"} <= set(header):
            raise InputError(
                f"{self.path} is left as it is, because it is not a review's labels: those have "
                f"the columns {self.input_column} and label. Put them back, or choose another file."
            )
        names = [
            name if name and name not in header[:i] else f"column {i + 1}"
            for i, name in enumerate(header + [""] * (max(map(len, rows)) - len(header)))
        ]
        return [{k: cell for k, cell in zip(names, row, strict=False) if cell} for row in rows[1:]]

    def _parse(self, cells: Cells) -> Label | None:
        content, given, origin, row = (cells.get(name, "") for name in self.columns)
        label, digest = label_name(given), self._digest_of(content)
        if label is None or len(label) > MAX_LABEL_CHARS or digest is None:
            return None
        number = int(row) if row.isdecimal() and len(row) < 19 else 0
        others = {name: cell for name, cell in cells.items() if name not in self.columns}
        return Label(digest, content, label, origin.strip().lower(), number, others)

    def _digest_of(self, content: str) -> int | None:
        try:
            return int(digests([self.input_of(content)])[0])
        except InputError:
            found = _DIGEST_IN_NAME.search(content) if self.modality == "image" else None
            return found and int.from_bytes(
                bytes.fromhex(found[1] or found[2]), "little", signed=True
            )

    def input_of(self, content: str) -> Input:
        """The same object each time, so that a photo is hashed once."""
        if content not in self._inputs:
            self._inputs[content] = MODALITIES[self.modality].decode(content, self.path.parent)
        return self._inputs[content]

    def content_of(self, item: Input) -> str:
        return FORMS[self.modality].cell(item, self.folder)


def _line(cells: list[str]) -> str:
    csv.writer(line := io.StringIO()).writerow(map(neutralise_formula, cells))
    return line.getvalue()
