"""Teach a model a teacher's answers, and bound its disagreement with that teacher."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from grod.data import Examples
from grod.data.joining import digests_of
from grod.data.origins import CHECK, TEACHER
from grod.detector.bank import UNKNOWN, Bank
from grod.detector.routing import DOUBT_AGAINST_TEACHER, ErrorBound
from grod.detector.votes import VOTES
from grod.model import Model
from grod.model.updating import update_model

# The share of all inputs that the teacher checks.
CHECKED_SHARE = 0.1
# A threshold rests on enough checks to expect this many disagreements among them, at its bound.
FEWEST_ERRORS, MOST_ERRORS = 5, 100
# Forgetting leaves a class at least this many rows.
FEWEST_KEPT = 5


class Lesson(NamedTuple):
    text: str
    label: str  # a class or UNKNOWN_LABEL
    origin: str
    row: int = 0


def fewest_checks(max_error: float) -> int:
    return round(FEWEST_ERRORS / max_error)


def most_checks(max_error: float) -> int:
    return round(MOST_ERRORS / max_error)


def doubt_weight(model: Model) -> float:
    has_votes = model.detector.scorer.name == VOTES
    return DOUBT_AGAINST_TEACHER if has_votes else model.calibration.doubt_weight


def as_examples(lessons: Sequence[Lesson], source: str) -> Examples:
    texts, labels, origins, rows = map(list, zip(*lessons, strict=True))
    return Examples(source, "text", texts, labels, rows, origins=origins)


def is_calibrated_by_people(model: Model) -> bool:
    rows = model.detector.calibration_set
    return rows is not None and not rows.by_teacher


def taught(model: Model, lessons: Examples, max_error: float | None) -> Model:
    """With these rows, and with a threshold for `max_error` if the bank's checks reach one.

    A threshold that was set on people's rows stays, as does any other without `max_error`.
    """
    detector, checked = model.detector, np.array(lessons.origins) == CHECK
    # A row that was asked about because it was rejected may be drawn as a check later.
    again = np.isin(detector.bank.digests, digests_of(lessons)[checked])
    detector = replace(detector, bank=_with_origin(detector.bank, again, TEACHER, CHECK))
    if max_error is not None and not is_calibrated_by_people(model):
        bound = ErrorBound(max_error, None, doubt_weight(model), np.inf, against="teacher")
        target = replace(detector.calibration, bound=bound, newer_classes=())
        detector = replace(detector, calibration=target, calibration_set=None)
    return update_model(replace(model, detector=detector), lessons, warn=False)[0]


def forgetting(model: Model, checks: int, answers: int | None = None) -> Model:
    """Only the newest `checks` stay checks, and the newest `answers` of the teacher's stay at all.

    The result must be taught before it is used.
    """
    bank = model.detector.bank
    bank = _with_origin(bank, _older(np.array(bank.origins) == CHECK, checks), CHECK, TEACHER)
    if answers is not None:
        kept = np.isin(bank.origins, [CHECK, TEACHER])
        old = _older(kept, answers) & (np.array(bank.origins) == TEACHER)
        for rows in (*map(bank.having, range(len(bank.labels))), bank.classes == UNKNOWN):
            old[np.flatnonzero(rows)[-FEWEST_KEPT:]] = False
        bank = bank.take(np.flatnonzero(~old))
    return replace(model, detector=replace(model.detector, bank=bank))


def _older(marked: np.ndarray, count: int) -> np.ndarray:
    """The marked rows, but for the last `count`."""
    return marked & (marked[::-1].cumsum()[::-1] > count)


def _with_origin(bank: Bank, rows: np.ndarray, old: str, new: str) -> Bank:
    previews = [
        {**each, "origin": new} if chosen and each.get("origin") == old else each
        for each, chosen in zip(bank.previews, rows, strict=True)
    ]
    return replace(bank, previews=previews)
