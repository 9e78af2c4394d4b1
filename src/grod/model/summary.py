"""Say, in plain words, how good a model is on rows that it did not learn from."""

from __future__ import annotations

import logging
from typing import TYPE_CHECKING

import numpy as np

from grod.data.cells import counted, listing, quoted
from grod.data.origins import CHECK, TEACHER
from grod.detector.bank import UNKNOWN
from grod.errors import option
from grod.model.claims import describe_threshold, is_as_asked, warn_of_few_rows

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
    classes, decisions = _unseen_rows(detector, also_trained=True)
    labels, rejected = detector.bank.labels, detector.calibration.decide(decisions).rejected
    sizes, counts = (np.bincount(classes, w, len(labels)).astype(int) for w in (None, rejected))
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
    classes, decisions = _unseen_rows(detector)
    if len(classes):
        right = decisions.guesses == classes
        frozen = not len(detector.bank.training_digests)
        how = "each left out in turn" if frozen else "held out of training"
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
        lines.append(
            "All this holds for inputs like these rows. Real traffic usually differs, and nothing "
            "here bounds the unknowns that get through. To bound the share of routed inputs that "
            f"are wrong, calibrate on labelled traffic with {option('max_error')}."
        )
    return lines


def _is_by_people(detector: Detector) -> bool:
    return {CHECK, TEACHER}.isdisjoint(detector.bank.origins)


def _bank_has_unseen_rows(detector: Detector) -> bool:
    bank = detector.bank
    return detector.left_out is not None and bool((~bank.trained & (bank.classes != UNKNOWN)).any())


def _unseen_rows(detector: Detector, also_trained: bool = False) -> tuple[np.ndarray, Decisions]:
    """The classes and decisions of known rows that had no say in them, each family once."""
    if detector.left_out and (
        also_trained or _bank_has_unseen_rows(detector) or not detector.calibration_set
    ):
        bank = detector.bank
        rows = np.flatnonzero(also_trained | ~bank.trained)
        found, classes, decisions = (
            bank.families[rows],
            bank.classes[rows],
            detector.left_out.take(rows),
        )
    else:
        found, classes, _, decisions, _ = detector.calibration_rows()
    once = np.unique(np.stack([found, classes]), axis=1, return_index=True)[1]
    once = once[classes[once] != UNKNOWN]
    return classes[once], decisions.take(once)
