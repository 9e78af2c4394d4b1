"""The random sample: its next row, and what its labels say about the threshold."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from itertools import islice, takewhile
from typing import Any

import numpy as np

from grod.detector.routing import error_bounds, error_interval
from grod.errors import InputError
from grod.review.desk import Desk
from grod.review.journal import Action
from grod.review.judging import answers, interval
from grod.review.labels import SAMPLE
from grod.review.place import OutOfDate, Place
from grod.review.screens.checked import checked
from grod.review.screens.drawing import Drawing
from grod.review.screens.offers import offered
from grod.review.teaching import MAX_ERRORS

MOST_REPEATS_AT_ONCE = 20
CURVE_POINTS = 100
RECENT_LABELS = 3


class Sample:
    def __init__(self, desk: Desk) -> None:
        self.desk, self.pool, self.journal = desk, desk.pool, desk.journal
        self._drawing, self._asked = Drawing(desk), set[int]()

    def progress(self) -> dict[str, int]:
        return {"done": len(self.journal.of_origin(SAMPLE)), "total": len(self.pool.rows)}

    def view(self, place: Place, onward: bool = False) -> dict[str, Any]:
        recent = dict.fromkeys(each.digest for each in reversed(self.journal.of_origin(SAMPLE)))
        return {
            "question": self.question(),
            "chart": self._chart(),
            "recent": [*map(self.desk.shown, islice(recent, RECENT_LABELS))],
        }

    def label(self, place: Place, label: str, seen: Sequence[int] | None) -> Action:
        """Label the row on the page. Repeats of sampled inputs that come next follow suit."""
        rows, waiting = self.pool.rows, self._waiting()
        if seen is None:
            index = next(waiting, None)
        else:  # A growing log may have put other rows before it since.
            asked = {i for i in self._asked if [rows[i].digest] == list(seen)}
            found = (i for i in self._drawing.waiting() if i in asked) if asked else iter(())
            if (index := next(found, None)) is None:
                raise OutOfDate
        if index is None:
            raise InputError(f"Every {self.desk.noun} is labelled already.")
        known = {each.digest: each.label for each in self.journal.of_origin(SAMPLE)}
        known[digest := rows[index].digest] = label
        repeats = takewhile(lambda i: rows[i].digest in known, (i for i in waiting if i != index))
        added = [
            self.desk.new_label(rows[i].digest, known[rows[i].digest], SAMPLE, i)
            for i in (index, *islice(repeats, MOST_REPEATS_AT_ONCE))
        ]
        marks = {self._drawing.mark: True}
        return Action(self.desk.summary(1, label), "sample", digest, added, [], marks)

    def _waiting(self) -> Iterator[int]:
        """A log deletes its photos by their age, so the rest are still a fair sample."""
        rows, input_of = self.pool.rows, self.desk.input_of
        return (i for i in self._drawing.waiting() if input_of(rows[i].digest) is not None)

    def question(self) -> dict[str, Any] | None:
        if (index := next(self._waiting(), None)) is None:
            return None
        self._asked.add(index)
        desk, row = self.desk, self.pool.rows[index]
        earlier, decision = self.journal.label_of.get(row.digest), None
        if desk.judged:
            decision = answers(desk.judged.model, desk.judged.fair([row.digest]))[0]
        return {
            "input": desk.shown(row.digest),
            "row": row.number,
            "decision": decision and desk.plan.planned(decision),
            "classes": offered(desk, [row.digest], desk.model),
            "earlier": earlier and desk.plan.teachable(earlier),
        }

    def _chart(self) -> dict[str, Any] | None:
        if (found := checked(self.desk)) is None or self.desk.model is None:
            return None
        rows = len(found.digests)
        given, errors = found.curve()
        # The share of the rows that each of those thresholds routes.
        limits = np.sort(found.risks)[given - 1]
        routed = np.searchsorted(np.sort(found.row_risks), limits, "right") / rows
        bounds = error_bounds(errors, given, None)
        drawn = np.unique(np.linspace(0, len(given) - 1, min(CURVE_POINTS, len(given))).round())
        counts = int((found.now & found.wrong).sum()), int(found.now.sum())
        now = _point(found.routed / rows, *counts) | interval(
            self.desk.model, *counts, found.digests
        )
        return {
            "rows": rows,
            "curve": [_point(routed[i], errors[i], given[i]) for i in drawn.astype(int)],
            "now": now,
            "targets": [
                {"max_error": most, "routed": float(routed[bounds <= most].max(initial=0))}
                for most in MAX_ERRORS
            ],
        }


def _point(routed: float, wrong: int, given: int) -> dict[str, float]:
    figures = np.array([routed, wrong / max(given, 1), *error_interval(wrong, given)])
    names = "routed", "wrong", "low", "high"
    return dict(zip(names, figures.round(4).tolist(), strict=True))
