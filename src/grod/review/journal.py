"""Every action, on the disk before it is answered, with what it takes to undo it.

LABELS.csv alone says what the labels are, so a person may edit it. The journal beside it holds the
history, and the marks that are no labels: strays and dismissed suspects.
"""

from __future__ import annotations

import json
import logging
import os
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import asdict, dataclass, field, replace
from typing import Any

from grod._util.disk.atomic import locked, replace_file, stamp
from grod.data.cells import counted
from grod.data.labels import label_key
from grod.errors import InputError
from grod.review.labels import Label, LabelFile

log = logging.getLogger(__name__)

UNDO = "undo"


@dataclass(frozen=True)
class Action:
    summary: str
    view: str
    subject: int  # the digest of an input that was on the page, to find the place again
    added: Sequence[Label] = ()
    removed: Sequence[Label] = ()
    marks: dict[str, bool] = field(default_factory=dict)  # only those that change

    def inverse(self) -> Action:
        marks = {mark: not on for mark, on in self.marks.items()}
        return replace(self, added=self.removed, removed=self.added, marks=marks)

    @classmethod
    def from_dict(cls, entry: dict[str, Any]) -> Action:
        added, removed = ([Label(**each) for each in entry[key]] for key in ("added", "removed"))
        return replace(cls(**entry), added=added, removed=removed)


class Journal:
    def __init__(self, file: LabelFile) -> None:
        self.file, self._path = file, file.folder / "journal.jsonl"
        self.history: list[Action] = []
        self.marks: set[str] = set()
        self.changes = 0
        self._renamed: dict[str, str] = {}
        self._read_labels()
        for line in self._path.read_bytes().splitlines() if self._path.exists() else []:
            with suppress(ValueError):  # A line is torn if its action was never answered.
                entry = json.loads(line)
                self._remember(None if entry == UNDO else Action.from_dict(entry))

    def follow(self, renamed: Mapping[str, str]) -> None:
        """From now on, a label with a class's former name takes its present one."""
        self._renamed = {label_key(old): new for old, new in renamed.items()}
        self._read_labels()

    def present_name(self, name: str) -> str:
        return self._renamed.get(label_key(name), name)

    def refresh(self) -> None:
        """Take in what another program has done to the labels."""
        if stamp(self.file.path) != self._stamp:
            self._read_labels()

    def do(self, action: Action) -> None:
        """An input has one label, so its other rows follow the newest."""
        given = {label.digest: label.label for label in action.added}
        old = [each for each in self.labels.values() if each.digest in given]
        relabelled = [replace(each, label=given[each.digest]) for each in old]
        action = replace(
            action,
            added=[*relabelled, *action.added],
            removed=[*old, *action.removed],
            marks={mark: on for mark, on in action.marks.items() if on != (mark in self.marks)},
        )
        self._save(action, asdict(action))
        self._remember(action)

    def undo(self) -> Action:
        if not self.history:
            raise InputError("There is nothing to undo.")
        action = self.history[-1]
        self._save(action.inverse(), UNDO)
        self._remember(None)
        return action

    def _save(self, action: Action, entry: object) -> None:
        """Nothing changes, here or on the disk, unless both files can be written."""
        labels, added = dict(self.labels), self._by_key(action.added)
        for key in {label.key for label in action.removed} - added.keys():
            labels.pop(key, None)
        labels |= added
        with replace_file(self.file.path) as draft:
            self.file.write(labels.values(), draft)
            self._path.parent.mkdir(exist_ok=True)
            with self._path.open("ab") as journal:
                # The line break comes first, to end a torn line.
                journal.write(b"\n" + json.dumps(entry).encode())
                journal.flush()
                os.fsync(journal.fileno())
        self._hold(labels, stamp(self.file.path))

    def _remember(self, action: Action | None) -> None:
        """None is an undo."""
        if action is not None:
            self.history.append(action)
        elif self.history:
            action = self.history.pop().inverse()
        for mark, on in action.marks.items() if action else ():
            (self.marks.add if on else self.marks.discard)(mark)

    def _read_labels(self) -> None:
        as_of, found = stamp(self.file.path), self.file.read()
        labels = self._by_key(found)
        if former := sum(self.present_name(each.label) != each.label for each in found):
            with replace_file(self.file.path) as draft:
                self.file.write(labels.values(), draft)
            as_of = stamp(self.file.path)
            log.info(f"Gave {counted(former, 'label')} in {self.file.path} their class's new name.")
        self._hold(labels, as_of)

    def _by_key(self, labels: Iterable[Label]) -> dict[tuple[int, str, int], Label]:
        return {each.key: replace(each, label=self.present_name(each.label)) for each in labels}

    def _hold(self, labels: dict[tuple[int, str, int], Label], as_of: object) -> None:
        self.labels, self._stamp = labels, as_of
        self.label_of = {label.digest: label.label for label in labels.values()}
        self.changes += 1

    def of_origin(self, origin: str) -> list[Label]:
        return [label for label in self.labels.values() if label.origin == origin]


@contextmanager
def open_journal(file: LabelFile) -> Iterator[Journal]:
    """The journal of this file, which no other review may write until the exit."""
    if file.path.exists() and not file.path.is_file():
        raise InputError(f"{file.path} is not a file. Give the name of a file for the labels.")
    busy = f"Another review is writing to {file.path}. Use its page, or choose another file."
    with locked(file.path, busy):
        yield Journal(file)
