"""How a model was made."""

from __future__ import annotations

import os
from dataclasses import dataclass, field, replace
from typing import Any

from grod import __version__
from grod.data import Examples
from grod.data.joining import UNKNOWN_LABEL
from grod.model.class_names import names_as_text
from grod.options import Options


@dataclass(frozen=True)
class ModelInfo:
    options: Options  # with every default filled in
    grod_version: str = __version__
    text_column: str | list[str] | None = None
    label_column: str | None = None
    label_separator: str | None = None  # what stood between the training data's several labels
    # The `path` and `column` of each file that rows came from, so that int8 can read them again.
    locations: list[dict[str, Any]] = field(default_factory=list)
    # Labels that have marked real unknowns, and go on doing so.
    unknown_labels: list[str] = field(default_factory=list)
    # The numbers or booleans that stood for classes in Python, by the classes' names.
    label_values: dict[str, Any] = field(default_factory=dict)
    # The labels of the columns, if a multi-label model was fitted on an indicator matrix.
    matrix_columns: list[str] | None = None
    # The classes that the user declared, each with its description or "". They need no rows.
    descriptions: dict[str, str] = field(default_factory=dict)
    # What updates did to former classes, so that labels from before them can be brought up to date.
    renamed_classes: dict[str, str] = field(default_factory=dict)
    removed_classes: list[str] = field(default_factory=list)
    validation_rows: int = 0
    validation_accuracy: float | None = None

    @property
    def unknown_marks(self) -> list[str]:
        return [*self.unknown_labels, UNKNOWN_LABEL]

    def in_order(self, labels: list[str]) -> list[str]:
        """As `classes_` lists them: sorted by value, after the columns of any indicator matrix."""

        def value(name: str) -> tuple[bool, Any]:  # 10 sorts after 9 only as a number.
            return isinstance(found := self.label_values.get(name, name), str), found

        return list(dict.fromkeys([*(self.matrix_columns or ()), *sorted(labels, key=value)]))

    def remembering(self, *data: Examples | None, unknown_label: str | None = None) -> ModelInfo:
        """With the locations of these data sets, and this label."""
        found = [
            {"path": os.path.abspath(source), "column": examples.text_column}
            for examples in data
            if examples is not None
            for source in dict.fromkeys(examples.sources or [examples.source])
            if os.path.exists(source)
        ]
        labels = [*self.unknown_labels, *filter(None, [unknown_label])]
        return replace(
            self,
            locations=[each for each in self.locations if each not in found] + found,
            unknown_labels=list(dict.fromkeys(labels)),
        )

    def descriptions_after(self, renamed: dict[str, str], removed: list[str]) -> dict[str, str]:
        """Classes that merge join their descriptions. One that gets a code keeps its old name."""
        parts: dict[str, list[str]] = {}
        for name, text in self.descriptions.items():
            if name not in removed and (new := renamed.get(name, name)) != UNKNOWN_LABEL:
                former = "" if names_as_text([new]) else names_as_text([name]).get(name, "")
                parts.setdefault(new, []).append(text or former)
        return {name: "; ".join(filter(None, texts)) for name, texts in parts.items()}

    def after_update(
        self, labels: list[str], renamed: dict[str, str], removed: list[str]
    ) -> ModelInfo:
        """`labels` are the classes now. Classes were removed first, and then renamed."""
        gone = [*removed, *(old for old, new in self.renamed_classes.items() if new in removed)]
        moved = {old: renamed.get(new, new) for old, new in self.renamed_classes.items()} | renamed
        columns = [renamed.get(k, k) for k in self.matrix_columns or () if k not in removed]
        columns = [k for k in dict.fromkeys(columns) if k != UNKNOWN_LABEL]
        return replace(
            self,
            descriptions=self.descriptions_after(renamed, removed),
            label_values={k: x for k, x in self.label_values.items() if k in (*labels, *columns)},
            matrix_columns=columns or None,
            renamed_classes={k: new for k, new in moved.items() if k not in (*labels, *gone)},
            removed_classes=[k for k in (*self.removed_classes, *gone) if k not in labels],
        )
