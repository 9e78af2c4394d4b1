"""What is waiting to be applied, and what the model would be with it."""

from __future__ import annotations

from collections import Counter
from dataclasses import dataclass, field
from typing import Any

from grod.data.cells import counted, listing, quoted
from grod.data.origins import FEEDBACK, TEACHER
from grod.detector.routing import OutOfReach
from grod.errors import InputError
from grod.model import Model
from grod.model.claims import describe_threshold
from grod.model.updating import check_updatable
from grod.review.desk import Desk
from grod.review.journal import Action
from grod.review.labels import AUDIT, GROUP, SAMPLE, SEARCH
from grod.review.lesson import (
    IGNORES_FEEDBACK,
    LEARNS_FROM_TEACHER,
    is_taught,
    read_lesson,
    standing,
)
from grod.review.place import Place
from grod.review.preview import collected_warnings, preview
from grod.review.screens.classes import describe
from grod.review.teaching import Teaching
from grod.storage.destination import check_writable


@dataclass
class Trial:
    """One lesson, tried with each target that the person has looked at."""

    desk: Desk
    teaching: Teaching
    warnings: list[str] = field(default_factory=list)
    _models: dict[float | None, Model] = field(default_factory=dict)

    def model(self, max_error: float | None) -> Model:
        if max_error not in self._models:
            with collected_warnings() as warnings:
                self._models = {max_error: self.teaching.model(max_error)}
            self.warnings = list(dict.fromkeys([*self.warnings, *warnings]))
        return self._models[max_error]

    def view(self, max_error: float | None) -> dict[str, Any]:
        """A target that is out of reach is a `problem`, beside those that are within it."""
        with collected_warnings() as warnings:
            found: dict[str, Any] = {
                "targets": self.teaching.targets,
                "untargeted": self.teaching.untargeted,
            }
        self.warnings += [each for each in warnings if each not in self.warnings]
        found["notes"] = self._notes(max_error)
        try:
            model = self.model(max_error)
        except OutOfReach as error:
            return found | {"problem": str(error)}
        return found | preview(self.desk, self.teaching, model) | {"warnings": self.warnings}

    def _notes(self, max_error: float | None) -> list[str]:
        """On labels that do less than the person might expect."""
        lesson, old, notes = self.teaching.lesson, self.teaching.old, []
        if old and max_error is None and self.teaching.keeps_own_rows and lesson.sample:
            notes.append(
                f"The target stays set on the {old.calibration.rows:,} checked rows that the model "
                f"came with, since your sample has only {len(lesson.sample):,}. Choose a target to "
                "use yours."
            )
        if lesson.counts["removed"]:
            names = (name for label in self.desk.journal.names for name in lesson.plan.split(label))
            gone = listing(map(quoted, dict.fromkeys(filter(lesson.plan.was_removed, names))))
            notes.append(
                f"An update removed {gone} from the model, so those labels are not taught. In the "
                "sample they count as out of scope."
            )
        if lost := lesson.counts["lost"]:
            notes.append(
                f"The model cannot learn {counted(lost, 'photo')} whose copy has been deleted. The "
                "labels stay in your file."
            )
        return notes


class Applying:
    def __init__(self, desk: Desk) -> None:
        self.desk = desk
        self._trial: tuple[Any, Trial] | None = None

    def view(self, place: Place, onward: bool = False) -> dict[str, Any]:
        desk, lesson, obstacle = self.desk, read_lesson(self.desk), None
        try:
            self._check_can_apply()
        except InputError as error:
            obstacle = str(error)
        given = Counter(
            each.by
            for key in desk.pool.given.keys() - desk.journal.label_of.keys()
            for each in standing(desk, key)[:1]
        )
        origins = Counter(each.origin for each in desk.journal.labels.values())
        return {
            "obstacle": obstacle,
            "counts": {each: origins[each] for each in (GROUP, AUDIT, SAMPLE, SEARCH)},
            "waiting": lesson.waiting,
            "differences": {kind: lesson.counts[kind] for kind in ("new", "changed", "withdrawn")},
            "uncalibrated": lesson.uncalibrated,
            "edits": [*map(describe, lesson.plan.edits)],
            "given": [
                {"by": by, "labels": given[by], "taught": is_taught(desk.journal, by)}
                for by in (FEEDBACK, TEACHER)
                if given[by]
            ],
            "max_error": desk.model and desk.model.calibration.max_error,
            "promise": desk.model and describe_threshold(desk.model.calibration),
            "has_previous": desk.versions.has_previous,
        }

    def trial(self) -> Trial:
        """Rows that a log gains are no reason to fit again, unless they bring labels."""
        desk, lesson = self.desk, read_lesson(self.desk)
        desk.versions.check_unchanged()
        self._check_can_apply()
        if not (desk.journal.labels or lesson.waiting):
            raise InputError("There are no labels yet.")
        as_of = desk.revision, [(each.digest, each.label) for each in lesson.rows]
        if self._trial is None or self._trial[0] != as_of:
            traffic = desk.pool.examples(desk.pool.newest.values()) if desk.founding else None
            self._trial = as_of, Trial(desk, Teaching(desk.model, lesson, desk.founding, traffic))
        return self._trial[1]

    def taking(self, by: str, taught: bool) -> Action:
        marks = {IGNORES_FEEDBACK: not taught} if by == FEEDBACK else {LEARNS_FROM_TEACHER: taught}
        whose = "feedback" if by == FEEDBACK else "the teacher's labels"
        return Action(
            f"Chose {'to' if taught else 'not to'} teach {whose}", "apply", 0, marks=marks
        )

    def _check_can_apply(self) -> None:
        if self.desk.model:
            check_updatable(self.desk.model)
            check_writable(self.desk.versions.folder)
