"""The groups of rejected inputs, or with no model of all inputs, and what may be done with each."""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from grod.errors import InputError
from grod.review.desk import Desk
from grod.review.journal import Action
from grod.review.labels import GROUP, Label
from grod.review.place import OutOfDate, Place
from grod.review.screens.offers import offered
from grod.traffic.discovery import SMALLEST_GROUP, discover, propose_classes

# A label goes only to inputs that the person has been shown, a page at a time.
PAGE_INPUTS = 40
LISTED_GROUPS, OFFERED_CLASSES = 12, 2


@dataclass(frozen=True)
class Group:
    name: str
    rows: int
    members: list[int]  # the digests of its distinct inputs, in the order that they are shown


@dataclass
class Grouping:
    rows: int  # how many rows of the traffic it was made from
    groups: list[Group] = field(default_factory=list)
    ungrouped: list[int] = field(default_factory=list)  # the rows' indices
    group_of: dict[int, int] = field(default_factory=dict)


class Groups:
    """They are found when someone first looks, and stay until the model changes."""

    def __init__(self, desk: Desk) -> None:
        self.desk, self.pool, self.journal = desk, desk.pool, desk.journal
        self._found: tuple[str, Grouping] | None = None

    @property
    def is_ready(self) -> bool:
        return self._found is not None and self._found[0] == self.desk.versions.current

    @property
    def grouping(self) -> Grouping:
        if self._found is None or not (self.is_ready and self._found[1].rows):
            self._found = self.desk.versions.current, self._group()
        return self._found[1]

    def forget(self) -> None:
        self._found = None

    def _group(self) -> Grouping:
        desk, rows = self.desk, len(self.pool.rows)
        examples, grouping = self.pool.examples(range(rows)), Grouping(rows)
        if rows < SMALLEST_GROUP:
            rejected = desk.model.run(examples.inputs).rejected if desk.model else [True] * rows
            return replace(grouping, ungrouped=np.flatnonzero(rejected).tolist())
        if desk.model:
            found = discover(desk.model, examples)
        else:
            assert desk.founding
            read = desk.founding.preparation.read_examples(examples)
            found = propose_classes(desk.founding.embedder, read)
        for at, each in enumerate(found["groups"]):
            members = self._in_pages(Counter(self.pool.rows[i].digest for i in each["rows"]))
            grouping.groups.append(Group(each["name"], len(each["rows"]), members))
            grouping.group_of |= dict.fromkeys(members, at)
        return replace(grouping, ungrouped=found["ungrouped"])

    def _in_pages(self, repeats: Counter[int]) -> list[int]:
        """The most frequent come first, and the rest at random, so a page stands for the group.

        Within a page the least typical come last, which is where to look for strays.
        """
        keys = sorted(repeats, key=lambda key: (-repeats[key], key))
        points = self.pool.likeness.points[[self.pool.place_of[key] for key in keys]]
        order = np.lexsort((-points @ points.mean(axis=0), np.arange(len(keys)) // PAGE_INPUTS))
        return [keys[i] for i in order]

    def progress(self) -> dict[str, int] | None:
        if not self.is_ready:
            return None
        return {"done": len(self._labelled()), "total": len(self.grouping.groups)}

    def place_of(self, digest: int) -> int | None:
        return self.grouping.group_of.get(digest)

    def view(self, place: Place, onward: bool = False) -> dict[str, Any]:
        """The group `at`, or without it, or `onward` from it, the next that has no label."""
        grouping, labelled, at = self.grouping, self._labelled(), place.at
        groups, total = grouping.groups, len(grouping.groups)
        if at is None or onward or not 0 <= at < total:
            turns = ((i + (at or 0)) % total for i in range(total))
            at = next((i for i in turns if i not in labelled), None)
        start = (at or 0) // LISTED_GROUPS * LISTED_GROUPS
        found = {
            "at": at,
            "listed": [
                {"at": i, "name": group.name, "rows": group.rows, "label": labelled.get(i)}
                for i, group in enumerate(groups[start : start + LISTED_GROUPS], start)
            ],
            "ungrouped": len(grouping.ungrouped),
            "newer": len(self.pool.rows) - grouping.rows,
            "group": None,
        }
        if at is None:
            return found
        group = groups[at]
        members = [
            self.desk.shown(key)
            | {"stray": _stray(key) in self.journal.marks, "by_hand": self._is_by_hand(key)}
            for key in group.members[: place.pages * PAGE_INPUTS]
        ]
        about = {"inputs": len(group.members), "label": labelled.get(at), "pages": place.pages}
        classes = offered(self.desk, group.members[:PAGE_INPUTS], self.desk.model)[:OFFERED_CLASSES]
        return found | {"group": vars(group) | about | {"members": members, "classes": classes}}

    def label(self, place: Place, label: str, seen: Sequence[int] | None) -> Action:
        """Inputs that were labelled with the group before follow it, and no label by hand does."""
        if place.at is None or not 0 <= place.at < len(self.grouping.groups):
            raise InputError("There is no such group.")
        group = self.grouping.groups[place.at]
        shown = group.members[: place.pages * PAGE_INPUTS]
        if seen is not None and list(seen) != shown:
            raise OutOfDate
        earlier = (e.digest for e in self.journal.of_origin(GROUP))
        keys = dict.fromkeys([*shown, *(k for k in earlier if self.place_of(k) == place.at)])
        added = self._labels([key for key in keys if _stray(key) not in self.journal.marks], label)
        if not added:
            raise InputError(f"Every {self.desk.noun} here is unticked, or has a label of its own.")
        return Action(self.desk.summary(len(added), label), "groups", group.members[0], added)

    def toggle_stray(self, digest: int) -> Action:
        if (at := self.place_of(digest)) is None:
            raise InputError(f"That {self.desk.noun} is in no group.")
        mark, noun = _stray(digest), self.desk.noun
        if mark not in self.journal.marks:
            own = [each for each in self.journal.rows_of.get(digest, ()) if each.origin == GROUP]
            return Action(
                f"Took a {noun} out of its group", "groups", digest, [], own, {mark: True}
            )
        label = self._labelled().get(at)
        added = self._labels([digest], label) if label else []
        return Action(f"Put a {noun} back in its group", "groups", digest, added, [], {mark: False})

    def _labels(self, digests: list[int], label: str) -> list[Label]:
        return [
            self.desk.new_label(key, label, GROUP)
            for key in digests
            if not self._is_by_hand(key) and self.desk.input_of(key) is not None
        ]

    def _is_by_hand(self, digest: int) -> bool:
        return any(each.origin != GROUP for each in self.journal.rows_of.get(digest, ()))

    def _labelled(self) -> dict[int, str]:
        """The commonest label in each group that was labelled, as a whole or one by one."""
        grouping = self.grouping
        as_group: dict[int, list[str]] = defaultdict(list)
        by_hand: dict[int, list[str]] = defaultdict(list)
        for key, label in self.journal.label_of.items():
            if (at := grouping.group_of.get(key)) is not None:
                (by_hand if self._is_by_hand(key) else as_group)[at].append(label)
        whole = {at: x for at, x in by_hand.items() if len(x) == len(grouping.groups[at].members)}
        return {at: Counter(x).most_common(1)[0][0] for at, x in (whole | as_group).items()}


def _stray(digest: int) -> str:
    return f"stray {digest}"
