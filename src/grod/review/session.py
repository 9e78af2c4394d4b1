"""One review, shared by every tab: what the page draws, and what its actions do."""

from __future__ import annotations

import threading
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from typing import Any

from grod.data import ImageRef
from grod.errors import InputError
from grod.model import Model
from grod.review.alerts import alerts
from grod.review.desk import Desk
from grod.review.founding import Founding
from grod.review.journal import Action, Journal
from grod.review.lesson import read_lesson
from grod.review.place import OutOfDate, Place, View
from grod.review.plan import Kind
from grod.review.pool import inputs_of
from grod.review.remembering import remembering, stand_in, unwrapped
from grod.review.screens.applying import Applying
from grod.review.screens.classes import Classes
from grod.review.screens.groups import Groups
from grod.review.screens.labelled import Labelled
from grod.review.screens.messages import Messages
from grod.review.screens.reasons import reasons
from grod.review.screens.sample import Sample
from grod.review.screens.suspects import Suspects
from grod.review.screens.teach import Teach
from grod.review.sources import Arrivals, Source
from grod.review.versions import Versions

State = dict[str, Any]

# While a page is open, each of its pulses scores this many inputs that nobody has looked at yet.
SCORED_PER_PULSE = 2000


class Session:
    """`open_data` reads DATA from its start, for a model that embeds in another way."""

    def __init__(
        self,
        start: Model | Founding,
        open_data: Callable[[Model | Founding], Source],
        journal: Journal,
        versions: Versions,
    ) -> None:
        self.journal, self.versions, self._open_data = journal, versions, open_data
        self._lock = threading.RLock()
        # These are held through slow work, which leaves the labelling free to go on.
        self._fitting, self._following = threading.Lock(), threading.Lock()
        self._begin(remembering(start) if isinstance(start, Model) else start)

    def _begin(self, start: Model | Founding) -> None:
        self.desk = desk = Desk(start, self._open_data(start), self.journal, self.versions)
        self.groups, self.suspects, self.sample = Groups(desk), Suspects(desk), Sample(desk)
        self.messages, self.labelled = Messages(desk, self.groups), Labelled(desk)
        self.classes, self.teach = Classes(desk, self.messages), Teach(desk, self.sample)
        self.applying = Applying(desk)
        self._arrived: Arrivals | None = None  # until it is encoded
        self._trouble: dict[str, str] = {}

    @property
    def _screens(self) -> dict[View, Any]:
        desk = self.desk
        return {
            "messages": self.messages,
            "labels": self.labelled,
            "classes": self.classes,
            "groups": self.groups,
            **({"teach": self.teach} if desk.founding else {}),
            **({"suspects": self.suspects} if desk.model else {}),
            "sample": self.sample,
            "apply": self.applying,
        }

    def state(self, place: Place, onward: bool = False, notice: str | None = None) -> State:
        """All that the page draws. Its size does not grow with the traffic."""
        with self._lock:
            self._refresh()
            desk, journal, plan, screens = self.desk, self.journal, self.desk.plan, self._screens
            first: View = "messages" if desk.model else "groups"
            view = place.view if place.view in screens else first
            content = screens[view].view(place, onward)
            return self._pulse() | {
                "notice": notice,
                "model": str(self.versions.folder),
                "has_model": desk.model is not None,
                "multi_label": desk.multi_label,
                "modality": desk.pool.modality,
                "noun": desk.noun,
                "data": desk.pool.source.name,
                "file": str(journal.file.path),
                "labels": len(journal.label_of),
                "classes": [name for name in plan.classes if name not in plan.new],
                "new_classes": plan.new,
                "former_names": {k: new for k, new in plan.former.items() if not plan.find(k)},
                "undo": journal.history[-1].summary if journal.history else None,
                "redo": journal.undone[-1].summary if journal.undone else None,
                "waiting": read_lesson(desk).waiting,
                "progress": {k: x.progress() for k, x in screens.items() if hasattr(x, "progress")},
                "views": list(screens),
                "view": view,
                "content": content,
            }

    def pulse(self) -> State:
        """Take in what DATA has gained, and say whether anything has changed."""
        if self._following.acquire(blocking=False):
            try:
                self._follow()
            finally:
                self._following.release()
        with self._lock:
            self._refresh()
            if self.desk.judged:
                self.desk.judged.catch_up(SCORED_PER_PULSE)
            return self._pulse()

    def _pulse(self) -> State:
        desk = self.desk
        found = {"revision": desk.revision, "rows": len(desk.pool.rows)}
        return found | {"alerts": alerts(desk, self._trouble)}

    def _follow(self) -> None:
        pool = self.desk.pool
        with self._noting("data"):
            self._arrived = self._arrived or pool.source.arrivals()
            points = pool.encode(inputs_of(self._arrived), self.desk.embed)
            with self._lock:
                pool.add(points, self._arrived)
            self._arrived = None

    def _refresh(self) -> None:
        with self._noting("labels"):
            self.desk.refresh()

    @contextmanager
    def _noting(self, subject: str) -> Iterator[None]:
        """What is wrong with a file is said on every screen, which all go on working."""
        try:
            yield
            self._trouble.pop(subject, None)
        except (InputError, OSError) as error:
            self._trouble[subject] = str(error)

    def reasons(self, digest: int, index: int | None) -> State:
        with self._lock:
            return reasons(self.desk, digest, index)

    def image(self, digest: int) -> ImageRef | None:
        item = self.desk.input_of(digest)
        return item if isinstance(item, ImageRef) else None

    def answer(
        self, revision: str, place: Place, names: Sequence[str], seen: Sequence[int] | None
    ) -> State:
        """Label the group, suspect or row that is on the page, and move on."""
        with self._as_of(revision):
            if not hasattr(screen := self._screens.get(place.view or "groups"), "label"):
                raise InputError("There is nothing here to label.")
            action = screen.label(place, self.desk.plan.typed(names), seen)  # type: ignore[union-attr]
            return self._do(action, replace(place, pages=1), onward=True)

    def give(self, revision: str, place: Place, names: Sequence[str], ids: Sequence[int]) -> State:
        with self._as_of(revision):
            return self._do(self.desk.giving(ids, self.desk.plan.typed(names), "labels"), place)

    def withdraw(self, revision: str, place: Place, ids: Sequence[int]) -> State:
        with self._as_of(revision):
            return self._do(self.labelled.withdraw(ids, "labels"), place)

    def toggle_stray(self, revision: str, place: Place, digest: int) -> State:
        with self._as_of(revision):
            return self._do(self.groups.toggle_stray(digest), place)

    def skip(self, revision: str, place: Place, digest: int) -> State:
        with self._as_of(revision):
            return self._do(self.teach.skip(digest), place)

    def regroup(self, revision: str) -> State:
        with self._as_of(revision):
            self.groups.forget()
            return self.state(Place("groups"))

    def edit_class(self, revision: str, place: Place, kind: Kind, name: str, value: Any) -> State:
        with self._as_of(revision):
            action = self.classes.edit(kind, name, value)
            moved = action.edit and kind in ("rename", "merge", "remove")
            shown = (action.edit and action.edit.value) or "" if moved else place.label
            return self._do(action, replace(place, label=shown))

    def take_given(self, revision: str, by: str, taught: bool) -> State:
        with self._as_of(revision):
            return self._do(self.applying.taking(by, taught), Place("apply"))

    def undo(self, revision: str, place: Place) -> State:
        """Undo the last action, and go to where it was taken."""
        with self._as_of(revision):
            self._check_reversible()
            before, action = read_lesson(self.desk).waiting, self.journal.undo()
            self._refresh()
            notice = f"Undone: {action.summary}."
            if self.desk.model and read_lesson(self.desk).waiting > before:
                notice += " The model follows when you apply."
            return self.state(self._place_of(action, place), notice=notice)

    def redo(self, revision: str, place: Place) -> State:
        with self._as_of(revision):
            return self.state(place, notice=f"Redone: {self.journal.redo().summary}.")

    def _check_reversible(self) -> None:
        edit = self.journal.history[-1].edit if self.journal.history else None
        applied = self.desk.ledger.applied(self.versions.current)
        if edit in applied and edit and edit.inverse() is None and not self.desk.founding:
            raise InputError(
                f"The model no longer has the class {edit.name}, so that cannot be undone from "
                "here. Go back to the previous model first, under Apply."
            )

    def _place_of(self, action: Action, place: Place) -> Place:
        if action.view in ("sample", "teach"):
            return Place("sample" if action.view == "sample" else "teach")
        if action.view in ("groups", "suspects"):
            view: View = "groups" if action.view == "groups" else "suspects"
            at = self._screens[view].place_of(action.subject) if view in self._screens else None
            return place if at is None or (view, at) == (place.view, place.at) else Place(view, at)
        if action.edit and place.view == "classes" and place.label:
            return replace(place, label=action.edit.name)
        return place

    def preview(self, revision: str, max_error: float | None) -> State:
        with self._fitting:
            with self._as_of(revision):
                trial = self.applying.trial()
            return trial.view(max_error)

    def apply(self, revision: str, max_error: float | None) -> State:
        with self._fitting:
            with self._as_of(revision):
                trial, desk, old = self.applying.trial(), self.desk, self.versions.current
            model, is_founded = trial.model(max_error), desk.founding is not None

            def record(new: str) -> None:
                replaced = trial.teaching.lesson.replaced
                desk.ledger.record(old, new, self.journal.edits, replaced, is_founded)

            with self._as_of(revision):
                self.versions.replace(unwrapped(model), record)
                desk.take(model)
                notice = "The model is updated." if trial.teaching.old else "The model is saved."
                return self.state(Place("apply"), notice=notice)

    def go_back(self, revision: str) -> State:
        with self._fitting, self._following, self._as_of(revision):
            self._go_on_with(self.versions.go_back())
            notice = "The previous model is back. Your labels are all still here."
            return self.state(Place("apply"), notice=notice)

    def reload(self, place: Place) -> State:
        """Go on with the model that something else has saved."""
        with self._fitting, self._following, self._lock:
            before, (model, self.versions.current) = self.versions.current, self.versions.open()
            try:
                self._go_on_with(model)
            except BaseException:
                self.versions.current = before
                raise
            return self.state(place, notice="The new model is loaded. Your labels are all here.")

    def _go_on_with(self, model: Model) -> None:
        if model.modality != self.desk.pool.modality:
            raise InputError(f"The model that is there now takes no {self.desk.noun}s.")
        old, new = self.desk.model, remembering(model)
        self.desk.ledger.note(self.versions.current)
        ours, theirs = old and stand_in(old.embedder), stand_in(new.embedder)
        if old and ours and old.multi_label == new.multi_label and ours.agrees_with(theirs):
            theirs.memory = ours.memory
            self.desk.take(new)
        else:
            self._begin(new)

    @contextmanager
    def _as_of(self, revision: str) -> Iterator[None]:
        with self._lock:
            self.desk.refresh()
            if revision != self.desk.revision:
                raise OutOfDate
            yield

    def _do(self, action: Action, place: Place, onward: bool = False) -> State:
        self.journal.do(action)
        return self.state(place, onward, f"{action.summary}.")
