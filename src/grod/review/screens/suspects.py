"""The model's own examples whose labels look wrong, to be changed or kept."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Any

from grod.errors import InputError
from grod.review.desk import Desk
from grod.review.journal import Action
from grod.review.labels import AUDIT
from grod.review.place import OutOfDate, Place
from grod.review.plan import spoken
from grod.traffic.audit import audit_model


@dataclass(frozen=True)
class Suspect:
    digest: int
    row: int
    label: str
    suggested: str

    @property
    def dismissal(self) -> str:
        return f"kept {self.digest} as {self.label}"


@dataclass
class Audit:
    suspects: list[Suspect] = field(default_factory=list)
    missing: int = 0  # suspects that cannot be shown
    obstacle: str | None = None


class Suspects:
    """They are found when someone first looks, and stay until the model changes."""

    def __init__(self, desk: Desk) -> None:
        self.desk, self.journal = desk, desk.journal
        self._found: tuple[str, Audit] | None = None

    @property
    def audit(self) -> Audit:
        if self._found is None or self._found[0] != self.desk.versions.current:
            self._found = self.desk.versions.current, self._audit()
        return self._found[1]

    def _audit(self) -> Audit:
        if (model := self.desk.model) is None:
            return Audit()
        keys, found = model.detector.bank.digests.tolist(), dict[int, Suspect]()
        try:
            for each in audit_model(model)["suspects"]:
                key = keys[each["index"]]
                found.setdefault(key, Suspect(key, each["row"], each["label"], each["suggested"]))
        except InputError as error:
            return Audit(obstacle=str(error))
        shown = [each for key, each in found.items() if self.desk.input_of(key) is not None]
        return Audit(shown, len(found) - len(shown))

    @property
    def suspects(self) -> list[Suspect]:
        """Without those that a merge or a removal has settled."""
        plan = self.desk.plan

        def is_open(each: Suspect) -> bool:
            labels = [plan.planned(each.label), plan.planned(each.suggested)]
            names = (name for label in labels for name in plan.split(label))
            return labels[0] != labels[1] and all(map(plan.find, names))

        return [*filter(is_open, self.audit.suspects)] if plan.edits else self.audit.suspects

    def progress(self) -> dict[str, int] | None:
        if self._found is None or self._found[0] != self.desk.versions.current:
            return None
        done = sum(self._settled(each) is not None for each in self.suspects)
        return {"done": done, "total": len(self.suspects)}

    def place_of(self, digest: int) -> int | None:
        return next((i for i, each in enumerate(self.suspects) if each.digest == digest), None)

    def view(self, place: Place, onward: bool = False) -> dict[str, Any]:
        """The suspect `at`, or without it, or `onward` from it, the next that is not settled."""
        suspects, at, model = self.suspects, place.at, self.desk.model
        if at is None or onward or not 0 <= at < len(suspects):
            turns = ((i + (at or 0)) % len(suspects) for i in range(len(suspects)))
            at = next((i for i in turns if self._settled(suspects[i]) is None), None)
        paths = [each["path"] for each in model.info.locations] if model else []
        found = {"at": at, "obstacle": self.audit.obstacle, "missing": self.audit.missing}
        if at is None:
            return found | {"paths": paths, "suspect": None}
        suspect = suspects[at]
        return found | {
            "suspect": {
                "input": self.desk.shown(suspect.digest),
                "row": suspect.row,
                "label": self.desk.plan.planned(suspect.label),
                "suggested": self.desk.plan.planned(suspect.suggested),
                "settled": self._settled(suspect),
            }
        }

    def label(self, place: Place, label: str, seen: Sequence[int] | None) -> Action:
        """Its own label dismisses a suspect, which is written down only if it undoes another."""
        if place.at is None or not 0 <= place.at < len(self.suspects):
            raise InputError("There is no such suspect.")
        suspect, added = self.suspects[place.at], []
        if seen is not None and list(seen) != [suspect.digest]:
            raise OutOfDate
        keeps = label == self.desk.plan.planned(suspect.label)
        if not keeps or self.journal.label_of.get(suspect.digest, label) != label:
            new = self.desk.new_label(suspect.digest, label, AUDIT)
            added = [replace(new, row=suspect.row, others={})]
        name = spoken(label, self.desk.multi_label)
        summary = f"Kept the label {name}" if keeps else f"Changed a label to {name}"
        return Action(summary, "suspects", suspect.digest, added, [], {suspect.dismissal: keeps})

    def _settled(self, suspect: Suspect) -> str | None:
        """The label that the person chose. One that came with a group is still open to doubt."""
        own, given = (
            self.desk.plan.planned(suspect.label),
            self.journal.label_of.get(suspect.digest),
        )
        if given not in (None, own):
            return given
        rows = self.journal.rows_of.get(suspect.digest, ())
        corrected = any(each.origin == AUDIT for each in rows)
        return own if corrected or suspect.dismissal in self.journal.marks else None
