"""Ask a teacher about the riskiest texts, round by round, until the rest can be left to the model.

A random share of the texts is checked first. The model learns a check only when a round picks it
like any other text, so the checks that remain are a random sample of the texts that remain. Checks
that were learnt and then left out would overstate the disagreement: nothing near them is asked.
"""

from __future__ import annotations

import math
from collections.abc import Callable
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from grod.data import Examples
from grod.data.origins import CHECK, TEACHER
from grod.data.prepared import unreadable_rows
from grod.detector.decisions import Decisions
from grod.embeddings import Embeddings
from grod.model import Model
from grod.teacher import learning
from grod.teacher.asking import Asker
from grod.teacher.questions import Questions

# A round adds this share to the answers, so all fits cost a few times the last one.
GROWTH, SMALLEST_ROUND = 0.1, 50
# There are enough checks to expect a disagreement among them for every so many texts.
TEXTS_PER_ERROR = 200
# The texts that remain differ about half as often as the last round's did. That guess counts as
# this many checks, and steadies the estimate where there are few.
SHARE_OF_LAST_ROUND, LAST_ROUND_AS_CHECKS = 0.5, 30


class Estimate(NamedTuple):
    disagreement: float
    checks: int


def checks_for(texts: int, max_error: float) -> int:
    wanted = round(texts * min(learning.CHECKED_SHARE, 1 / (TEXTS_PER_ERROR * max_error)))
    return min(max(wanted, learning.fewest_checks(max_error)), learning.most_checks(max_error))


def estimated(checks: np.ndarray, last_round: np.ndarray) -> Estimate:
    """From whether the model differs on each remaining check, and did on each text last picked."""
    guess, weight = 1.0, min(len(last_round), LAST_ROUND_AS_CHECKS) or 1
    if len(last_round):
        guess = SHARE_OF_LAST_ROUND * last_round.mean()
    return Estimate(float(checks.sum() + weight * guess) / (len(checks) + weight), len(checks))


class Run:
    """Its numbers are places among the distinct texts."""

    def __init__(self, model: Model, texts: Examples, asker: Asker, max_error: float) -> None:
        self.texts, self.asker, self.max_error = texts, asker, max_error
        self.asked: set[int] = set()
        self.answers: dict[int, tuple[str, str]] = {}  # each usable label, and its origin
        self.guesses: dict[int, str] = {}  # the labels that the model gives by itself
        self.estimate: Estimate | None = None  # for those
        self.is_complete = True
        self._questions = Questions(model)
        self._unreadable = unreadable_rows(model.read(texts.inputs))
        self._views = Embeddings.join([views for views, _ in model.measure(texts, "Encoding")])
        # Whatever threshold the model has, only this data's checks can bound the disagreement.
        target = replace(model.calibration, bound=None, traffic=None)
        detector = replace(model.detector, calibration=target, calibration_set=None)
        self.student = learning.forgetting(replace(model, detector=detector), checks=0)

    def label(self, order: np.ndarray, advance: Callable[[int], None]) -> None:
        """`order` is random."""
        checks, others = np.split(order, [checks_for(len(order), self.max_error)])
        self._ask(checks, CHECK, advance)
        rest = self._rounds(order[~self._unreadable[order]], advance)
        self._ask(unreadable := others[self._unreadable[others]], TEACHER, advance)
        self._learn(np.append(checks, unreadable), self.max_error)
        if self.estimate is None:  # The budget is spent, so the model's own threshold decides.
            rest = order[~self._unreadable[order]]
        rest = rest[~np.isin(rest, [*self.answers])]
        decisions = self.student.detector.decide(self._views.take(rest))
        if self.estimate is None:
            found = self.student.calibration.traffic
            accepted = decisions.accepted & bool(found)
            rest, decisions = rest[accepted], decisions.take(accepted)
            if found and len(rest):
                self.estimate = Estimate(found.wrong / found.routed, found.routed)
        self.guesses = dict(zip(rest.tolist(), self.student.best_labels(decisions), strict=True))
        advance(len(order) - len(self.asked))

    def lessons(self, rows: list[int]) -> Examples | None:
        labels, origins = ([self.answers[i][k] for i in rows] for k in (0, 1))
        return replace(self.texts.subset(rows), labels=labels, origins=origins) if rows else None

    def _rounds(self, rest: np.ndarray, advance: Callable[[int], None]) -> np.ndarray:
        """The texts that no round picked. If they meet the target, `estimate` is set."""
        last_round = np.empty(0, bool)
        while self.is_complete and not self.asked.issuperset(rest.tolist()):
            decisions = self.student.detector.decide(self._views.take(rest))
            checks = self._differs(rest, decisions)
            if (estimate := estimated(checks, last_round)).disagreement <= self.max_error:
                self.estimate = estimate
                break
            doubts = self.student.calibration.doubts(decisions)
            risks = decisions.ood_scores + learning.doubt_weight(self.student) * doubts
            size = math.ceil(GROWTH * (len(self.student.detector.bank) + len(checks)))
            picked = np.argsort(-risks, kind="stable")[: max(size, SMALLEST_ROUND)]
            self._ask(rest[picked], TEACHER, advance)
            self._learn(rest[picked])
            last_round = self._differs(rest[picked], decisions.take(picked))
            rest = np.delete(rest, picked)
        return rest

    def _differs(self, rows: np.ndarray, decisions: Decisions) -> np.ndarray:
        """For each of these rows that has an answer, whether its guess is another."""
        answered = np.isin(rows, [*self.answers])
        labels = [self.answers[i][0] for i in rows[answered]]
        return np.array(self.student.best_labels(decisions.take(answered)), object) != labels

    def _ask(self, rows: np.ndarray, origin: str, advance: Callable[[int], None]) -> None:
        if not len(rows := rows[~np.isin(rows, [*self.asked])]):
            return
        texts: list[Any] = self.texts.subset(rows).inputs
        found = self.asker.ask(self._questions.about(texts, self._views["top"][rows]), advance)
        self.is_complete &= len(found) == len(rows)
        self.asked.update(rows[[*found]].tolist())
        self.answers |= {int(rows[i]): (label, origin) for i, label in found.items() if label}

    def _learn(self, rows: np.ndarray, max_error: float | None = None) -> None:
        if lessons := self.lessons([i for i in rows.tolist() if i in self.answers]):
            self.student = learning.taught(self.student, lessons, max_error)
