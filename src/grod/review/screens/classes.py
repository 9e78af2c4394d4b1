"""Each class's size, errors and examples, and the changes that can be made to it."""

from __future__ import annotations

from collections import Counter, defaultdict
from dataclasses import replace
from typing import Any

import numpy as np

from grod.data.cells import quoted
from grod.data.joining import UNKNOWN_LABEL
from grod.detector.routing import error_bounds
from grod.errors import InputError
from grod.review.desk import Desk
from grod.review.journal import Action
from grod.review.judging import answers
from grod.review.lesson import read_lesson
from grod.review.place import Place, paged
from grod.review.plan import Edit, Kind, spoken
from grod.review.screens.checked import checked
from grod.review.screens.messages import Messages

CLASS_MAX_ERRORS = (0.01, 0.02, 0.05, 0.1, 0.2)
MOST_DESCRIPTION_CHARACTERS = 2000
LISTED_CONFUSIONS = 3

# By digest: an example's label, and the model's answer with it left out, where that is fair.
Members = dict[int, tuple[str, str | None]]


class Classes:
    def __init__(self, desk: Desk, messages: Messages) -> None:
        self.desk, self.messages = desk, messages

    def view(self, place: Place, onward: bool = False) -> dict[str, Any]:
        plan, members = self.desk.plan, self.desk.memo("members", self._members, self.desk.moment)
        traffic: Counter[str] = Counter()
        outcomes = np.bincount(self.messages.outcomes() + 1)[1:].tolist()
        for label, rows in zip(self.desk.codes.labels, outcomes, strict=False):
            traffic.update(dict.fromkeys(plan.split(label), rows))

        def figures(name: str) -> dict[str, Any]:
            return {
                "name": name,
                "description": plan.descriptions.get(name, ""),
                "bound": plan.bounds.get(name),
                "is_new": name in plan.new,
                "traffic": traffic[name],
                **self._on_examples(name, members[name]),
                **self._on_sample(name),
            }

        if not (name := place.label and plan.find(plan.present(place.label))):
            return {"class": None, "classes": [*map(figures, sorted(plan.classes, key=str.lower))]}
        own = members[name]
        mistaken = sorted(own, key=lambda key: name in plan.split(own[key][1] or name))
        page, about = paged(mistaken, place)
        rows = [self.desk.shown(key) | {"outcome": own[key][0], "now": own[key][1]} for key in page]
        return about | {"class": figures(name) | self._targets(name), "rows": rows}

    def _members(self) -> dict[str, Members]:
        """Each class's examples as they will be once the labels are applied."""
        desk, plan, lesson = self.desk, self.desk.plan, read_lesson(self.desk)
        found: Members = {}
        if desk.judged:
            keys = desk.judged.model.detector.bank.digests.tolist()
            said = desk.memo("left out", self._left_out, desk.versions.current)
            planned = {x: x and plan.planned(x) for x in {*desk.judged.bank_labels, *said}}
            for key, label, answer in zip(keys, desk.judged.bank_labels, said, strict=True):
                found[key] = planned[label] or label, planned[answer]
        for key in lesson.dropped:
            found.pop(key, None)
        newest = {row.digest: row.label for row in reversed(lesson.rows)}
        found = dict.fromkeys(newest, ("", None)) | found
        members: dict[str, Members] = defaultdict(dict)
        for key, (label, answer) in found.items():
            for name in plan.split(label := newest.get(key, label)):
                members[name][key] = label, None if name in plan.new else answer
        return members

    def _left_out(self) -> list[str | None]:
        """The encoder flatters the examples that it was fine-tuned on, so those have no answer."""
        assert self.desk.model
        model, detector = self.desk.model, self.desk.model.detector
        if detector.left_out is None:
            return [None] * len(detector.bank)
        said = answers(model, detector.calibration.decide(detector.left_out))
        return [None if skip else x for x, skip in zip(said, detector.bank.trained, strict=True)]

    def _on_examples(self, name: str, members: Members) -> dict[str, Any]:
        tried = [answer for _, answer in members.values() if answer is not None]
        missed = Counter(x for x in tried if name not in self.desk.plan.split(x))
        return {
            "examples": len(members),
            "tried": len(tried),
            "missed": missed.total(),
            "mistaken_for": missed.most_common(LISTED_CONFUSIONS),
        }

    def _on_sample(self, name: str) -> dict[str, int]:
        def count() -> tuple[Counter[str], Counter[str]]:
            if (found := checked(self.desk)) is None:
                return Counter(), Counter()
            return Counter(found.names[found.now]), Counter(found.names[found.now & found.wrong])

        routed, wrong = self.desk.memo("sample by class", count)
        return {"routed": routed[name], "wrong": wrong[name]}

    def _targets(self, name: str) -> dict[str, Any]:
        """The bounds that the sample could back, within the present threshold."""
        model, found, least = self.desk.model, checked(self.desk), 1.0
        if (bound := model and model.calibration.bound) and found:
            routed, errors = found.curve((found.names == name) & (found.risks <= bound.threshold))
            least = error_bounds(errors, routed, bound.confidence).min(initial=1)
        return {"has_target": bool(bound), "targets": [x for x in CLASS_MAX_ERRORS if least <= x]}

    def edit(self, kind: Kind, given: str, value: Any) -> Action:
        plan = self.desk.plan
        if (name := plan.find(given)) is None:
            raise InputError(f"There is no class {quoted(given)}.")
        if kind == "describe":
            text = " ".join(str(value or "").split())
            if len(text) > MOST_DESCRIPTION_CHARACTERS:
                raise InputError(
                    f"A description may have {MOST_DESCRIPTION_CHARACTERS:,} characters at most."
                )
            before = plan.descriptions.get(name)
            # A class that was declared stays so.
            edit = Edit(kind, name, text or ("" if before == "" else None), before)
            return Action(describe(edit), "classes", 0, edit=edit)
        if kind == "bound":
            if not (value is None or (isinstance(value, float) and 0 < value < 1)):
                raise InputError("A class's target is a share between 0 and 1.")
            if value is not None and not self._targets(name)["has_target"]:
                raise InputError("Set a target for the whole model first, under Apply.")
            edit = Edit(kind, name, value, plan.bounds.get(name))
            return Action(describe(edit), "classes", 0, edit=edit)
        if kind != "rename" and self.desk.model and len(plan.classes) <= 2:
            raise InputError("A model needs at least two classes.")
        new = None if kind == "remove" else self._new_name(kind, name, str(value or ""))
        return self._moving(Edit(kind, name, new))

    def _new_name(self, kind: Kind, name: str, given: str) -> str:
        plan = self.desk.plan
        other = plan.find(new := plan.checked(given))
        if kind == "merge":
            if other == name or not (other or plan.is_reserved(new)):
                raise InputError(f"Choose another class for {quoted(name)} to join.")
            return other or UNKNOWN_LABEL
        if new == name:
            raise InputError("That is its name already.")
        if other not in (None, name):
            raise InputError(f"There is a class {quoted(other)} already. Merge the two instead.")
        if other is None and plan.is_reserved(new):
            raise InputError(f"{quoted(new)} stands for what is in no class. Choose another name.")
        return new

    def _moving(self, edit: Edit) -> Action:
        """The labels follow their class at once, and go with it if it is removed."""
        plan, added, removed = self.desk.plan, [], []
        for each in self.desk.journal.labels.values():
            if edit.name in (names := plan.split(each.label)):
                kept = [*filter(None, (edit.value if x == edit.name else x for x in names))]
                removed.append(each)
                added += [replace(each, label=plan.join(kept))] if kept else []
        return Action(describe(edit), "classes", 0, added, removed, edit=edit)


def describe(edit: Edit) -> str:
    name, value = edit.name, edit.value
    if edit.kind == "bound":
        own = f"Set a target of {100 * (value or 0):g}% wrong for {name}"
        return own if value else f"Took away the target for {name}"
    if edit.kind == "merge" and value == UNKNOWN_LABEL:
        return f"Made {name} {spoken(value, False)}"
    return {
        "rename": f"Renamed {name} to {value}",
        "merge": f"Merged {name} into {value}",
        "remove": f"Removed {name}",
        "describe": f"Changed the description of {name}",
    }[edit.kind]
