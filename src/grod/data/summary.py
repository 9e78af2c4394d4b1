"""What a data set holds, and what would go wrong in training on it."""

import logging
import re
from collections import Counter, defaultdict
from dataclasses import asdict, dataclass
from itertools import islice
from statistics import median
from typing import Any

from grod.data.cells import counted, listing, quoted
from grod.data.examples import Examples, Modality, Skipped
from grod.data.label_sets import names_in
from grod.data.limits import MAX_CLASSES
from grod.data.modalities import MODALITIES
from grod.data.names import words
from grod.errors import InputError, option

log = logging.getLogger(__name__)

# Training, validation and calibration each need some of a class's rows.
SMALL_CLASS_ROWS = 10
_PREVIEWED_ROWS = 3
_PREVIEWED_CHARS = 200
# What Rasa, LUIS, Dialogflow and public data sets call the inputs that are in no class.
_UNKNOWN_NAME = re.compile(
    r"none|oos|ood|out ?of ?scope|default negative intent|(.* )?fallback( intent)?"
)


@dataclass(frozen=True)
class Conflict:
    """One input under several labels."""

    input: str | None
    labels: list[str]
    rows: list[int]


@dataclass(frozen=True)
class Summary:
    """What `grod inspect` shows."""

    source: str
    modality: Modality
    rows: int
    classes: dict[str, int]  # largest first
    text_column: str | list[str] | None
    label_column: str | None
    skipped: list[Skipped]
    columns: list[str]
    layout: dict[str, Any]
    lengths: dict[str, dict[str, float]]  # of texts, in characters and in words
    duplicates: int  # rows that repeat an earlier row's input
    duplicate_rows: list[list[int]]
    conflicts: list[Conflict]
    small_classes: dict[str, int]
    merged_labels: dict[str, list[str]]
    preview: list[dict[str, Any]]  # row, input and label
    unknown_labels: list[str]  # classes that seem to hold unknown inputs
    labels_per_row: dict[int, int]  # in multi-label data, the rows that have so many labels

    def to_dict(self) -> dict[str, Any]:
        return {**asdict(self), "warnings": self.warnings()}

    def refusal(self) -> str | None:
        """Why no model can be trained on this data, if none can."""
        if not self.rows:
            return f"There are no usable rows in {self.source}."
        if not self.classes:
            return f"There are no labels in {self.source}, and training needs them."
        advice = f" If that is the wrong column, use {option('label_column')}."
        advice = advice if self.label_column else ""
        where = f"column {quoted(self.label_column)} of " if self.label_column else ""
        if len(self.classes) == 1:
            (only,) = self.classes
            return (
                f"There is only one class, {quoted(only)}, in {where}{self.source}. "
                f"Training needs at least two classes.{advice}"
            )
        if len(self.classes) > MAX_CLASSES:
            return (
                f"There are {len(self.classes):,} classes in {where}{self.source}, more than the "
                f"limit of {MAX_CLASSES:,}.{advice}"
            )
        if len(self.classes) >= self.rows > SMALL_CLASS_ROWS and max(self.classes.values()) == 1:
            return f"Every row has a label of its own in {where}{self.source}.{advice}"
        return None

    def warnings(self) -> list[str]:
        """Problems in the usable rows. Skipped rows and merged labels are logged when read."""
        found = [refusal] if (refusal := self.refusal()) else []
        for name in self.unknown_labels:
            found.append(
                f"The class {quoted(name)} seems to hold unknown inputs, which make a poor class. "
                f"If so, give its name to {option('unknown_label')}."
            )
        if self.duplicates:
            groups = listing((_rows(rows) for rows in self.duplicate_rows), 3)
            found.append(f"{counted(self.duplicates, 'duplicate input')}: {groups}.")
        if self.conflicts:
            cases = listing(map(_describe_conflict, self.conflicts), 3)
            found.append(
                f"{counted(len(self.conflicts), 'input')} with conflicting labels: {cases}."
            )
        if self.small_classes:
            sizes = listing(f"{quoted(name)} ({n})" for name, n in self.small_classes.items())
            found.append(
                f"{counted(len(self.small_classes), 'class')} with fewer than {SMALL_CLASS_ROWS} "
                f"rows, where more would help most: {sizes}."
            )
        return found


def summarise(examples: Examples) -> Summary:
    classes = dict(examples.class_counts.most_common())
    sizes = Counter(len(names_in(x)) for x in examples.labels if x and examples.multi_label)
    kind, positions = MODALITIES[examples.modality], defaultdict(list)
    for position, item in enumerate(examples.inputs):
        positions[kind.digest(item)].append(position)
    repeated = [examples.subset(group) for group in positions.values() if len(group) > 1]
    return Summary(
        source=examples.source,
        modality=examples.modality,
        rows=len(examples),
        classes=classes,
        text_column=examples.text_column,
        label_column=examples.label_column,
        skipped=examples.skipped,
        columns=examples.columns,
        layout=examples.layout,
        lengths=_lengths([item for item in examples.inputs if isinstance(item, str)]),
        duplicates=len(examples) - len(positions),
        duplicate_rows=[group.rows for group in repeated],
        conflicts=[_conflict(group) for group in repeated if len(set(group.labels)) > 1],
        small_classes={name: n for name, n in reversed(classes.items()) if n < SMALL_CLASS_ROWS},
        merged_labels=examples.merged_labels,
        preview=_preview(examples),
        labels_per_row=dict(sorted(sizes.items())),
        unknown_labels=[
            name
            for name in classes
            if _UNKNOWN_NAME.fullmatch(" ".join(words(name)))
            or name in examples.layout.get("fallbacks", ())
        ],
    )


def check_trainable(examples: Examples) -> None:
    """Refuse data that no model can be trained on, and log the warnings that `inspect` gives."""
    summary = summarise(examples)
    if refusal := summary.refusal():
        raise InputError(refusal)
    for warning in summary.warnings():
        log.warning(warning)


def _preview(examples: Examples) -> list[dict[str, Any]]:
    """The first rows, and the first beyond ASCII, where a wrong encoding would show."""
    shown = list(map(MODALITIES[examples.modality].describe, examples.inputs))
    accented = (i for i, text in enumerate(shown) if not text[:_PREVIEWED_CHARS].isascii())
    chosen = {*range(len(shown))[:_PREVIEWED_ROWS], *islice(accented, 1)}
    return [
        {"row": examples.rows[i], "input": shown[i][:_PREVIEWED_CHARS], "label": examples.labels[i]}
        for i in sorted(chosen)
    ]


def _lengths(texts: list[str]) -> dict[str, dict[str, float]]:
    sizes = {"characters": list(map(len, texts)), "words": [len(text.split()) for text in texts]}
    return {
        unit: {"min": min(values), "median": median(values), "max": max(values)}
        for unit, values in sizes.items()
        if values
    }


def _conflict(group: Examples) -> Conflict:
    shown = MODALITIES[group.modality].describe(group.inputs[0]) or None
    return Conflict(shown, list(dict.fromkeys(group.labels)), group.rows)


def _rows(rows: list[int]) -> str:
    return f"rows {' = '.join(map(str, rows[:4]))}{' = …' if len(rows) > 4 else ''}"


def _describe_conflict(conflict: Conflict) -> str:
    subject = quoted(conflict.input) if conflict.input else "an input"
    return f"{subject} is {' and '.join(map(quoted, conflict.labels[:4]))} ({_rows(conflict.rows)})"
