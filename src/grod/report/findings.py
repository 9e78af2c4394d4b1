"""What an evaluation shows, class by class and row by row. Numbers only."""

from __future__ import annotations

from collections import Counter
from dataclasses import dataclass, replace

import numpy as np

from grod.data import Input
from grod.detector.calibration import rows_needed
from grod.detector.routing import error_bounds, routing_curve
from grod.traffic.evaluation import Evaluation
from grod.traffic.routed import Evaluated, Share

REJECT_RATES = (0.01, 0.02, 0.05, 0.1, 0.2)
MAX_ERRORS = (0.02, 0.05, 0.1, 0.2)
MOST_CONFUSIONS = 10
MOST_MISTAKES = 8
# A class with fewer test rows is not called the weakest, unless every class has so few.
FEWEST_FOR_WEAKEST = 5


@dataclass(frozen=True)
class ClassResult:
    label: str
    right: Share
    rejected: Share
    unknowns_accepted: int
    precision: Share  # after rejection, as is the recall
    recall: Share


@dataclass(frozen=True)
class Confusion:
    label: str
    guess: str
    share: Share  # of the rows of `label`


@dataclass(frozen=True)
class Mistake:
    input: Input
    row: int
    truth: str  # the class, or the name of the set of unknowns
    guess: str
    confidence: float
    p_value: float


@dataclass(frozen=True)
class Mistakes:
    total: int
    worst: list[Mistake]


@dataclass(frozen=True)
class Setting:
    """What one threshold does on the test data."""

    rate: float | None  # None for a bound on wrong routings
    known_rejected: float
    accepted_accuracy: float | None
    caught: list[float]


@dataclass(frozen=True)
class Limit:
    """What a bound on wrong routings would do, if it were set on the test traffic."""

    max_error: float
    kept: Share  # of the traffic
    wrong: Share


class Findings:
    def __init__(self, evaluation: Evaluation) -> None:
        self.known, self.ood, self.traffic = evaluation.known, evaluation.ood, evaluation.traffic
        self.caveats, self._after_rejection = evaluation.caveats, evaluation.by_class()
        self.unseen_labels, self.classes = evaluation.unseen_labels, self.known.classes
        self.labels, self.calibration = evaluation.model.labels, evaluation.model.calibration
        self.correct, self.rejected = ~self.known.wrong, self.known.decisions.rejected
        self.accuracy, self.known_rejected = _share(self.correct), _share(self.rejected)
        self.routed_right = _share(self.correct & ~self.rejected)
        self.accepted_accuracy = _share(self.correct[~self.rejected])
        self.caught = {name: _share(each.decisions.rejected) for name, each in self.ood.items()}

    @property
    def weighs_doubt(self) -> bool:
        """Whether the threshold is on the risk, and not on the OOD score alone."""
        return bool(self.calibration.bound) and not self.calibration.bounds_labels

    def thresholded(self, rows: Evaluated) -> np.ndarray:
        return self.calibration.risks(rows.decisions)

    def by_class(self) -> list[ClassResult]:
        """The classes that have test rows or are given any, the most often rejected first."""
        absorbed: Counter[int] = Counter()
        for _, each in self._unknowns():
            absorbed.update(each.decisions.classes.tolist())
        results = []
        for k, (label, shares) in enumerate(self._after_rejection.items()):
            own = self.classes == k
            right, rejected = _share(self.correct[own]), _share(self.rejected[own])
            if own.any() or absorbed[k] or shares[0].total:
                results.append(ClassResult(label, right, rejected, absorbed[k], *shares))
        return sorted(
            results, key=lambda each: (-(each.rejected.value or 0), each.right.value or 0)
        )

    def weakest(self) -> ClassResult | None:
        """The class with the lowest recall, if that is below 100%."""
        tested = [each for each in self.by_class() if each.recall.total]
        judged = [each for each in tested if each.recall.total >= FEWEST_FOR_WEAKEST] or tested
        found = min(judged, key=lambda each: (each.recall.value, -each.recall.total))
        return found if found.recall.count < found.recall.total else None

    def confusions(self) -> list[Confusion]:
        wrong, sizes = ~self.correct, np.bincount(self.classes)
        pairs = Counter(zip(self.classes[wrong], self.known.decisions.guesses[wrong], strict=True))
        return [
            Confusion(self.labels[true], self.labels[guess], Share(rows, int(sizes[true])))
            for (true, guess), rows in pairs.most_common(MOST_CONFUSIONS)
        ]

    def setting(self, rate: float | None) -> Setting:
        calibration = self.calibration
        if rate is not None:
            calibration = replace(calibration, reject_rate=rate, bound=None)
        known, *unknown = (
            calibration.decide(x.decisions) for x in (self.known, *self.ood.values())
        )
        right = _share(~known.wrong(self.classes, self.known.marks)[known.accepted])
        rejected, *caught = (float(each.rejected.mean()) for each in (known, *unknown))
        return Setting(rate, rejected, right.value, caught)

    @property
    def own_rate(self) -> float | None:
        return None if self.calibration.bound else self.calibration.reject_rate

    def settings(self) -> list[Setting]:
        """The model's own threshold, and the common rates that it has calibration rows for."""
        rates = {r for r in REJECT_RATES if rows_needed(r) <= len(self.calibration.scores)}
        if self.own_rate is None:
            return [self.setting(None), *map(self.setting, sorted(rates))]
        return [self.setting(rate) for rate in sorted({*rates, self.own_rate})]

    def routing(self) -> tuple[np.ndarray, np.ndarray]:
        """The traffic routed, and routed wrongly, at each threshold that a bound could set."""
        assert self.traffic
        risks = self.calibration.error_risks(self.traffic.decisions)
        return routing_curve(risks, self.traffic.wrong)

    def limits(self) -> list[Limit]:
        routed, wrong = self.routing()
        limits = []
        for most in MAX_ERRORS:
            passes = error_bounds(wrong, routed, None) <= most
            limits.append(
                self._limit(most, *(int(x[passes].max(initial=0)) for x in (routed, wrong)))
            )
        return limits

    def _limit(self, most: float, answers: int, wrong: int) -> Limit:
        assert self.traffic
        return Limit(most, Share(answers, len(self.traffic.classes)), Share(wrong, answers))

    def wrong_answers(self) -> Mistakes:
        """Known inputs accepted under the wrong class, the most confident first."""
        confidence = self.known.decisions.confidences
        return self._known_mistakes(~self.correct & ~self.rejected, confidence)

    def false_alarms(self) -> Mistakes:
        """Known inputs called unknown, the highest OOD score first."""
        return self._known_mistakes(self.rejected, self.thresholded(self.known))

    def missed_unknowns(self) -> Mistakes:
        """Unknown inputs that were accepted, the most familiar first."""
        sets = self._unknowns()
        missed = sorted(
            (each.decisions.ood_scores[i], k, i)
            for k, (_, each) in enumerate(sets)
            for i in np.flatnonzero(each.decisions.accepted)
        )
        worst = [self._mistake(sets[k][1], i, sets[k][0]) for _, k, i in missed[:MOST_MISTAKES]]
        return Mistakes(len(missed), worst)

    def _unknowns(self) -> list[tuple[str, Evaluated]]:
        """The sets of unknowns, and the traffic of each class that the model never saw."""
        sets = list(self.ood.items())
        if rows := self.traffic:
            labels = np.array(rows.examples.labels, dtype=object)
            sets += [(x, rows.take(np.flatnonzero(labels == x))) for x in self.unseen_labels]
        return sets

    def _known_mistakes(self, chosen: np.ndarray, badness: np.ndarray) -> Mistakes:
        rows = np.flatnonzero(chosen)
        worst = rows[np.argsort(-badness[rows], kind="stable")[:MOST_MISTAKES]]
        return Mistakes(
            len(rows), [self._mistake(self.known, i, self._true_name(i)) for i in worst]
        )

    def _true_name(self, i: int | np.integer) -> str:
        return self.labels[self.classes[i]]

    def _mistake(self, scored: Evaluated, i: int | np.integer, truth: str) -> Mistake:
        return Mistake(
            scored.examples.inputs[i],
            scored.examples.rows[i],
            truth,
            self.labels[scored.decisions.guesses[i]],
            float(scored.decisions.confidences[i]),
            float(self.calibration.p_values(scored.decisions.ood_scores[i])),
        )


def _share(marks: np.ndarray) -> Share:
    return Share(int(marks.sum()), len(marks))
