"""What a new model would fix and break."""

from __future__ import annotations

import logging
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np

from grod.data.joining import UNKNOWN_LABEL
from grod.data.label_sets import label_set
from grod.detector.bank import UNASKED
from grod.model import Model
from grod.model.bank_rows import label_of
from grod.model.claims import describe_threshold
from grod.review.desk import Desk
from grod.review.judging import answers, decide, interval, judge
from grod.review.lesson import Lesson
from grod.review.plan import Plan
from grod.review.teaching import Teaching
from grod.traffic.diff import outcomes

LISTED_CHANGES = 12
# The traffic is compared on this many rows, so that a preview takes no longer for a longer log.
COMPARED_ROWS = 1000
FEW_EXAMPLES = 5


def preview(desk: Desk, teaching: Teaching, new: Model) -> dict[str, Any]:
    old, lesson = teaching.old, teaching.lesson
    models = [old, new] if old else [new]
    sizes = zip(new.labels, new.detector.bank.class_sizes.tolist(), strict=True)
    planned = {fate for fate in lesson.plan.fate.values() if fate and fate != UNKNOWN_LABEL}
    return {
        "classes": len(new.labels),
        "new_classes": [name for name in new.labels if name not in planned],
        "emptied_classes": sorted(planned - set(new.labels)),
        "small_classes": [name for name, size in sizes if size < FEW_EXAMPLES],
        "max_error": new.calibration.max_error,
        "promise": describe_threshold(new.calibration),
        **(_fixed_and_broken(desk, old, new, lesson) if old else {}),
        "sample": [_on_sample(desk, each, lesson, each is old) for each in models],
        "traffic": _on_traffic(desk, models, lesson),
    }


def _fixed_and_broken(desk: Desk, old: Model, new: Model, lesson: Lesson) -> dict[str, Any]:
    """Over every labelled input, new and old. Neither model gets credit for having seen one."""
    bank = new.detector.bank
    rows = bank.groups[0]
    keys, views = bank.digests[rows], bank.embeddings.take(rows)
    before, after = (answers(m, m.detector.judge(keys, views)) for m in (old, new))
    before = [*map(lesson.plan.planned, before)]
    truth = [label_of(bank, row) for row in rows]
    judged = (_as_asked(each, new, rows, lesson.plan) for each in (before, after))
    found = outcomes(*(np.array(each, dtype=object) for each in (*judged, truth)))
    is_taught = np.isin(keys, [each.digest for each in lesson.rows])
    is_unknown = np.array([label == UNKNOWN_LABEL for label in after], bool)

    def described(chosen: np.ndarray) -> dict[str, Any]:
        first = [*np.flatnonzero(chosen & is_taught), *np.flatnonzero(chosen & ~is_taught)]
        return {
            "labelled": int((chosen & is_taught).sum()),
            "earlier": int((chosen & ~is_taught).sum()),
            "now_unknown": int((chosen & is_unknown).sum()),
            "listed": [
                {"input": desk.shown(int(keys[i])), "old": before[i], "new": after[i]}
                for i in first[:LISTED_CHANGES]
            ],
        }

    return {outcome: described(found == outcome) for outcome in ("fixed", "broken")}


def _as_asked(said: list[str], model: Model, rows: np.ndarray, plan: Plan) -> list[str]:
    """With several labels, one that nobody was asked about is neither right nor wrong."""
    if (marks := model.detector.bank.marks) is None:
        return said
    unasked = (np.array(model.labels, dtype=object)[each == UNASKED] for each in marks[rows])
    return [
        x if x == UNKNOWN_LABEL else label_set(set(plan.split(x)).difference(names))
        for x, names in zip(said, unasked, strict=True)
    ]


def _on_sample(desk: Desk, model: Model, lesson: Lesson, is_old: bool) -> dict[str, Any]:
    sample = [each for each in lesson.sample if each.digest in desk.pool.place_of]
    keys = [each.digest for each in sample]
    given = answers(model, judge(model, desk.pool, keys)) if keys else []
    given = [*map(lesson.plan.planned, given)] if is_old else given
    split, pairs = lesson.plan.split, zip(given, sample, strict=True)
    wrong = [name not in split(each.label) for answer, each in pairs for name in split(answer)]
    counts = {"rows": len(sample), "routed": len(wrong), "wrong": sum(wrong)}
    return counts | interval(model, sum(wrong), len(wrong), keys)


def _on_traffic(desk: Desk, models: list[Model], lesson: Lesson) -> dict[str, Any]:
    places = desk.pool.places.array
    drawn = np.random.default_rng(0).choice(places, min(len(places), COMPARED_ROWS), replace=False)
    inputs = [desk.pool.inputs[place] for place in drawn]
    found = [answers(model, decide(model, inputs)[1]) if inputs else [] for model in models]
    before = map(lesson.plan.planned, found[0])
    return {
        "rows": len(drawn),
        "is_sampled": len(drawn) < len(places),
        "changed": sum(x != y for x, y in zip(before, found[-1], strict=True)),
        "routed": [sum(label != UNKNOWN_LABEL for label in each) for each in found],
    }


@contextmanager
def collected_warnings() -> Iterator[list[str]]:
    """Those of this thread, for a person who is not watching the terminal."""
    found: list[str] = []
    thread, log = threading.get_ident(), logging.getLogger("grod")

    class Collector(logging.Handler):
        def emit(self, record: logging.LogRecord) -> None:
            if record.thread == thread:
                found.append(record.getMessage())

    log.addHandler(handler := Collector(logging.WARNING))
    try:
        yield found
    finally:
        log.removeHandler(handler)
