"""The random sample: which row comes next, and what its labels say about the threshold."""

from __future__ import annotations

from collections.abc import Iterator
from itertools import islice, takewhile
from typing import Any

import numpy as np

from grod.data.joining import UNKNOWN_LABEL
from grod.detector.routing import error_bounds, error_interval, routing_curve
from grod.errors import InputError
from grod.review.journal import Action, Journal
from grod.review.labels import SAMPLE, Label
from grod.review.pool import Judged, was_removed
from grod.review.showing import shown

OFFERED_CLASSES = 4
MOST_REPEATS_AT_ONCE = 20
MAX_ERRORS = (0.02, 0.05, 0.1, 0.2)
CURVE_POINTS = 100
RECENT_LABELS = 3


class Sample:
    def __init__(self, judged: Judged, journal: Journal) -> None:
        self.judged, self.pool, self.journal = judged, judged.pool, journal
        # Each row keeps its lot as a log grows, so a later review goes on with the same sample.
        lots = np.random.default_rng(0).random(len(self.pool.examples))
        self._order: list[int] = lots.argsort().tolist()
        self._digests: list[int] = self.pool.digests.tolist()
        self._trained = np.isin(self.pool.digests, judged.model.detector.bank.training_digests)

    def progress(self) -> dict[str, int]:
        return {"done": len(self.journal.of_origin(SAMPLE)), "total": len(self._order)}

    def view(self) -> dict[str, Any]:
        place = next(self._waiting(), None)
        recent = [
            shown(self.pool.inputs[self.pool.place_of[each.digest]], each.digest, self.pool)
            | {"label": each.label}
            for each in self.journal.of_origin(SAMPLE)[: -RECENT_LABELS - 1 : -1]
            if each.digest in self.pool.repeats
        ]
        question = None if place is None else self._question(place)
        return {"question": question, "chart": self._chart(), "recent": recent}

    def label(self, label: str) -> Action:
        """Label the next row. Repeats of sampled inputs that come right after it follow suit."""
        waiting = self._waiting()
        if (place := next(waiting, None)) is None:
            raise InputError("Every row is labelled already.")
        answers = {each.digest: each.label for each in self.journal.of_origin(SAMPLE)}
        answers[self._digests[place]] = label
        repeats = takewhile(lambda i: self._digests[i] in answers, waiting)
        added = [
            Label(
                self._digests[i],
                self.journal.file.content_of(self.pool.inputs[i]),
                answers[self._digests[i]],
                SAMPLE,
                self.pool.examples.rows[i],
            )
            for i in (place, *islice(repeats, MOST_REPEATS_AT_ONCE))
        ]
        summary = "Marked as out of scope" if label == UNKNOWN_LABEL else f"Labelled as {label}"
        return Action(summary, "sample", self._digests[place], added)

    def _waiting(self) -> Iterator[int]:
        """No row is passed over, whatever the model or another view made of it."""
        rows, labels = self.pool.examples.rows, self.journal.labels
        return (i for i in self._order if (self._digests[i], SAMPLE, rows[i]) not in labels)

    def _question(self, place: int) -> dict[str, Any]:
        model, digest = self.judged.model, self._digests[place]
        probabilities = model.detector.decide(self.pool.embeddings.take([place])).probabilities[0]
        best = int(self.judged.decisions.guesses[place])
        likely = dict.fromkeys([best, *np.argsort(-probabilities)[:OFFERED_CLASSES].tolist()])
        earlier = self.journal.label_of.get(digest)
        return {
            "input": shown(self.pool.inputs[place], digest, self.pool),
            "row": self.pool.examples.rows[place],
            "decision": self.judged.labels[place],
            "classes": [model.labels[k] for k in likely][:OFFERED_CLASSES],
            "earlier": None if earlier and was_removed(model, earlier) else earlier,
        }

    def _chart(self) -> dict[str, Any] | None:
        """Of the rows that may calibrate, ranked as a bound on the error would rank them."""
        model, place_of = self.judged.model, self.pool.place_of
        labels = [
            each
            for each in self.journal.of_origin(SAMPLE)
            if each.digest in place_of and not self._trained[place_of[each.digest]]
        ]
        if not labels:
            return None
        places = np.array([place_of[each.digest] for each in labels])
        decisions, rows = self.judged.decisions.take(places), len(places)
        guesses = np.array(model.labels, dtype=object)[decisions.guesses]
        wrong = guesses != np.array([each.label for each in labels], dtype=object)
        routed, errors = routing_curve(model.calibration.error_risks(decisions), wrong)
        bounds = error_bounds(errors, routed, None)
        drawn = np.unique(np.linspace(0, len(routed) - 1, CURVE_POINTS).round().astype(int))
        now = decisions.accepted
        counts = now.sum(keepdims=True), (now & wrong).sum(keepdims=True)
        sampled = [each.digest for each in labels]
        interval = self.judged.interval(counts[1].item(), counts[0].item(), sampled)
        return {
            "rows": rows,
            "curve": _points(routed[drawn], errors[drawn], rows),
            "now": _points(*counts, rows)[0] | interval,
            "targets": [
                {"max_error": most, "routed": routed[bounds <= most].max(initial=0).item() / rows}
                for most in MAX_ERRORS
            ],
        }


def _points(routed: np.ndarray, wrong: np.ndarray, rows: int) -> list[dict[str, float]]:
    columns = np.stack([routed / rows, wrong / routed.clip(min=1), *error_interval(wrong, routed)])
    names = ("routed", "wrong", "low", "high")
    return [dict(zip(names, point, strict=True)) for point in columns.T.round(4).tolist()]
