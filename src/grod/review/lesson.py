"""How the labels differ from what the model has learnt."""

from __future__ import annotations

from collections import Counter, defaultdict
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import NamedTuple

import numpy as np

from grod.data import Examples, Input
from grod.data.joining import UNKNOWN_LABEL
from grod.data.origins import CHECK, FEEDBACK, TEACHER, by_person, origin_of, teaches
from grod.review.desk import Desk
from grod.review.journal import Journal
from grod.review.labels import SAMPLE, SEARCH
from grod.review.ledger import Replaced
from grod.review.plan import Plan
from grod.review.sources import Given

# The marks by which a person leaves feedback out of a lesson, and takes the teacher's labels in.
IGNORES_FEEDBACK, LEARNS_FROM_TEACHER = "ignore feedback", "learn from teacher"
GIVEN = {TEACHER, CHECK, FEEDBACK}


class Taught(NamedTuple):
    digest: int
    input: Input
    label: str
    origin: str
    row: int
    source: str


def withdrawal(given: Given) -> str:
    return f"withdrew {given.by} {given.row.digest} {given.label}"


def standing(desk: Desk, digest: int) -> list[Given]:
    """The feedback and the teacher's label that an input has, in that order, unless withdrawn."""
    found = desk.pool.given.get(digest, {})
    both = (found[by] for by in (FEEDBACK, TEACHER) if by in found)
    return [each for each in both if withdrawal(each) not in desk.journal.marks]


def is_taught(journal: Journal, by: str) -> bool:
    marks = journal.marks
    return IGNORES_FEEDBACK not in marks if by == FEEDBACK else LEARNS_FROM_TEACHER in marks


@dataclass
class Lesson:
    """The labels at one moment. It is whole, so a model may be fitted on it while they change."""

    plan: Plan
    empty: Examples  # of LABELS.csv
    rows: list[Taught] = field(default_factory=list)
    sample: list[Taught] = field(default_factory=list)
    dropped: list[int] = field(default_factory=list)  # the digests that leave the bank first
    replaced: dict[int, Replaced] = field(default_factory=dict)
    # How many inputs are new, changed, withdrawn, of a removed class, or lost photos.
    counts: Counter[str] = field(default_factory=Counter)
    # Whether the model's calibration set is an earlier state of this review's sample.
    set_is_ours: bool = False
    uncalibrated: int = 0

    @property
    def waiting(self) -> int:
        changes = sum(self.counts[kind] for kind in ("new", "changed", "withdrawn"))
        return max(changes, self.uncalibrated) + len(self.plan.edits)

    def examples(self, rows: list[Taught]) -> Examples:
        inputs = [row.input for row in rows]
        return replace(
            self.empty,
            inputs=inputs,
            hashed=(inputs, np.array([row.digest for row in rows], np.int64)),
            labels=[row.label for row in rows],
            rows=[row.row for row in rows],
            origins=[row.origin for row in rows],
            sources=[row.source for row in rows],
        )


def read_lesson(desk: Desk) -> Lesson:
    return desk.memo("lesson", lambda: _Reading(desk).lesson, desk.moment)


class _Reading:
    def __init__(self, desk: Desk) -> None:
        self.desk, self.plan, file = desk, desk.plan, desk.journal.file
        empty = Examples(str(file.path), file.modality, [], [], [], file.input_column, "label")
        self.lesson = Lesson(desk.plan, replace(empty, multi_label=desk.multi_label))
        self.previews = desk.model.detector.bank.previews if desk.model else []
        # It marks the source of feedback, or of a teacher's label, that this review has taught.
        self._by_way_of = f", by way of {file.path.name}"
        self.held = self._rows_in_bank()
        self._own_labels()
        wanted = {row.digest for row in self.lesson.rows} | self._given_labels()
        for digest in self.held.keys() - wanted - desk.journal.label_of.keys():
            self._withdraw(digest)
        self._compare_calibration()

    def _rows_in_bank(self) -> dict[int, list[int]]:
        """Of each input that has or had a label here."""
        desk, found = self.desk, defaultdict(list)
        if desk.model:
            keys = desk.model.detector.bank.digests
            known = np.array([*desk.journal.label_of, *desk.journal.seen, *desk.pool.given], "i8")
            for row in np.flatnonzero(np.isin(keys, known)).tolist():
                found[int(keys[row])].append(row)
        return dict(found)

    def _own_labels(self) -> None:
        desk, lesson = self.desk, self.lesson
        numbers = {key: number for number, key in enumerate(desk.journal.labels, 1)}
        for digest, rows in desk.journal.rows_of.items():
            rows = [each for each in rows if teaches(origin_of(each.origin))]
            label, item = self.plan.teachable(desk.journal.label_of[digest]), desk.input_of(digest)
            if not rows or item is None:
                lesson.counts["lost"] += bool(rows) and not self._has(digest, label, SEARCH)
                continue
            for each in rows:
                origin = origin_of(each.origin) or SEARCH
                cells = label or UNKNOWN_LABEL, origin, numbers[each.key], lesson.empty.source
                lesson.rows += [Taught(digest, item, *cells)] * (label is not None)
                lesson.sample += [Taught(digest, item, *cells)] * (origin == SAMPLE)
            if label is None:
                lesson.counts["removed"] += 1
            else:
                self._count(lesson.rows[-1])

    def _given_labels(self) -> set[int]:
        """Returns the inputs whose feedback, or whose label from the teacher, is to be taught."""
        desk, wanted = self.desk, set[int]()
        if not (is_taught(desk.journal, FEEDBACK) or is_taught(desk.journal, TEACHER)):
            return wanted
        source = desk.pool.source.name + self._by_way_of
        for digest in desk.pool.given:
            given = [each for each in standing(desk, digest) if is_taught(desk.journal, each.by)]
            if not given or digest in desk.journal.label_of:
                continue
            label, by = self.plan.planned(given[0].label), given[0].by
            outranked = by == TEACHER and digest in self.held and not self._is_ours(digest)
            is_known = all(map(self.plan.find, self.plan.split(label)))
            if is_known and not outranked and (item := desk.input_of(digest)) is not None:
                row = Taught(digest, item, label, by, given[0].row.number, source)
                self.lesson.rows.append(row)
                self._count(row)
                wanted.add(digest)
        return wanted

    def _count(self, row: Taught) -> None:
        if row.digest not in self.held:
            self.lesson.counts["new"] += 1
        elif not self._has(row.digest, row.label, row.origin):
            self.lesson.counts["changed"] += 1
            self.lesson.dropped += [row.digest] * (not by_person(row.origin))
            if not self._is_ours(row.digest):
                rows = self.held[row.digest]
                found = [{"label": self._labels[i], **self.previews[i]} for i in rows]
                self.lesson.replaced[row.digest] = found

    def _withdraw(self, digest: int) -> None:
        """One of the model's own examples goes back to the label that it had."""
        desk, lesson = self.desk, self.lesson
        origins = {self.previews[i].get("origin") for i in self.held[digest]}
        refused = digest in desk.pool.given and not standing(desk, digest)
        is_given = origins <= GIVEN
        was_taught = self._is_ours(digest) and (is_given or digest in desk.journal.seen)
        if not (was_taught or (refused and is_given)):
            return
        lesson.counts["withdrawn"] += 1
        lesson.dropped.append(digest)
        for each in desk.ledger.replaced(digest) if was_taught else ():
            label, item = (
                self.plan.teachable(self.plan.planned(each["label"])),
                desk.input_of(digest),
            )
            origin = each.get("origin", "")
            if label and item is not None and not (refused and origin in GIVEN):
                source = each.get("source", "the training data")
                lesson.rows.append(Taught(digest, item, label, origin, each["row"], source))

    @property
    def _labels(self) -> list[str]:
        return self.desk.judged.bank_labels if self.desk.judged else []

    def _has(self, digest: int, label: str | None, origin: str) -> bool:
        """A person who confirms the teacher's label takes it over, which is a change."""
        rows = self.held.get(digest, [])
        is_taken_over = by_person(origin) and not all(
            by_person(self.previews[i].get("origin", "")) for i in rows
        )
        return {self.plan.planned(self._labels[i]) for i in rows} == {label} and not is_taken_over

    def _is_ours(self, digest: int) -> bool:
        """Whether the model learnt it from this review, wherever its files were then."""
        sources = (self.previews[i].get("source", "") for i in self.held[digest])
        name = self.desk.journal.file.path.name
        return all(Path(each).name == name or each.endswith(self._by_way_of) for each in sources)

    def _compare_calibration(self) -> None:
        """Sampled rows may be missing from the target, though their inputs are learnt."""
        model, journal, lesson = self.desk.model, self.desk.journal, self.lesson
        if not (model and model.calibration.bound and (traffic := model.calibration.traffic)):
            return
        bank, rows = model.detector.bank, model.detector.calibration_set
        ours = journal.seen.keys() | journal.label_of.keys()
        lesson.set_is_ours = rows is not None and set(rows.digests.tolist()) <= ours
        keys = np.array([each.digest for each in lesson.sample], np.int64)
        if lesson.set_is_ours and rows is not None:
            is_used = np.isin(keys, rows.digests) | ~np.isin(keys, self._trained)
            lesson.uncalibrated = abs(int(is_used.sum()) - len(rows.digests))
        elif len(bank):
            lesson.uncalibrated = max(int((~np.isin(keys, self._trained)).sum()) - traffic.rows, 0)

    @property
    def _trained(self) -> np.ndarray:
        assert self.desk.model
        bank = self.desk.model.detector.bank
        return bank.digests[bank.is_trained_on(bank.families, bank.digests)]
