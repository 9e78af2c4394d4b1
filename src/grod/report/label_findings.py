"""What an evaluation of a multi-label model shows, label by label. Numbers only."""

from __future__ import annotations

from dataclasses import dataclass, replace

import numpy as np

from grod.detector.routing import routing_curve
from grod.report.findings import MOST_MISTAKES, Findings, Limit, Mistake, Mistakes
from grod.traffic.routed import Evaluated, Share


@dataclass(frozen=True)
class LabelResult:
    label: str
    precision: Share  # after rejection, as is the recall
    recall: Share

    @property
    def f1(self) -> float:
        return 2 * self.recall.count / (self.precision.total + self.recall.total)

    @property
    def missing(self) -> int:
        return self.recall.total - self.recall.count

    @property
    def spurious(self) -> int:
        return self.precision.total - self.precision.count


class LabelFindings(Findings):
    """A row is `correct` if it would get exactly its labels."""

    @property
    def rows(self) -> Evaluated:
        return self.traffic or self.known

    def by_label(self) -> list[LabelResult]:
        """The labels that some row has or is given, the lowest F1 first."""
        results = (LabelResult(label, *shares) for label, shares in self._after_rejection.items())
        used = (each for each in results if each.precision.total or each.recall.total)
        return sorted(used, key=lambda each: (each.f1, -each.recall.total))

    def routing(self) -> tuple[np.ndarray, np.ndarray]:
        """The labels given, and given wrongly, as a bound would withhold the least likely."""
        unbounded = replace(self.calibration, bound=None).decide(self.rows.decisions)
        if not (given := unbounded.given).any():
            return np.empty(0, int), np.empty(0, int)
        return routing_curve(-unbounded.probabilities[given], ~_truth(self.rows)[given])

    def _limit(self, most: float, answers: int, wrong: int) -> Limit:
        """What it keeps is the true labels that are found."""
        found = Share(answers - wrong, int(_truth(self.rows).sum()))
        return Limit(most, found, Share(wrong, answers))

    def spurious_labels(self) -> Mistakes:
        """Known inputs that were given a label which they lack, the likeliest first."""
        decisions, true = self.known.decisions, _truth(self.known)
        return self._label_mistakes(decisions.given & ~true, true, sign=1)

    def missing_labels(self) -> Mistakes:
        """Accepted inputs that were not given one of their labels, the least likely first."""
        decisions = self.known.decisions
        missing = _truth(self.known) & ~decisions.given & decisions.accepted[:, None]
        return self._label_mistakes(missing, decisions.given, sign=-1)

    def _label_mistakes(self, at_fault: np.ndarray, context: np.ndarray, sign: int) -> Mistakes:
        """Both are (N, K). A row is as bad as its largest probability at fault, times `sign`."""
        badness = np.where(at_fault, sign * self.known.decisions.probabilities, -np.inf).max(axis=1)
        rows = np.flatnonzero(at_fault.any(axis=1))
        worst = [
            replace(
                self._mistake(self.known, i, self._named(context[i])),
                guess=self._named(at_fault[i]),
                confidence=float(sign * badness[i]),
            )
            for i in rows[np.argsort(-badness[rows], kind="stable")[:MOST_MISTAKES]]
        ]
        return Mistakes(len(rows), worst)

    def _true_name(self, i: int | np.integer) -> str:
        return self._named(_truth(self.known)[i])

    def _mistake(self, scored: Evaluated, i: int | np.integer, truth: str) -> Mistake:
        labels = self._named(scored.decisions.marks[i])
        return replace(super()._mistake(scored, i, truth), guess=labels)

    def _named(self, marks: np.ndarray) -> str:
        return ", ".join(self.labels[k] for k in np.flatnonzero(marks)) or "(none)"


def _truth(rows: Evaluated) -> np.ndarray:
    assert rows.marks is not None
    return rows.marks
