"""LABELS.csv: a table that `update` and `calibrate` read, and that a spreadsheet opens safely."""

from __future__ import annotations

import csv
import io
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from grod.data import MODALITIES, Input, Modality, label_name, neutralise_formula, restore_formula
from grod.data.joining import digests
from grod.data.limits import MAX_LINE_CHARS
from grod.errors import InputError
from grod.review.showing import FORMS

GROUP, AUDIT, SAMPLE = "group", "audit", "sample"


@dataclass(frozen=True)
class Label:
    digest: int
    content: str  # the input's cell
    label: str
    origin: str
    row: int  # in DATA, or for an audit in the file that the example came from

    @cached_property
    def key(self) -> tuple[int, str, int]:
        """An input has several rows when the sample draws its repeats."""
        return self.digest, self.origin, self.row

    @cached_property
    def line(self) -> str:
        return _line([self.content, self.label, self.origin, str(self.row)])


class LabelFile:
    def __init__(self, path: Path, modality: Modality) -> None:
        self.path, self.modality = path, modality
        self.input_column = FORMS[modality].column
        self.columns = [self.input_column, "label", "origin", "row"]
        # Holds the history, the labelled images and the models that were replaced.
        self.folder = path.with_name(f"{path.stem}.review")

    def write(self, labels: Iterable[Label], draft: Path) -> None:
        text = _line(self.columns) + "".join(label.line for label in labels)
        draft.write_text(text, encoding="utf-8", newline="")

    def read(self) -> list[Label]:
        """Anything that would not be written back whole is refused."""
        if not self.path.exists():
            return []
        csv.field_size_limit(max(csv.field_size_limit(), MAX_LINE_CHARS))
        try:
            with self.path.open(encoding="utf-8-sig", newline="") as file:
                rows = [list(map(restore_formula, row)) for row in csv.reader(file) if row]
        except (UnicodeError, csv.Error):
            rows = [[]]
        if rows and rows[0] != self.columns:
            raise InputError(
                f"{self.path} is left as it is, because it is not a review's labels: those are "
                f"UTF-8, with the columns {', '.join(self.columns)}. Choose another file."
            )
        return [self._parse(number, cells) for number, cells in enumerate(rows[1:], 1)]

    def _parse(self, number: int, cells: list[str]) -> Label:
        try:
            content, given, origin, row = cells
            if (label := label_name(given)) is None or origin not in (GROUP, AUDIT, SAMPLE):
                raise ValueError
            return Label(
                int(digests([self.input_of(content)])[0]), content, label, origin, int(row)
            )
        except ValueError as error:
            need = f"it needs a label, an origin ({GROUP}, {AUDIT} or {SAMPLE}) and a row number"
            reason = error if isinstance(error, InputError) else need
            raise InputError(f"Mend or delete row {number} of {self.path}: {reason}.") from error

    def input_of(self, content: str) -> Input:
        return MODALITIES[self.modality].decode(content, self.path.parent)

    def content_of(self, item: Input) -> str:
        return FORMS[self.modality].cell(item, self.folder)


def _line(cells: list[str]) -> str:
    csv.writer(line := io.StringIO()).writerow(map(neutralise_formula, cells))
    return line.getvalue()
