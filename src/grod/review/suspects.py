"""The model's own examples whose labels look wrong, to be changed or kept."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

from grod.data import Input
from grod.data.joining import UNKNOWN_LABEL
from grod.errors import InputError
from grod.model.finding import find_inputs
from grod.review.journal import Action, Journal
from grod.review.labels import AUDIT, Label
from grod.review.pool import Judged
from grod.review.showing import shown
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


class Suspects:
    def __init__(self, judged: Judged, journal: Journal) -> None:
        model, self.pool, self.journal = judged.model, judged.pool, journal
        keys = model.detector.bank.digests.tolist()
        self.paths = [each["path"] for each in model.info.locations]
        self.obstacle: str | None = None
        self.examples: dict[int, Input] = {}  # the model's own, as far as they can be found
        found: dict[int, Suspect] = {}
        try:
            for each in audit_model(model)["suspects"]:
                key = keys[each["index"]]
                found.setdefault(key, Suspect(key, each["row"], each["label"], each["suggested"]))
        except InputError as error:
            self.obstacle = str(error)
        else:
            self.examples = find_inputs(model, keys)
        self.suspects = [each for key, each in found.items() if key in self.examples]
        self.missing = len(found) - len(self.suspects)

    def progress(self) -> dict[str, int]:
        done = sum(self._settled(each) is not None for each in self.suspects)
        return {"done": done, "total": len(self.suspects)}

    def place_of(self, digest: int) -> int | None:
        return next((i for i, each in enumerate(self.suspects) if each.digest == digest), None)

    def view(self, at: int | None, onward: bool = False) -> dict[str, Any]:
        """The suspect `at`, or without it, or `onward` from it, the next that is not settled."""
        total = len(self.suspects)
        if at is None or onward or not 0 <= at < total:
            turns = ((i + (at or 0)) % total for i in range(total))
            at = next((i for i in turns if self._settled(self.suspects[i]) is None), None)
        found = {"at": at, "obstacle": self.obstacle, "missing": self.missing, "paths": self.paths}
        if at is None:
            return found | {"suspect": None}
        suspect = self.suspects[at]
        return found | {
            "suspect": {
                "input": shown(self.examples[suspect.digest], suspect.digest, self.pool),
                "row": suspect.row,
                "label": suspect.label,
                "suggested": suspect.suggested,
                "settled": self._settled(suspect),
            }
        }

    def label(self, at: int, label: str) -> Action:
        """Its own label dismisses a suspect, which is written down only if it undoes another."""
        if not 0 <= at < len(self.suspects):
            raise InputError("There is no such suspect.")
        suspect, added = self.suspects[at], []
        keeps = label == suspect.label
        if not keeps or self.journal.label_of.get(suspect.digest, label) != label:
            content = self.journal.file.content_of(self.examples[suspect.digest])
            added = [Label(suspect.digest, content, label, AUDIT, suspect.row)]
        name = "out of scope" if label == UNKNOWN_LABEL else label
        summary = f"Kept {name}" if keeps else f"Changed to {name}"
        return Action(summary, "suspects", suspect.digest, added, [], {suspect.dismissal: keeps})

    def _settled(self, suspect: Suspect) -> str | None:
        """The label that the person chose. One that came with a group is still open to doubt."""
        if suspect.dismissal in self.journal.marks:
            return suspect.label
        given = self.journal.label_of.get(suspect.digest)
        corrected = (suspect.digest, AUDIT, suspect.row) in self.journal.labels
        return given if corrected or given != suspect.label else None
