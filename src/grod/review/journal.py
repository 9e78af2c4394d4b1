"""Every action, on the disk before it is answered, with what it takes to undo it.

LABELS.csv alone says what the labels are, so a person may edit it. The journal beside it holds the
history, the changes to classes, and the marks that are no labels, such as strays.
"""

from __future__ import annotations

import json
import os
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import asdict, dataclass, field, replace
from typing import Any

from grod._util.disk.atomic import locked, replace_file, stamp
from grod.errors import InputError
from grod.review.labels import GROUP, SEARCH, Label, LabelFile
from grod.review.plan import Edit

# After a restart, which follows the deletion of LABELS.csv, nothing earlier counts.
UNDO, REDO, RESTART = "undo", "redo", "restart"


@dataclass(frozen=True)
class Action:
    summary: str
    view: str
    subject: int  # the digest of an input that was on the page, to find the place again
    added: Sequence[Label] = ()
    removed: Sequence[Label] = ()
    marks: dict[str, bool] = field(default_factory=dict)  # only those that change
    edit: Edit | None = None

    def inverse(self) -> Action:
        marks = {mark: not on for mark, on in self.marks.items()}
        return replace(self, added=self.removed, removed=self.added, marks=marks)

    @classmethod
    def from_dict(cls, entry: dict[str, Any]) -> Action:
        added, removed = ([Label(**each) for each in entry[key]] for key in ("added", "removed"))
        edit = entry.get("edit") and Edit(**entry["edit"])
        return replace(cls(**entry), added=added, removed=removed, edit=edit)


class Journal:
    def __init__(self, file: LabelFile) -> None:
        self.file, self._path = file, file.folder / "journal.jsonl"
        self.changes = self._moment = 0
        self.typed_in = 0  # rows of the file that have no origin
        self._forget()
        for line in self._path.read_bytes().splitlines() if self._path.exists() else []:
            with suppress(ValueError):  # A line is torn if its action was never answered.
                entry = json.loads(line)
                self._remember(entry if isinstance(entry, str) else Action.from_dict(entry))
        self._read_labels()

    def _forget(self) -> None:
        self.history: list[Action] = []
        self.undone: list[Action] = []
        self.marks: set[str] = set()
        self.edit_ids: set[str] = set()
        # For each input that ever had a label here: its last rows, and when they last changed.
        self.seen: dict[int, list[Label]] = {}
        self.touched: dict[int, int] = {}

    def refresh(self) -> None:
        """Take in what another program has done to the labels."""
        if stamp(self.file.path) != self._stamp:
            self._read_labels()

    def do(self, action: Action) -> None:
        """An input has one label, so its other rows follow the newest. A group's row gives way."""
        given = {label.digest: label for label in action.added}
        old = [each for key in given for each in self.rows_of.get(key, ())]
        kept = (each for each in old if each.origin != GROUP)
        relabelled = (replace(each, label=given[each.digest].label) for each in kept)
        action = replace(
            action,
            added=[*{each.key: each for each in (*relabelled, *action.added)}.values()],
            removed=[*old, *action.removed],
            marks={mark: on for mark, on in action.marks.items() if on != (mark in self.marks)},
        )
        self._save(action, action)

    def undo(self) -> Action:
        if not self.history:
            raise InputError("There is nothing to undo.")
        self._save((action := self.history[-1]).inverse(), UNDO)
        return action

    def redo(self) -> Action:
        if not self.undone:
            raise InputError("There is nothing to redo.")
        self._save(action := self.undone[-1], REDO)
        return action

    def respell(self, present: Callable[[str], str]) -> int:
        """Give every label its class's present name, and return how many that changed."""
        names = {name: present(name) for name in self.names}
        if all(old == new for old, new in names.items()):
            return 0
        before = self.labels.values()
        labels = [replace(each, label=names[each.label]) for each in before]
        with replace_file(self.file.path) as draft:
            self.file.write(labels, draft)
        self._hold(labels, stamp(self.file.path))
        return sum(names[each.label] != each.label for each in before)

    def _save(self, change: Action, entry: Action | str) -> None:
        """Nothing changes, here or on the disk, unless both files can be written."""
        labels, added = dict(self.labels), {each.key: each for each in change.added}
        for key in {label.key for label in change.removed} - added.keys():
            labels.pop(key, None)
        labels |= added
        with replace_file(self.file.path) as draft:
            self.file.write(labels.values(), draft)
            self._append(entry)
        self._remember(entry)
        self.typed_in = 0
        self._hold(labels.values(), stamp(self.file.path))

    def _append(self, entry: Action | str) -> None:
        self._path.parent.mkdir(exist_ok=True)
        with self._path.open("ab") as journal:
            # The line break comes first, to end a torn line.
            journal.write(b"\n" + json.dumps(entry, default=asdict).encode())
            journal.flush()
            os.fsync(journal.fileno())

    def _remember(self, entry: Action | str) -> None:
        if isinstance(entry, Action):
            self.history.append(change := entry)
            self.undone = []
            self.edit_ids |= {entry.edit.id} if entry.edit else set()
        elif entry == UNDO and self.history:
            self.undone.append(self.history.pop())
            change = self.undone[-1].inverse()
        elif entry == REDO and self.undone:
            self.history.append(change := self.undone.pop())
        else:
            return self._forget() if entry == RESTART else None
        for mark, on in change.marks.items():
            (self.marks.add if on else self.marks.discard)(mark)
        self._moment += 1
        rows = _by_input(change.removed) | _by_input(change.added)
        self.seen |= rows
        if not change.edit:
            self.touched |= dict.fromkeys(rows, self._moment)
        return None

    def _read_labels(self) -> None:
        as_of, found = stamp(self.file.path), self.file.read()
        if as_of is None and self.seen:
            self._append(RESTART)
            self._forget()
        self.typed_in, labels = 0, []
        for key, rows in _by_input(found).items():
            # Of an input's rows that disagree, the one that was edited holds.
            earlier = self.seen.get(key, [])
            edited = [x for x in rows if x.label not in {each.label for each in earlier}]
            label = (edited or rows)[-1].label
            if earlier and not any(each.origin for each in rows):  # The column was deleted.
                rows = [replace(x, others=x.others | rows[0].others) for x in earlier]
            self.typed_in += sum(not each.origin for each in rows)
            labels += [replace(x, label=label, origin=x.origin or SEARCH) for x in rows]
        order = {each.key: i for i, each in enumerate(found)}
        self._hold(sorted(labels, key=lambda each: order.get(each.key, len(order))), as_of)

    def _hold(self, labels: Iterable[Label], as_of: object) -> None:
        self.labels, self._stamp = {each.key: each for each in labels}, as_of
        self.rows_of = _by_input(self.labels.values())
        self.label_of = {key: rows[-1].label for key, rows in self.rows_of.items()}
        self.names = [*dict.fromkeys(each.label for each in self.labels.values())]
        self.changes += 1

    def of_origin(self, origin: str) -> list[Label]:
        return [label for label in self.labels.values() if label.origin == origin]

    @property
    def edits(self) -> list[Edit]:
        return [action.edit for action in self.history if action.edit]


def _by_input(labels: Iterable[Label]) -> dict[int, list[Label]]:
    found = defaultdict(list)
    for each in labels:
        found[each.digest].append(each)
    return dict(found)


@contextmanager
def open_journal(file: LabelFile) -> Iterator[Journal]:
    """The journal of this file, which no other review may write until the exit."""
    if file.path.exists() and not file.path.is_file():
        raise InputError(f"{file.path} is not a file. Give the name of a file for the labels.")
    busy = f"Another review is writing to {file.path}. Use its page, or choose another file."
    with locked(file.path, busy):
        yield Journal(file)
