"""Say, in plain words, how good a model is on rows that it did not learn from."""

from __future__ import annotations

import logging
from typing import TYPE_CHECKING

import numpy as np

from grod.data.cells import counted, listing, quoted
from grod.data.origins import CHECK, TEACHER
from grod.detector.bank import UNASKED, UNKNOWN
from grod.errors import option
from grod.model.claims import describe_threshold, is_as_asked, warn_of_few_rows
from grod.model.label_figures import f1_figures

if TYPE_CHECKING:
    from grod.detector.decisions import Decisions
    from grod.detector.detector import Detector

log = logging.getLogger(__name__)

WEAKEST_CLASSES = 3
# A class is often rejected from this share on, unless chance gives that more often than this.
OFTEN, SURPRISE = 0.25, 0.01


def warn_of_weaknesses(detector: Detector) -> None:
    """Warn of a target that too few rows back, and of classes that would often be rejected."""
    from scipy.special import bdtrc

    if not is_as_asked(detector.calibration):
        log.warning(describe_threshold(detector.calibration))
    if detector.calibration.provisional is not None:
        return
    warn_of_few_rows(detector.calibration)
    # Even a row that the encoder trained on counts here: if it is rejected, new ones will be.
    classes, marks, decisions = _unseen_rows(detector, also_trained=True)
    labels, rejected = detector.bank.labels, detector.calibration.decide(decisions).rejected
    if marks is None:
        sizes, counts = (np.bincount(x, None, len(labels)) for x in (classes, classes[rejected]))
    else:
        sizes, counts = ((x == 1).sum(axis=0) for x in (marks, marks[rejected]))
    chance = bdtrc(counts - 1, sizes, detector.calibration.promised_rate)
    shares = counts / sizes.clip(min=1)
    often = [k for k in np.argsort(-shares) if shares[k] >= OFTEN and chance[k] <= SURPRISE]
    if often:
        names = listing(f"{quoted(labels[k])} ({counts[k]} of {sizes[k]})" for k in often)
        log.warning(
            f"{counted(len(often), 'class')} would often be rejected as unknown, and more "
            f"examples would help: {names}."
        )


def describe_quality(detector: Detector) -> list[str]:
    """Accuracy, the weakest classes, and what the threshold does and does not bound."""
    if detector.calibration.provisional is not None:
        return []
    lines, labels = [], detector.bank.labels
    classes, marks, decisions = _unseen_rows(detector)
    how = "held out of training" if len(detector.bank.training_digests) else "each left out in turn"
    if len(classes) and marks is not None:
        given = detector.calibration.decide(decisions).marks & (marks != UNASKED)
        lines += _describe_labels(given, marks == 1, labels, how, _is_by_people(detector))
    elif len(classes):
        right = decisions.guesses == classes
        what = "Accuracy" if _is_by_people(detector) else "Agreement with the labels given"
        lines.append(f"{what} is {right.mean():.1%} on {counted(len(classes), 'row')}, {how}.")
        if 2 * detector.bank.origins.count("group") > len(detector.bank):
            lines.append(
                "That is too high for new inputs, since most of these rows were grouped by how "
                "alike they are. Measure on a labelled random sample."
            )
        sizes, hits = (np.bincount(classes, w, len(labels)).astype(int) for w in (None, right))
        # Smoothed, so that one miss in one row does not outrank ten in twenty.
        order = np.argsort((hits + 2) / (sizes + 2), kind="stable")[:WEAKEST_CLASSES]
        weakest = [
            f"{quoted(labels[k])} ({hits[k]} of {sizes[k]})" for k in order if hits[k] < sizes[k]
        ]
        if weakest:
            lines.append(
                f"The weakest classes, with the rows they get right: {', '.join(weakest)}."
            )
    if is_as_asked(detector.calibration):
        lines.append(describe_threshold(detector.calibration))
    if len(detector.bank) and not (sizes := detector.bank.class_sizes).all():
        names = listing(quoted(labels[k]) for k in np.flatnonzero(sizes == 0))
        lines.append(f"Only a name or a description stands for {names}. Labelled rows would help.")
    if not detector.calibration.bound:
        answers = "routed inputs" if marks is None else "given labels"
        lines.append(
            "All this holds for inputs like these rows. Real traffic usually differs, and nothing "
            f"here bounds the unknowns that get through. To bound the share of {answers} that "
            f"are wrong, calibrate on labelled traffic with {option('max_error')}."
        )
    return lines


def _describe_labels(
    given: np.ndarray, true: np.ndarray, labels: list[str], how: str, by_people: bool
) -> list[str]:
    found, right = f1_figures(given, true), (given & true).sum(axis=0)
    if found["micro_f1"] is None:
        return []
    sizes, extra = true.sum(axis=0), given.sum(axis=0) - right
    order = np.argsort((2 * right + 4) / (sizes + right + extra + 4), kind="stable")
    weakest = ", ".join(
        f"{quoted(labels[k])} (finds {right[k]} of {sizes[k]}, adds {extra[k]} wrongly)"
        for k in order[:WEAKEST_CLASSES]
        if right[k] < sizes[k] or extra[k]
    )
    return [
        f"{'Micro-F1' if by_people else 'Against the labels given, micro-F1'} is "
        f"{found['micro_f1']:.1%} and macro-F1 {found['macro_f1']:.1%} on "
        f"{counted(len(true), 'row')}, {how}. The same rows chose the labels' cuts, so new ones "
        "may do a little worse.",
        *([f"The weakest labels: {weakest}."] if weakest else []),
    ]


def _is_by_people(detector: Detector) -> bool:
    return {CHECK, TEACHER}.isdisjoint(detector.bank.origins)


def _bank_judges_best(detector: Detector) -> bool:
    """Fine-tuning may leave fewer unseen rows in the bank than the calibration set has."""
    bank, given = detector.bank, detector.calibration_set
    others = sum(map(bool, given.labels)) if given and len(bank.training_digests) else 0
    return int((~bank.trained & (bank.classes != UNKNOWN)).sum()) > others


def _unseen_rows(
    detector: Detector, also_trained: bool = False
) -> tuple[np.ndarray, np.ndarray | None, Decisions]:
    """The truth and decisions of known rows that had no say in them, each family once."""
    if detector.left_out and (
        also_trained or _bank_judges_best(detector) or not detector.calibration_set
    ):
        bank, decisions = detector.bank, detector.left_out
        families, classes, marks = bank.families, bank.classes, bank.marks
        rows = np.flatnonzero((also_trained | ~bank.trained) & (classes != UNKNOWN))
    else:
        families, classes, _, decisions, _, marks = detector.calibration_rows()
        rows = np.flatnonzero(classes != UNKNOWN)
    rows = rows[np.unique(np.stack([families, classes])[:, rows], axis=1, return_index=True)[1]]
    return classes[rows], None if marks is None else marks[rows], decisions.take(rows)
