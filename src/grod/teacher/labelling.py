"""Label a data set with few calls to a teacher."""

from __future__ import annotations

import logging
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

import numpy as np

from grod._util.checks import check_open_share
from grod._util.progress import progress
from grod.data import Examples, Record
from grod.data.cells import counted, listing
from grod.data.joining import UNKNOWN_LABEL, digests_of
from grod.data.label_sets import names_in
from grod.data.origins import CHECK, MODEL, TEACHER, teaches
from grod.detector.bank import Bank
from grod.errors import InputError, option
from grod.model import Model
from grod.model.bank_rows import label_of
from grod.model.claims import NOT_ACCURACY
from grod.model.updating import check_updatable
from grod.teacher import learning
from grod.teacher.asking import Asker
from grod.teacher.questions import check_teachable
from grod.teacher.rounds import Run

log = logging.getLogger(__name__)


class Labels(list[Any]):
    """A label for each input, or None, with their `origins` and the figures of `label --json`."""

    origins: list[str]
    rows: int
    asked: int
    disagreement: float | None
    unsure: int
    calls: int
    tokens: int


@dataclass(frozen=True)
class Labelled:
    records: list[Record]
    labels: list[str]  # for each record a class, UNKNOWN_LABEL, or "" if it has no text
    origins: list[str]
    local: int  # rows that the model labelled by itself
    unsure: int  # rows that it is not sure of, and that have no answer
    original: Model
    run: Run

    @property
    def is_complete(self) -> bool:
        """Whether the budget sufficed."""
        return self.run.is_complete

    @property
    def lessons(self) -> Examples | None:
        return self.run.lessons([*self.run.answers])

    def learnt(self) -> Model:
        """The model with the teacher's answers. A threshold from people's rows stays."""
        if not (lessons := self.lessons):
            return self.original
        if learning.is_calibrated_by_people(self.original):
            return learning.taught(self.original, lessons, None)
        return self.run.student

    def summary(self) -> dict[str, Any]:
        """What `grod label --json` prints."""
        run = self.run
        return {
            "rows": len(self.labels),
            "asked": len(run.asked),
            "disagreement": run.estimate.disagreement if run.estimate else None,
            "unsure": self.unsure,
            "calls": run.asker.calls,
            "tokens": run.asker.tokens,
        }

    def as_list(self) -> Labels:
        values = self.original.info.label_values

        def value(label: str) -> Any:
            if label in (UNKNOWN_LABEL, ""):
                return None
            if self.original.multi_label:
                return [values.get(name, name) for name in names_in(label)]
            return values.get(label, label)

        labels = Labels(map(value, self.labels))
        vars(labels).update(self.summary(), origins=self.origins)
        return labels

    def describe(self) -> list[str]:
        run, rows, asked = self.run, len(self.labels), len(self.run.asked)
        saved = sum(map(bool, self.labels)) - asked - self.unsure
        tokens = f" and {counted(run.asker.tokens, 'token')}" if run.asker.tokens else ""
        lines = [
            f"The teacher was asked about {asked:,} of {counted(rows, 'row')} "
            f"({asked / rows:.0%}), which saved {counted(max(saved, 0), 'call')}. This run took "
            f"{counted(run.asker.calls, 'call')}{tokens}."
        ]
        if estimate := run.estimate:
            lines.append(
                f"The model labelled {counted(self.local, 'row')} by itself. Judged by "
                f"{counted(estimate.checks, 'random check')}, it differs from the teacher on about "
                f"{estimate.disagreement:.1%} of such rows, against a target of "
                f"{100 * run.max_error:g}%. {NOT_ACCURACY}"
            )
        return lines


def label_records(
    model: Model, records: Iterable[Record], asker: Asker, max_error: float, source: str
) -> Labelled:
    check_open_share(option("max_error"), max_error)
    check_teachable(model)
    check_updatable(model)
    rows = list(records)
    usable, examples = _usable(rows, source)
    keys, first, group, copies = np.unique_all(digests_of(examples))
    labels, origins = _known_labels(model.detector.bank, keys)
    order = _random_order(group)
    order = order[origins[order] == MODEL]
    run = Run(model, examples.subset(first), asker, max_error)
    with progress("Labelling", len(order)) as advance:
        run.label(order, advance)
    for i, (label, origin) in run.answers.items():
        labels[i], origins[i] = label, origin
    labels[[*run.guesses]] = [*run.guesses.values()]
    local = int(copies[[*run.guesses]].sum())
    unsure = int(copies[origins == MODEL].sum()) - local
    _warn(run, unsure)
    of_rows = np.full(len(rows), "", object), np.full(len(rows), MODEL, object)
    of_rows[0][usable], of_rows[1][usable] = labels[group], origins[group]
    return Labelled(rows, of_rows[0].tolist(), of_rows[1].tolist(), local, unsure, model, run)


def _usable(records: list[Record], source: str) -> tuple[list[int], Examples]:
    """The places of the rows that have a text, and those rows."""
    texts = {i: each.input for i, each in enumerate(records) if each.input is not None}
    faults = listing(f"row {each.row} ({each.error})" for each in records if each.input is None)
    if not texts:
        raise InputError(f"There are no usable rows in {source}{faults and f': {faults}'}.")
    if faults:
        log.warning(f"{source}: these rows get no label: {faults}.")
    rows = [records[i].row for i in texts]
    return [*texts], Examples(source, "text", [*texts.values()], [""] * len(rows), rows)


def _known_labels(bank: Bank, keys: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """A text that the model has a label for keeps it. Its checks were of other data."""
    labels, origins = np.full(len(keys), UNKNOWN_LABEL, object), np.full(len(keys), MODEL, object)
    had, given_by = bank.find(keys), bank.origins
    for i in np.flatnonzero(had >= 0):
        if teaches(by := given_by[had[i]]):
            labels[i], origins[i] = label_of(bank, had[i]), TEACHER if by == CHECK else by
    return labels, origins


def _random_order(group: np.ndarray) -> np.ndarray:
    """The texts as rows are drawn, so a frequent one comes early. A resumed run draws the same."""
    drawn = group[np.random.default_rng(0).random(len(group)).argsort()]
    return np.unique(drawn, return_index=True)[1].argsort()


def _warn(run: Run, unsure: int) -> None:
    if refused := len(run.asked) - len(run.answers):
        log.warning(
            f"The teacher refused {counted(refused, 'text')}, or answered outside the classes. "
            "Those answers were not learnt."
        )
    left = (
        f"The model is unsure of {counted(unsure, 'row')} that the teacher has not labelled. They "
        f"have the label {UNKNOWN_LABEL} and the origin '{MODEL}'."
    )
    if not run.is_complete:
        log.warning(f"The run stopped at {option('max_calls', run.asker.calls)}. {left}")
    elif unsure:
        log.warning(left)
