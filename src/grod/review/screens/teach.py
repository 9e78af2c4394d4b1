"""With no model yet: ask for the labels that teach most, and estimate what they give.

Chosen rows are the hard ones, and so say little of a model's accuracy. Every fifth question is
therefore a row of the random sample. The drafts do not learn those, and are measured on them.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import lru_cache
from typing import Any

import numpy as np

from grod.data.joining import UNKNOWN_LABEL
from grod.data.origins import origin_of
from grod.detector.routing import error_interval
from grod.errors import InputError
from grod.model import Model
from grod.review.choosing import Chooser, doubt_of
from grod.review.desk import Desk
from grod.review.founding import Founding
from grod.review.journal import Action
from grod.review.judging import answers, decide, guesses
from grod.review.labels import SAMPLE, SEARCH
from grod.review.lesson import Taught, read_lesson
from grod.review.place import Place
from grod.review.screens.offers import offered
from grod.review.screens.sample import Sample

CHOSEN_PER_RANDOM, ENOUGH_RANDOM, FEWEST_RANDOM = 4, 200, 5
MOST_CANDIDATES = 4000
# A new draft is fitted with this many more labels, or this share more if that is larger.
DRAFT_EVERY, DRAFT_GROWTH = 8, 0.05
# The chart has the latest draft, and earlier ones that differ by at least this factor in size.
CHARTED_GROWTH = 1.4
RECENT_LABELS = 3

Labels = tuple[tuple[int, str, str], ...]  # digests, labels and origins, in the order given


@dataclass(frozen=True)
class Candidates:
    inputs: int  # how many the traffic had
    digests: list[int]
    chooser: Chooser


class Teach:
    def __init__(self, desk: Desk, sample: Sample) -> None:
        self.desk, self.pool, self.journal, self.sample = desk, desk.pool, desk.journal, sample
        self._found: Candidates | None = None
        self._draft = lru_cache(24)(self._fit)

    def progress(self) -> dict[str, int]:
        given = sum(each.origin in (SEARCH, SAMPLE) for each in self.journal.labels.values())
        return {"done": given, "total": len(self.pool.rows)}

    def view(self, place: Place, onward: bool = False) -> dict[str, Any]:
        labels = self._chosen()
        sizes = _draft_sizes(len(labels))
        learnt = labels[: sizes[-1]] if sizes else ()
        recent = sorted(self.journal.label_of, key=lambda key: -self.journal.touched.get(key, 0))
        return {
            "question": self._question(learnt),
            "history": self._history(labels, sizes),
            "recent": [*map(self.desk.shown, recent[:RECENT_LABELS])],
        }

    def label(self, place: Place, label: str, seen: Sequence[int] | None) -> Action:
        if self._random_question():
            return replace(self.sample.label(place, label, seen), view="teach")
        if not seen:
            raise InputError("There is nothing here to label.")
        return self.desk.giving(seen[:1], label, "teach")

    def skip(self, digest: int) -> Action:
        return Action(
            f"Skipped a {self.desk.noun}", "teach", digest, marks={_skipped(digest): True}
        )

    def _random_question(self) -> dict[str, Any] | None:
        chosen = len(self.journal.of_origin(SEARCH))
        drawn = len({each.digest for each in self.journal.of_origin(SAMPLE)})
        return (
            self.sample.question()
            if drawn < min(chosen // CHOSEN_PER_RANDOM, ENOUGH_RANDOM)
            else None
        )

    def _question(self, learnt: Labels) -> dict[str, Any] | None:
        desk, draft, random = self.desk, self._draft(learnt), self._random_question()
        digest = int(random["input"]["id"]) if random else self._choose(learnt)
        if digest is None:
            return None
        item = self.pool.inputs[self.pool.place_of[digest]]
        return {
            "input": desk.shown(digest),
            "row": random and random["row"],
            "is_random": random is not None,
            "earlier": random and random["earlier"],
            "decision": draft and answers(draft, decide(draft, [item])[1])[0],
            "classes": offered(desk, [digest], draft, is_draft=True),
        }

    def _choose(self, learnt: Labels) -> int | None:
        desk, found, place_of = self.desk, self._candidates(), self.pool.place_of

        def doubt() -> np.ndarray | float:
            if (draft := self._draft(learnt)) is None:
                return 1.0
            inputs = draft.read([self.pool.inputs[place_of[key]] for key in found.digests])
            return doubt_of(draft, draft.embedder.embed(inputs))

        labelled = self.pool.likeness.points[[place_of[key] for key, *_ in self._chosen()]]
        ranked = found.chooser.ranked(labelled, desk.memo("doubt", doubt, (learnt, found.inputs)))
        for key in (found.digests[i] for i in ranked):
            is_open = key not in self.journal.label_of and _skipped(key) not in self.journal.marks
            if is_open and desk.input_of(key) is not None:
                return key
        return None

    def _candidates(self) -> Candidates:
        """A digest's order is a random one. They are drawn again when the traffic has doubled."""
        repeats = self.pool.repeats
        if self._found is None or len(repeats) >= 2 * self._found.inputs:
            keys = sorted(repeats, key=lambda key: (-repeats[key], key))[:MOST_CANDIDATES]
            points = self.pool.likeness.points[[self.pool.place_of[key] for key in keys]]
            chooser = Chooser(points, np.array([repeats[key] for key in keys]))
            self._found = Candidates(len(repeats), keys, chooser)
        return self._found

    def _chosen(self) -> Labels:
        drawn = {each.digest for each in self.journal.of_origin(SAMPLE)}
        return tuple(
            (key, rows[-1].label, origin_of(rows[-1].origin))
            for key, rows in self.journal.rows_of.items()
            if key not in drawn and key in self.pool.place_of
        )

    def _fit(self, labels: Labels) -> Model | None:
        desk = self.desk
        rows = [
            Taught(key, item, label, origin, 0, "")
            for key, label, origin in labels
            if (item := desk.input_of(key)) is not None
        ]
        examples = read_lesson(desk).examples(rows)
        return (
            desk.founding.draft(examples) if desk.founding and Founding.can_fit(examples) else None
        )

    def _history(self, labels: Labels, sizes: list[int]) -> list[dict[str, float]]:
        """Each charted draft's accuracy on the same rows: those of the sample that are in scope."""
        rows = self.journal.of_origin(SAMPLE)
        rows = [x for x in rows if x.label != UNKNOWN_LABEL and x.digest in self.pool.place_of]
        inputs = [self.pool.inputs[self.pool.place_of[each.digest]] for each in rows]
        charted, found = sizes[:1], []
        for size in sizes:
            charted += [size] * (size >= CHARTED_GROWTH * charted[-1])
        for size in dict.fromkeys(charted + sizes[-1:]) if len(rows) >= FEWEST_RANDOM else ():
            if (draft := self._draft(labels[:size])) is not None:
                said = guesses(draft, decide(draft, inputs)[1])
                right = sum(x == each.label for x, each in zip(said, rows, strict=True))
                low, high = map(float, error_interval(right, len(rows)))
                figures = {"accuracy": right / len(rows), "low": low, "high": high}
                found.append({"labels": size, "rows": len(rows), **figures})
        return found


def _draft_sizes(count: int) -> list[int]:
    """The same sizes however many labels follow, so that no draft is fitted twice."""
    sizes = [DRAFT_EVERY]
    while sizes[-1] <= count:
        sizes.append(sizes[-1] + max(DRAFT_EVERY, int(DRAFT_GROWTH * sizes[-1])))
    return sizes[:-1]


def _skipped(digest: int) -> str:
    return f"skipped {digest}"
