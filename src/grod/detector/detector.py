"""A bank, the scorer that was fitted on it, and a threshold with the rows behind it."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np

from grod._util.arrays import chunks
from grod.data import match_labels
from grod.data.origins import CHECK
from grod.detector.bank import UNASKED, UNKNOWN, Bank
from grod.detector.calibration import Calibration, rows_needed
from grod.detector.calibration_rows import ROUNDING_MARGIN, CalibrationRows, CalibrationSet
from grod.detector.confidence import fit_temperature
from grod.detector.cuts import with_cuts
from grod.detector.decisions import Decisions, Scorer, score_all
from grod.detector.fitting import fit_votes
from grod.detector.label_targets import group_marks
from grod.detector.provisional import FEWEST_TO_SET, NAMES_TEMPERATURE, provisional_threshold
from grod.detector.routing import (
    DOUBT_AGAINST_TEACHER,
    ClassBound,
    ErrorBound,
)
from grod.detector.votes import MOST_EXACT_ROWS, VOTES, VoteScorer
from grod.embeddings import Embeddings

Compiler = Callable[[VoteScorer, Bank], Scorer]

FEWEST_FOR_TEMPERATURE, MOST_FOR_TEMPERATURE = 30, 2000
TEMPERATURES = (0.01, 1.0)


@dataclass(frozen=True, eq=False)
class Detector:
    bank: Bank
    scorer: Scorer
    calibration: Calibration
    # The answer for each bank row with its family left out. Only votes have them.
    left_out: Decisions | None = None
    calibration_set: CalibrationSet | None = None

    @classmethod
    def fit(
        cls,
        bank: Bank,
        target: Calibration,
        calibration_set: CalibrationSet | None = None,
        max_rows: int = MOST_EXACT_ROWS,
        compiled: Compiler | None = None,
    ) -> Detector:
        """Fit the votes, and set a threshold for the rate or the bound that `target` has.

        `compiled` turns the votes into the scorer that will run, before that sets the threshold.
        """
        families, given, copies, queries = bank.families, calibration_set, np.arange(0), None
        if given is not None:
            families, copies = _near_copies(bank, given)
            queries = given.embeddings.take(copies) if len(copies) else None
        judged = np.append(families[: len(bank)], families[len(bank) :][copies])
        votes, left_out_votes, scores = fit_votes(bank, max_rows, judged, queries)
        if bank.marks is None:
            votes = _with_temperature(votes, bank, left_out_votes, given, families)
        else:
            newer = target.newer_classes
            votes, cuts = _with_cuts(votes, bank, left_out_votes, given, families, newer)
            target = replace(target, cuts=cuts)
        found = Decisions.join(
            votes.decisions(left_out_votes[rows], scores[rows]).best_only()
            for rows in chunks(len(scores))
        )
        scorer = compiled(votes, bank) if compiled else votes
        if given is not None:
            scored = score_all(scorer, given.embeddings, best_only=True)
            of_copies = found.take(slice(len(bank.groups[0]), None))
            given = replace(given, decisions=scored.replacing(copies, of_copies))
        target = replace(target, provisional=None)
        return cls(bank, scorer, target, found.take(bank.groups[1]), given).recalibrated()

    def decide(self, embeddings: Embeddings) -> Decisions:
        return self.calibration.decide(score_all(self.scorer, embeddings))

    def judge(self, digests: np.ndarray, embeddings: Embeddings) -> Decisions:
        """Decide fairly: a row that is in the bank is scored with its family left out."""
        return self.fairly(digests, score_all(self.scorer, embeddings, best_only=True))

    def fairly(self, digests: np.ndarray, scored: Decisions) -> Decisions:
        if self.left_out is not None:
            rows = self.bank.find(digests)
            scored = scored.replacing(rows >= 0, self.left_out.take(rows[rows >= 0]))
        return self.calibration.decide(scored)

    @property
    def can_recalibrate(self) -> bool:
        """Whether the calibration rows can be scored, or only their old scores are kept."""
        rows = self.calibration_set
        return bool(rows.embeddings or rows.decisions) if rows else self.left_out is not None

    def calibration_rows(self) -> CalibrationRows:
        bank = self.bank
        if (rows := self.calibration_set) is None:
            assert self.left_out is not None
            digests, families, classes, found = (
                bank.digests,
                bank.families,
                bank.classes,
                self.left_out,
            )
            known, marks = classes != UNKNOWN, bank.marks
        else:
            digests, families = rows.digests, bank.families_with(rows.fingerprints, rows.digests)
            classes, marks = _truth(bank, rows, self.calibration.newer_classes)
            known = (classes != UNKNOWN) | np.array([not x for x in rows.labels], dtype=bool)
            scored = rows.decisions or score_all(self.scorer, rows.embeddings, best_only=True)
            found = self.fairly(digests, scored)
        usable = ~bank.is_trained_on(families, digests)
        if rows is None and self.calibration.bound:  # Of a bank, only the checks are random.
            usable &= np.array(bank.origins) == CHECK
        fresh = np.flatnonzero(usable)
        own = families[len(families) - len(digests) :]
        found, readable = found.take(fresh), ~np.isin(digests[fresh], (rows or bank).unreadable)
        if not readable.all():  # They rank last, and so use up their share of the reject rate.
            scores = np.where(readable, found.ood_scores, found.ood_scores.max())
            found = replace(found, ood_scores=scores)
        marks = None if marks is None else marks[fresh]
        return CalibrationRows(own[fresh], classes[fresh], known[fresh], found, readable, marks)

    def with_reject_rate(
        self, rate: float, rows: CalibrationSet | None = None, compiled: Compiler | None = None
    ) -> Detector:
        target = replace(self.calibration, reject_rate=rate, bound=None, traffic=None)
        return self._with_target(target, rows, compiled)

    def with_max_error(
        self,
        max_error: float,
        confidence: float | None,
        rows: CalibrationSet | None = None,
        class_max_error: Mapping[str, float] | None = None,
        compiled: Compiler | None = None,
    ) -> Detector:
        classes = {name: ClassBound(share) for name, share in (class_max_error or {}).items()}
        # The weight comes from the earlier calibration, so that the rows do not rank themselves.
        weight, given = self.calibration.doubt_weight, rows or self.calibration_set
        if self.scorer.name == VOTES and (given is None or given.by_teacher):
            weight = DOUBT_AGAINST_TEACHER
        bound = ErrorBound(max_error, confidence, weight, np.inf, classes)
        return self._with_target(replace(self.calibration, bound=bound), rows, compiled)

    def _with_target(
        self, target: Calibration, rows: CalibrationSet | None, compiled: Compiler | None
    ) -> Detector:
        if rows is not None:
            target, max_rows = (
                replace(target, newer_classes=()),
                self.scorer.settings.get("max_rows"),
            )
            # Only a fit can leave a row's near-copies out.
            if self.left_out and max_rows and len(_near_copies(self.bank, rows)[1]):
                return Detector.fit(self.bank, target, rows, max_rows, compiled)
        detector = replace(self, calibration=target, calibration_set=rows or self.calibration_set)
        if not (detector.can_recalibrate or target.reject_rate):
            return replace(detector, calibration=replace(target, provisional=None))
        return detector.recalibrated() if detector.can_recalibrate else detector

    def recalibrated(self) -> Detector:
        """The same target, with its threshold set from the rows that may calibrate."""
        rows, target, given = self.calibration_rows(), self.calibration, self.calibration_set
        counted = np.flatnonzero(rows.known)
        # Among examples, a family counts once. In a set that the user gives, repeats are traffic.
        if given is None:
            counted = counted[np.unique(rows.families[counted], return_index=True)[1]]
        scores = rows.decisions.ood_scores[counted]
        if not target.bound and len(scores) < min(rows_needed(target.reject_rate), FEWEST_TO_SET):
            threshold = provisional_threshold(self.scorer, self.bank) or target.provisional
            if threshold is not None:
                unbacked = Calibration(
                    [], target.reject_rate, provisional=threshold, cuts=target.cuts
                )
                return replace(self, calibration=unbacked)
        margin = ROUNDING_MARGIN * float(scores.std()) if len(scores) else 0.0
        calibration = replace(
            target,
            scores=scores + margin,
            left_out=self.left_out is not None and bool((rows.families < len(self.bank)).any()),
            traffic=None,
            provisional=None,
        )
        if target.bound:
            by_people = given is not None and not given.by_teacher
            bound = replace(target.bound, against="people" if by_people else "teacher")
            bound = rows.bound(replace(calibration, bound=bound), self.bank.labels, margin)
            calibration = replace(calibration, bound=bound)
        if target.bound or (given is not None and not rows.known.all()):
            calibration = replace(calibration, traffic=rows.traffic(calibration))
        return replace(self, calibration=calibration)


def _truth(
    bank: Bank, rows: CalibrationSet, newer: Sequence[str]
) -> tuple[np.ndarray, np.ndarray | None]:
    """The rows were not asked about `newer` labels, nor about any if they have no label set."""
    classes, marks = bank.match(rows.labels)
    if marks is not None:
        marks[np.ix_(classes != UNKNOWN, np.isin(bank.labels, newer))] = UNASKED
        marks[np.array([not label for label in rows.labels], bool)] = UNASKED
    return classes, marks


def _near_copies(bank: Bank, rows: CalibrationSet) -> tuple[np.ndarray, np.ndarray]:
    """The families of both, and the rows that the bank lacks but has a near-copy of."""
    families = bank.families_with(rows.fingerprints, rows.digests)
    is_copy = (families[len(bank) :] < len(bank)) & (bank.find(rows.digests) < 0)
    return families, np.flatnonzero(is_copy)


def _with_temperature(
    scorer: VoteScorer,
    bank: Bank,
    left_out_votes: np.ndarray,
    given: CalibrationSet | None,
    families: np.ndarray,
) -> VoteScorer:
    """Fit it on the bank's rows that the encoder never saw, or else on the calibration set."""
    first = bank.groups[0]
    classes = np.where(bank.trained[first], UNKNOWN, bank.classes[first])
    rows = np.flatnonzero(classes != UNKNOWN)[:MOST_FOR_TEMPERATURE]
    votes = left_out_votes[rows]
    if len(rows) < FEWEST_FOR_TEMPERATURE and given is not None:
        classes = np.array(match_labels(given.labels, bank.labels))
        usable = (classes != UNKNOWN) & (families[len(bank) :] >= len(bank))
        rows = np.flatnonzero(usable)[:MOST_FOR_TEMPERATURE]
        votes = scorer.forward(given.embeddings.take(rows), np)[0]
    if len(rows) < FEWEST_FOR_TEMPERATURE:
        by_names = bank.unrelated and not bank.guessed
        return replace(scorer, temperature=NAMES_TEMPERATURE) if by_names else scorer
    temperature = fit_temperature(votes[:, :UNKNOWN], classes[rows], TEMPERATURES)
    return replace(scorer, temperature=temperature)


def _with_cuts(
    scorer: VoteScorer,
    bank: Bank,
    left_out_votes: np.ndarray,
    given: CalibrationSet | None,
    families: np.ndarray,
    newer: Sequence[str],
) -> tuple[VoteScorer, np.ndarray]:
    """Fit them on known rows that the encoder never saw, if there are enough.

    The calibration set joins those only after fine-tuning, which leaves few in the bank.
    """
    first = bank.groups[0]
    known, trained = bank.classes[first] != UNKNOWN, bank.trained[first]
    votes, marks = left_out_votes[: len(first), :UNKNOWN], group_marks(bank)
    parts = [(votes[known & ~trained], marks[known & ~trained])]
    if trained.any() and given is not None:
        classes, theirs = _truth(bank, given, newer)
        assert theirs is not None
        rows = np.flatnonzero((classes != UNKNOWN) & (families[len(bank) :] >= len(bank)))
        for part in map(rows.__getitem__, chunks(len(rows))):
            found = scorer.forward(given.embeddings.take(part), np)[0][:, :UNKNOWN]
            parts.append((found, np.where(theirs[part] == UNASKED, np.nan, theirs[part])))
    every_row = votes[known], marks[known]
    if not trained.any() or sum(len(found) for found, _ in parts) < FEWEST_FOR_TEMPERATURE:
        return with_cuts(scorer, *every_row)
    found, true = zip(*parts, strict=True)
    return with_cuts(scorer, np.concatenate(found), np.concatenate(true), every_row)
