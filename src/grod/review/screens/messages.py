"""All of the traffic, newest first, to search and to filter."""

from __future__ import annotations

from typing import Any

import numpy as np

from grod.data.joining import UNKNOWN_LABEL
from grod.data.origins import FEEDBACK, MODEL, TEACHER
from grod.errors import InputError
from grod.review.desk import Desk
from grod.review.growing import Growing
from grod.review.lesson import withdrawal
from grod.review.place import PAGE_ROWS, Place, paged
from grod.review.remembering import untuned
from grod.review.screens.groups import Groups

YOU = "you"
# Who has the last word on a row. Each outranks those before.
DECIDERS = (MODEL, TEACHER, FEEDBACK, YOU)
MOST_ALIKE = 4 * PAGE_ROWS
MOST_QUERY_CHARACTERS = 20_000


class Messages:
    def __init__(self, desk: Desk, groups: Groups) -> None:
        self.desk, self.pool, self.groups = desk, desk.pool, groups
        self._went = Growing(np.intp)

    def view(self, place: Place, onward: bool = False) -> dict[str, Any]:
        rows = len(self.pool.rows)
        upto = rows if place.upto is None else min(max(place.upto, 0), rows)
        chosen = self._filtered(place)
        chosen[upto:] = False
        point = self._sought(place)
        indices = np.flatnonzero(chosen)[::-1] if point is None else self._alike(point, chosen)
        page, about = paged(indices, place)
        like = None if place.like is None else self.desk.shown(place.like)
        return about | {"upto": upto, "like": like, "rows": self._entries(np.array(page, np.intp))}

    def outcomes(self) -> np.ndarray:
        """The code of where each row belongs, by whoever has the last word, or -1."""

        def outcomes() -> np.ndarray:
            codes, judged = self._decided()[0].copy(), self.desk.judged
            if judged and (undecided := codes < 0).any():
                codes[undecided] = self._planned(judged.live(self.pool.places.array[undecided]))
            return codes

        return self.desk.memo("outcomes", outcomes, self.desk.moment)

    def _decided(self) -> tuple[np.ndarray, np.ndarray]:
        """Each row's code, or -1 if only the present model can say, and its place in DECIDERS."""

        def decided() -> tuple[np.ndarray, np.ndarray]:
            desk, pool, code = self.desk, self.pool, self.desk.codes.of
            self._went.extend([code(row.went) for row in pool.rows[len(self._went) :]])
            codes, by = self._went.array.copy(), np.zeros(len(pool.rows), np.int8)
            for index, given in pool.given_to.items():
                if withdrawal(given) not in desk.journal.marks:
                    codes[index], by[index] = code(given.label), DECIDERS.index(given.by)
            own = np.full(len(pool.inputs), -1)
            for key, label in desk.journal.label_of.items():
                if key in pool.place_of:
                    own[pool.place_of[key]] = code(label)
            own = own[pool.places.array]
            by[own >= 0] = DECIDERS.index(YOU)
            return np.where(own >= 0, own, self._planned(codes)), by

        return self.desk.memo("decided", decided, self.desk.moment)

    def _planned(self, codes: np.ndarray) -> np.ndarray:
        table, plan = self.desk.codes, self.desk.plan
        planned = [table.of(plan.planned(label)) for label in table.labels.copy()]
        return np.array([*planned, -1])[codes]

    def _filtered(self, place: Place) -> np.ndarray:
        rows, plan = len(self.pool.rows), self.desk.plan
        chosen = (
            self.pool.words.matching(place.words) if place.words.strip() else np.ones(rows, bool)
        )
        if place.by in DECIDERS:
            chosen &= self._decided()[1] == DECIDERS.index(place.by)
        if place.decision == "ungrouped":
            loose = np.zeros(rows, bool)
            loose[self.groups.grouping.ungrouped] = True
            chosen &= loose
        if place.label or place.decision in ("routed", "unknown"):
            codes, name = self.outcomes(), plan.present(place.label) if place.label else ""

            def is_wanted(label: str) -> bool:
                refused = "routed" if label == UNKNOWN_LABEL else "unknown"
                return place.decision != refused and name in ("", label, *plan.split(label))

            chosen &= np.array([*map(is_wanted, self.desk.codes.labels), False])[codes]
        return chosen

    def _sought(self, place: Place) -> np.ndarray | None:
        if place.like is not None:
            self.desk.adopt([place.like])
            if place.like not in self.pool.place_of:
                raise InputError(f"That {self.desk.noun} is not here any more.")
            return self.pool.likeness.points[self.pool.place_of[place.like]]
        if not (text := place.meaning.strip()[:MOST_QUERY_CHARACTERS]):
            return None
        if self.pool.modality != "text":
            raise InputError(f"Open a {self.desk.noun} to find others like it.")
        return np.nan_to_num(untuned(self.desk.embed([text]))[0])

    def _alike(self, point: np.ndarray, chosen: np.ndarray) -> np.ndarray:
        """The newest chosen row of each of the most alike inputs."""
        newest, indices = np.full(len(self.pool.inputs), -1), np.flatnonzero(chosen)
        if not len(indices):
            return indices
        newest[self.pool.places.array[indices]] = indices
        return newest[self.pool.likeness.nearest(point, newest >= 0, MOST_ALIKE)]

    def _entries(self, indices: np.ndarray) -> list[dict[str, Any]]:
        desk, (codes, by) = self.desk, self._decided()
        places = self.pool.places.array[indices]
        now = self._planned(desk.judged.live(places)) if desk.judged else np.full(len(places), -1)
        labels = [*desk.codes.labels, None]
        return [
            desk.shown(self.pool.rows[index].digest)
            | {
                "index": index,
                "time": self.pool.rows[index].time,
                "outcome": labels[codes[index] if codes[index] >= 0 else code],
                "by": DECIDERS[by[index]],
                "now": labels[code],
            }
            for index, code in zip(indices.tolist(), now.tolist(), strict=True)
        ]
