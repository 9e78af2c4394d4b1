"""One review: the model, the traffic and the labels, shared by every tab."""

from __future__ import annotations

import secrets
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from typing import Any, Literal

import numpy as np

from grod.data import Examples, ImageRef, label_name, match_labels
from grod.data.cells import quoted
from grod.data.joining import UNKNOWN_LABEL, digests
from grod.data.limits import MAX_LABEL_CHARS
from grod.errors import InputError
from grod.model import Model
from grod.model.bank_rows import label_of
from grod.model.claims import describe_threshold
from grod.model.updating import check_updatable
from grod.review.groups import Groups
from grod.review.journal import Action, Journal
from grod.review.labels import AUDIT, GROUP, SAMPLE, Label
from grod.review.pool import Judged, Pool, was_removed
from grod.review.preview import Lesson, Preview, preview
from grod.review.sample import Sample
from grod.review.suspects import Suspects
from grod.review.versions import Versions
from grod.storage.destination import check_writable

View = Literal["groups", "suspects", "sample", "apply"]
State = dict[str, Any]


class OutOfDate(InputError):
    """The page asked for something from a stale revision."""


@dataclass(frozen=True)
class Place:
    """What a tab is looking at. With no `at`, it is the first thing that is left to do."""

    view: View = "groups"
    at: int | None = None
    pages: int = 1


class Session:
    def __init__(
        self, model: Model, examples: Examples, journal: Journal, versions: Versions
    ) -> None:
        self.journal, self.versions = journal, versions
        self._lock = threading.RLock()
        # Held while a model is fitted, which leaves the labelling free to go on.
        self._fitting = threading.Lock()
        self._preview: tuple[tuple[str, float | None], Preview] | None = None
        self._run = secrets.token_hex(4)
        journal.follow(model.info.renamed_classes)
        present = set(digests(examples.inputs).tolist())
        earlier = {
            e.digest: e.content for e in journal.of_origin(SAMPLE) if e.digest not in present
        }
        pool = Pool.encode(model, examples, [*map(journal.file.input_of, earlier.values())])
        self._take(Judged(model, pool))

    def _take(self, judged: Judged) -> None:
        self.judged, self._preview = judged, None
        self.groups = Groups(judged, self.journal)
        self.suspects = Suspects(judged, self.journal)
        self.sample = Sample(judged, self.journal)

    @property
    def revision(self) -> str:
        return f"{self._run}-{self.versions.current}-{self.journal.changes}"

    def state(self, place: Place, onward: bool = False, notice: str | None = None) -> State:
        """All that the page draws. Its size does not grow with the traffic."""
        with self._lock:
            self.journal.refresh()
            model, history = self.judged.model, self.journal.history
            views: dict[str, Callable[[], dict[str, Any]]] = {
                "groups": lambda: self.groups.view(place.at, place.pages, onward),
                "suspects": lambda: self.suspects.view(place.at, onward),
                "sample": self.sample.view,
                "apply": self._apply_view,
            }
            return {
                "revision": self.revision,
                "notice": notice,
                "model": str(self.versions.folder),
                "modality": model.modality,
                "data": self.judged.pool.examples.source,
                "file": str(self.journal.file.path),
                "labels": len(self.journal.labels),
                "classes": model.labels,
                "new_classes": self._new_classes(),
                "undo": history[-1].summary if history else None,
                "progress": {
                    "groups": self.groups.progress(),
                    "suspects": self.suspects.progress(),
                    "sample": self.sample.progress(),
                },
                "view": place.view,
                "content": views[place.view](),
            }

    def image(self, digest: int) -> ImageRef | None:
        pool = self.judged.pool
        item = pool.inputs[pool.place_of[digest]] if digest in pool.repeats else None
        return item if isinstance(item, ImageRef) else None

    def label(self, revision: str, place: Place, given: str) -> State:
        """Label the group, suspect or sampled row that is on the page, and move on."""
        with self._as_of(revision):
            label, at = self._class_named(given), -1 if place.at is None else place.at
            if place.view == "groups":
                action = self.groups.label(at, place.pages, label)
            elif place.view == "suspects":
                action = self.suspects.label(at, label)
            elif place.view == "sample":
                action = self.sample.label(label)
            else:
                raise InputError("There is nothing here to label.")
            return self._do(action, replace(place, pages=1), onward=True)

    def toggle_stray(self, revision: str, place: Place, digest: int) -> State:
        with self._as_of(revision):
            return self._do(self.groups.toggle_stray(digest), place)

    def undo(self, revision: str, place: Place) -> State:
        """Undo the last action, and go to where it was taken."""
        with self._as_of(revision):
            action = self.journal.undo()
            if action.view == "sample":
                back = Place("sample")
            elif action.view == "suspects":
                back = Place("suspects", self.suspects.place_of(action.subject))
            else:
                back = Place("groups", self.groups.place_of(action.subject))
            notice = f"Undone: {action.summary}."
            gone = [e for e in action.added if self.journal.label_of.get(e.digest) != e.label]
            if self.versions.has_previous and self._learnt(gone):
                notice += " The model keeps what was applied until you go back to the previous one."
            return self.state(place if replace(place, pages=1) == back else back, notice=notice)

    def preview(self, revision: str, max_error: float | None) -> dict[str, Any]:
        with self._fitting:
            return self._previewed(revision, max_error).view

    def apply(self, revision: str, max_error: float | None) -> State:
        with self._fitting:
            judged = self._previewed(revision, max_error).judged
            with self._as_of(revision):
                self.versions.replace(judged.model)
                self._take(judged)
                return self.state(Place("apply"), notice=f"Saved to {self.versions.folder}.")

    def go_back(self, revision: str) -> State:
        with self._fitting, self._as_of(revision):
            model, pool = self.versions.go_back(), self.judged.pool
            taught = [self.journal.file.input_of(e.content) for e in self.journal.labels.values()]
            self._take(Judged(model, pool.as_read_by(model, taught)))
            notice = "The previous model is back. Your labels are all still here."
            return self.state(Place("apply"), notice=notice)

    @contextmanager
    def _as_of(self, revision: str) -> Iterator[None]:
        with self._lock:
            self.journal.refresh()
            if revision != self.revision:
                raise OutOfDate("This page was behind, so that was not done. It is up to date now.")
            yield

    def _do(self, action: Action, place: Place, onward: bool = False) -> State:
        self.journal.do(action)
        return self.state(place, onward, f"{action.summary}.")

    def _previewed(self, revision: str, max_error: float | None) -> Preview:
        with self._as_of(revision):
            if self._preview and self._preview[0] == (revision, max_error):
                return self._preview[1]
            self._preview = None
            self._check_can_apply()
            lesson = Lesson.read(self.judged.model, self.journal, max_error)
        found = preview(self.judged, self.versions.open(), lesson, self.suspects.examples)
        self._preview = (revision, max_error), found
        return found

    def _check_can_apply(self) -> None:
        check_updatable(self.judged.model)
        check_writable(self.versions.folder)

    def _new_classes(self) -> list[str]:
        names = sorted(set(self.journal.label_of.values()) - {UNKNOWN_LABEL})
        model = self.judged.model
        found = match_labels(names, [*model.labels, *model.info.removed_classes])
        return [name for name, index in zip(names, found, strict=True) if index < 0]

    def _class_named(self, given: str) -> str:
        """A name that differs from a class only in case or spacing is it, as is its former name."""
        name, model = label_name(given), self.judged.model
        if name is None or len(name) > MAX_LABEL_CHARS:
            raise InputError(f"A class needs a name of 1 to {MAX_LABEL_CHARS:,} characters.")
        if was_removed(model, name := self.journal.present_name(name)):
            raise InputError(
                f"The class {quoted(name)} was removed from this model. Choose another name, or "
                "bring it back with grod update."
            )
        if match_labels([name], model.info.unknown_marks)[0] >= 0:
            return UNKNOWN_LABEL
        classes = [*model.labels, *self._new_classes()]
        return [*classes, name][match_labels([name], classes)[0]]

    def _learnt(self, labels: list[Label]) -> int:
        """How many of these labels the model has."""
        bank = self.judged.model.detector.bank
        rows = bank.find(np.array([each.digest for each in labels], dtype=np.int64)).tolist()
        pairs = zip(labels, rows, strict=True)
        return sum(row >= 0 and label_of(bank, row) == each.label for each, row in pairs)

    def _uncalibrated(self) -> int:
        """Sampled rows that the target does not rest on yet, though their inputs may be learnt."""
        calibration, bank = self.judged.model.calibration, self.judged.model.detector.bank
        if not (calibration.bound and calibration.traffic):
            return 0
        trained = bank.digests[bank.is_trained_on(bank.families, bank.digests)]
        sample = np.array([each.digest for each in self.journal.of_origin(SAMPLE)], dtype=np.int64)
        return int((~np.isin(sample, trained)).sum()) - calibration.traffic.rows

    def _apply_view(self) -> dict[str, Any]:
        model, obstacle = self.judged.model, None
        try:
            self._check_can_apply()
        except InputError as error:
            obstacle = str(error)
        labels = [e for e in self.journal.labels.values() if not was_removed(model, e.label)]
        return {
            "obstacle": obstacle,
            "counts": {each: len(self.journal.of_origin(each)) for each in (GROUP, AUDIT, SAMPLE)},
            "waiting": max(len(labels) - self._learnt(labels), self._uncalibrated()),
            "promise": describe_threshold(model.calibration),
            "has_previous": self.versions.has_previous,
        }
