"""Every label so far: the person's own, the teacher's, and feedback."""

from __future__ import annotations

from collections import Counter
from collections.abc import Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from grod.data import ImageRef
from grod.data.cells import counted
from grod.data.joining import UNKNOWN_LABEL
from grod.errors import InputError
from grod.review.desk import Desk
from grod.review.journal import Action
from grod.review.labels import SAMPLE
from grod.review.lesson import standing, withdrawal
from grod.review.place import Place, paged
from grod.review.screens.messages import YOU
from grod.review.searching import words_of
from grod.review.sources import Given


class Entry(NamedTuple):
    digest: int
    label: str
    by: str
    origin: str
    others: list[tuple[str, str]]  # who says otherwise, and what

    @property
    def is_disputed(self) -> bool:
        """The person's own label settles a disagreement."""
        return bool(self.others) and self.by != YOU


class Labelled:
    def __init__(self, desk: Desk) -> None:
        self.desk, self.pool, self.journal = desk, desk.pool, desk.journal
        self._words: dict[int, str] = {}

    def view(self, place: Place, onward: bool = False) -> dict[str, Any]:
        entries, plan = self.desk.memo("labels", self._entries, self.desk.moment), self.desk.plan
        counts = Counter(each.by for each in entries)
        counts["disputed"] = sum(each.is_disputed for each in entries)
        name, words = place.label and plan.present(place.label), words_of(place.words)

        def is_wanted(each: Entry) -> bool:
            kinds = "", each.by, each.origin, "disputed" * each.is_disputed
            return (
                place.by in kinds
                and name in ("", each.label, *plan.split(each.label))
                and all(f" {word}" in self._searched(each.digest) for word in words)
            )

        page, about = paged([*filter(is_wanted, entries)], place)
        rows = [
            self.desk.shown(each.digest)
            | {"outcome": each.label, "by": each.by, "origin": each.origin}
            | {"others": [{"by": by, "label": label} for by, label in each.others]}
            for each in page
        ]
        return about | {"rows": rows, "counts": counts}

    def _entries(self) -> list[Entry]:
        """Disagreements first, then the person's own, and within each the newest first."""
        desk, journal, planned = self.desk, self.journal, self.desk.plan.planned
        given = {key: found for key in reversed(self.pool.given) if (found := standing(desk, key))}
        said = self._model_said([found[0] for found in given.values()])
        own = sorted(journal.rows_of, key=lambda key: journal.touched.get(key, 0))[::-1]
        entries = []
        for key in dict.fromkeys([*own, *given]):
            voices = [(each.by, planned(each.label)) for each in given.get(key, ())]
            origins = [each.origin for each in journal.rows_of.get(key, ())]
            if origins:
                voices.insert(0, (YOU, journal.label_of[key]))
            elif key in said:
                voices.append(("model", planned(said[key])))
            (by, label), origin = voices[0], SAMPLE if SAMPLE in origins else "".join(origins[:1])
            entries.append(Entry(key, label, by, origin, [x for x in voices if x[1] != label]))
        return sorted(entries, key=lambda each: not each.is_disputed)

    def _model_said(self, given: list[Given]) -> dict[int, str]:
        """Its answer at the time, or else now. Where it asked, its best guess counts too."""
        pool, said, unlogged = self.pool, {}, []
        for each in given:
            index = pool.newest.get(key := each.row.digest)
            row = each.row if index is None else pool.rows[pool.index_of(each.row, index)]
            if row.went is None:
                unlogged.append(key)
            elif row.went == UNKNOWN_LABEL and each.label != UNKNOWN_LABEL:
                said[key] = row.guess or row.went
            else:
                said[key] = row.went
        if (judged := self.desk.judged) and unlogged:
            codes = judged.live(np.array([pool.place_of[key] for key in unlogged]))
            said |= {k: self.desk.codes.labels[c] for k, c in zip(unlogged, codes, strict=True)}
        return said

    def _searched(self, digest: int) -> str:
        if digest not in self._words:
            item, (caption, cells) = self.desk.input_of(digest), self.desk.caption(digest)
            name = Path(item.name or "").name if isinstance(item, ImageRef) else caption
            text = " ".join([item if isinstance(item, str) else name, *cells.values()])
            self._words[digest] = " " + " ".join(words_of(text))
        return self._words[digest]

    def withdraw(self, digests: Sequence[int], view: str) -> Action:
        """The label that is shown goes. One beneath it, such as the teacher's, then shows."""
        removed = [each for key in digests for each in self.journal.rows_of.get(key, ())]
        others = (standing(self.desk, key) for key in digests if key not in self.journal.rows_of)
        marks = {withdrawal(given[0]): True for given in others if given}
        if not (count := len({each.digest for each in removed}) + len(marks)):
            raise InputError("There is no label here to withdraw.")
        return Action(f"Withdrew {counted(count, 'label')}", view, digests[0], [], removed, marks)
