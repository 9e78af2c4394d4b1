"""A bank, the scorer that was fitted on it, and a threshold with the rows behind it."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np

from grod._util.arrays import chunks
from grod.data import match_labels
from grod.detector.bank import UNKNOWN, Bank
from grod.detector.calibration import Calibration
from grod.detector.confidence import fit_temperature
from grod.detector.decisions import Decisions, Scorer, score_all
from grod.detector.routing import ErrorBound, Traffic, safest_threshold
from grod.detector.votes import MOST_EXACT_ROWS, VoteScorer, fit_votes
from grod.embeddings import Embeddings

# An input's score differs from batch to batch by rounding. Calibration scores are raised by this
# share of their spread, so that a calibration row which comes again is never on the threshold.
ROUNDING_MARGIN = 1e-3
FEWEST_FOR_TEMPERATURE, MOST_FOR_TEMPERATURE = 30, 2000
TEMPERATURES = (0.01, 1.0)


@dataclass(frozen=True, eq=False)
class CalibrationSet:
    """Rows that the user gave to set the threshold. They go on doing so after an update."""

    digests: np.ndarray  # (N,)
    labels: list[str]  # "" for a known row of no stated class. Any other non-class is an unknown.
    embeddings: Embeddings  # none in a model of format 1
    # The scorer's answers, if they are at hand. Some exports keep these and no embeddings.
    decisions: Decisions | None = None


@dataclass(frozen=True, eq=False)
class Detector:
    bank: Bank
    scorer: Scorer
    calibration: Calibration
    # The answer for each bank row with its group left out. Only votes have them.
    left_out: Decisions | None = None
    calibration_set: CalibrationSet | None = None

    @classmethod
    def fit(
        cls,
        bank: Bank,
        target: Calibration,
        calibration_set: CalibrationSet | None = None,
        max_rows: int = MOST_EXACT_ROWS,
        compiled: Callable[[VoteScorer, Bank], Scorer] | None = None,
    ) -> Detector:
        """Fit the votes, and set a threshold for the rate or the bound that `target` has.

        `compiled` turns the votes into the scorer that will run, before that sets the threshold.
        """
        votes, left_out_votes, scores = fit_votes(bank, max_rows)
        votes = _with_temperature(votes, bank, left_out_votes, calibration_set)
        left_out = Decisions.join(
            votes.decisions(left_out_votes[rows], scores[rows]).best_only()
            for rows in chunks(len(scores))
        ).take(bank.groups[1])
        scorer = compiled(votes, bank) if compiled else votes
        calibration_set = calibration_set and replace(calibration_set, decisions=None)
        return cls(bank, scorer, target, left_out, calibration_set).recalibrated()

    def decide(self, embeddings: Embeddings) -> Decisions:
        return self.calibration.decide(score_all(self.scorer, embeddings))

    def judge(self, digests: np.ndarray, embeddings: Embeddings) -> Decisions:
        """Decide fairly: a row that is in the bank is scored with its group left out."""
        return self._fairly(digests, score_all(self.scorer, embeddings, best_only=True))

    def _fairly(self, digests: np.ndarray, scored: Decisions) -> Decisions:
        if self.left_out is not None:
            rows = self.bank.find(digests)
            own = len(self.left_out) + np.arange(len(rows))
            scored = Decisions.join([self.left_out, scored]).take(np.where(rows < 0, own, rows))
        return self.calibration.decide(scored)

    @property
    def can_recalibrate(self) -> bool:
        """Whether the calibration rows can be scored, or only their old scores are kept."""
        rows = self.calibration_set
        return bool(rows.embeddings or rows.decisions if rows else self.left_out)

    def calibration_rows(self) -> tuple[np.ndarray, np.ndarray, np.ndarray, Decisions]:
        """The digests, classes, known marks and decisions of the rows that may calibrate.

        The one rule: the encoder never trained on the row, and its group is left out of its score.
        """
        if (rows := self.calibration_set) is None:
            assert self.left_out is not None
            digests, classes, decisions = self.bank.digests, self.bank.classes, self.left_out
            known = classes != UNKNOWN
        else:
            digests = rows.digests
            classes = np.array(match_labels(rows.labels, self.bank.labels), dtype=int)
            known = (classes != UNKNOWN) | np.array([not x for x in rows.labels], dtype=bool)
            scored = rows.decisions or score_all(self.scorer, rows.embeddings, best_only=True)
            decisions = self._fairly(digests, scored)
        fresh = np.flatnonzero(~np.isin(digests, self.bank.training_digests))
        return digests[fresh], classes[fresh], known[fresh], decisions.take(fresh)

    def with_reject_rate(self, rate: float, rows: CalibrationSet | None = None) -> Detector:
        target = replace(self.calibration, reject_rate=rate, bound=None, traffic=None)
        detector = replace(self, calibration=target, calibration_set=rows or self.calibration_set)
        return detector.recalibrated() if detector.can_recalibrate else detector

    def with_max_error(
        self, max_error: float, confidence: float | None, rows: CalibrationSet
    ) -> Detector:
        # The weight comes from the earlier calibration, so that the rows do not rank themselves.
        bound = ErrorBound(max_error, confidence, self.calibration.doubt_weight, np.inf)
        target = replace(self.calibration, bound=bound)
        return replace(self, calibration=target, calibration_set=rows).recalibrated()

    def recalibrated(self) -> Detector:
        """The same target, with its threshold set from the rows that may calibrate."""
        digests, classes, known, decisions = self.calibration_rows()
        # Each group of duplicates counts once.
        once = np.flatnonzero(known)[np.unique(digests[known], return_index=True)[1]]
        scores = decisions.ood_scores[once]
        margin = ROUNDING_MARGIN * float(scores.std()) if len(scores) else 0.0
        wrong, bound = decisions.guesses != classes, self.calibration.bound
        if bound is not None:
            # Here repeats do count: a frequent message is that much more of the traffic.
            risks = self.calibration.risks(decisions)
            threshold = safest_threshold(risks, wrong, bound.max_error, bound.confidence)
            bound = replace(bound, threshold=threshold + margin)
        left_out = self.left_out is not None and bool((self.bank.find(digests) >= 0).any())
        calibration = Calibration(scores + margin, self.calibration.reject_rate, left_out, bound)
        if self.calibration_set is not None and (bound or not known.all()):
            routed = calibration.decide(decisions).accepted
            counts = (np.ones_like(routed), routed, routed & wrong, known, known & ~routed)
            calibration = replace(calibration, traffic=Traffic(*(int(c.sum()) for c in counts)))
        return replace(self, calibration=calibration)


def _with_temperature(
    scorer: VoteScorer, bank: Bank, left_out_votes: np.ndarray, given: CalibrationSet | None
) -> VoteScorer:
    """Fit it on the bank's rows that the encoder never saw, or else on the calibration set."""
    first = bank.groups[0]
    classes = np.where(bank.trained[first], UNKNOWN, bank.classes[first])
    rows = np.flatnonzero(classes != UNKNOWN)[:MOST_FOR_TEMPERATURE]
    votes = left_out_votes[rows]
    if len(rows) < FEWEST_FOR_TEMPERATURE and given is not None:
        classes = np.array(match_labels(given.labels, bank.labels))
        usable = (classes != UNKNOWN) & (bank.find(given.digests) < 0)
        rows = np.flatnonzero(usable)[:MOST_FOR_TEMPERATURE]
        votes = scorer.forward(given.embeddings.take(rows), np)[0]
    if len(rows) < FEWEST_FOR_TEMPERATURE:
        return scorer
    temperature = fit_temperature(votes[:, :UNKNOWN], classes[rows], TEMPERATURES)
    return replace(scorer, temperature=temperature)
