"""The groups of rejected inputs, and what a person may do with each."""

from __future__ import annotations

from collections import Counter, defaultdict
from dataclasses import dataclass
from typing import Any

import numpy as np

from grod._util.arrays import unit_length
from grod.data.cells import counted
from grod.data.joining import UNKNOWN_LABEL
from grod.errors import InputError
from grod.review.journal import Action, Journal
from grod.review.labels import GROUP, Label
from grod.review.pool import Judged
from grod.review.showing import shown
from grod.traffic.discovery import SMALLEST_GROUP, discover

# A label goes only to inputs that the person has been shown, a page at a time.
PAGE_INPUTS = 40
LISTED_GROUPS = 12


@dataclass(frozen=True)
class Group:
    name: str
    nearest_class: str
    rows: int
    members: list[int]  # the digests of its distinct inputs, in the order that they are shown


class Groups:
    def __init__(self, judged: Judged, journal: Journal) -> None:
        self.pool, self.journal = judged.pool, journal
        self.groups: list[Group] = []
        examples = self.pool.examples
        self.ungrouped = int(judged.decisions.rejected[: len(examples)].sum())
        if len(examples) >= SMALLEST_GROUP:
            embeddings = self.pool.embeddings.take(slice(len(examples)))
            found = discover(judged.model, examples, embeddings)
            digest_of = dict(zip(examples.rows, self.pool.digests.tolist(), strict=False))
            for each in found["groups"]:
                members = self._in_pages(Counter(digest_of[row] for row in each["rows"]))
                rows = len(each["rows"])
                self.groups.append(Group(each["name"], each["nearest_class"], rows, members))
            self.ungrouped = len(found["ungrouped"])
        self._group_of = {key: i for i, group in enumerate(self.groups) for key in group.members}

    def _in_pages(self, repeats: Counter[int]) -> list[int]:
        """The most frequent come first, and the rest at random, so a page stands for the group.

        Within a page the least typical come last, which is where to look for strays.
        """
        keys = sorted(repeats, key=lambda key: (-repeats[key], key))
        points = unit_length(self.pool.embeddings["top"][[self.pool.place_of[k] for k in keys]])
        order = np.lexsort((-points @ points.mean(axis=0), np.arange(len(keys)) // PAGE_INPUTS))
        return [keys[i] for i in order]

    def progress(self) -> dict[str, int]:
        return {"done": len(self._labelled()), "total": len(self.groups)}

    def place_of(self, digest: int) -> int | None:
        return self._group_of.get(digest)

    def view(self, at: int | None, pages: int, onward: bool = False) -> dict[str, Any]:
        """The group `at`, or without it, or `onward` from it, the next that has no label."""
        labelled, total = self._labelled(), len(self.groups)
        if at is None or onward:
            turns = ((i + (at or 0)) % total for i in range(total))
            at = next((i for i in turns if i not in labelled), None)
        elif not 0 <= at < total:
            at = None
        start = (at or 0) // LISTED_GROUPS * LISTED_GROUPS
        listed = [
            {"at": i, "name": group.name, "rows": group.rows, "label": labelled.get(i)}
            for i, group in enumerate(self.groups[start : start + LISTED_GROUPS], start)
        ]
        found = {"at": at, "listed": listed, "ungrouped": self.ungrouped, "group": None}
        if at is None:
            return found
        group = self.groups[at]
        members = [
            shown(self.pool.inputs[self.pool.place_of[key]], key, self.pool)
            | {"stray": _stray(key) in self.journal.marks, "label": self.journal.label_of.get(key)}
            for key in group.members[: pages * PAGE_INPUTS]
        ]
        about = {"inputs": len(group.members), "label": labelled.get(at), "pages": pages}
        return found | {"group": vars(group) | about | {"members": members}}

    def label(self, at: int, pages: int, label: str) -> Action:
        """Inputs that were labelled with the group before follow it, shown or not."""
        group = self._group(at)
        earlier = [e.digest for e in self.journal.of_origin(GROUP) if self.place_of(e.digest) == at]
        keys = dict.fromkeys([*group.members[: pages * PAGE_INPUTS], *earlier])
        added = [self._label(key, label) for key in keys if _stray(key) not in self.journal.marks]
        if not added:
            raise InputError("Every input here is taken out, so there is nothing to label.")
        name = "out of scope" if label == UNKNOWN_LABEL else label
        summary = f"Labelled {counted(len(added), 'input')} as {name}"
        return Action(summary, "groups", group.members[0], added)

    def toggle_stray(self, digest: int) -> Action:
        if (at := self.place_of(digest)) is None:
            raise InputError("That input is in no group.")
        if _stray(digest) not in self.journal.marks:
            own = [each for each in self.journal.of_origin(GROUP) if each.digest == digest]
            return Action("Took a stray out", "groups", digest, [], own, {_stray(digest): True})
        label = self._labelled().get(at)
        added = [self._label(digest, label)] if label else []
        return Action("Put an input back", "groups", digest, added, [], {_stray(digest): False})

    def _group(self, at: int) -> Group:
        if not 0 <= at < len(self.groups):
            raise InputError("There is no such group.")
        return self.groups[at]

    def _label(self, digest: int, label: str) -> Label:
        place = self.pool.place_of[digest]
        content = self.journal.file.content_of(self.pool.inputs[place])
        return Label(digest, content, label, GROUP, self.pool.examples.rows[place])

    def _labelled(self) -> dict[int, str]:
        """The commonest label in each group that has any."""
        found: dict[int, list[str]] = defaultdict(list)
        for each in self.journal.of_origin(GROUP):
            if (at := self._group_of.get(each.digest)) is not None:
                found[at].append(each.label)
        return {at: Counter(labels).most_common(1)[0][0] for at, labels in found.items()}


def _stray(digest: int) -> str:
    return f"stray {digest}"
