"""Say, in plain words, how good a model is on rows that it did not learn from."""

from __future__ import annotations

import logging
from typing import TYPE_CHECKING

import numpy as np

from grod.data.cells import counted, listing, quoted
from grod.detector.bank import UNKNOWN
from grod.detector.calibration import Calibration, rows_needed
from grod.errors import option

if TYPE_CHECKING:
    from grod.detector.decisions import Decisions
    from grod.detector.detector import Detector

log = logging.getLogger(__name__)

WEAKEST_CLASSES = 3
# A class is often rejected from this share on, unless chance gives that more often than this.
OFTEN, SURPRISE = 0.25, 0.01


def describe_promise(calibration: Calibration) -> str:
    rows, asked = len(calibration.scores), calibration.reject_rate
    if (bound := calibration.bound) and (traffic := calibration.traffic):
        how = f"with {100 * bound.confidence:g}% confidence" if bound.confidence else "on average"
        return (
            f"At most {100 * bound.max_error:g}% of routed inputs are wrong, {how}. About "
            f"{traffic.routed / traffic.rows:.0%} of traffic will be routed ({traffic.routed:,} of "
            f"the {traffic.rows:,} calibration rows, {traffic.wrong:,} of them wrongly)."
        )
    if asked == 0:
        return "The reject rate is 0, so the model never says unknown."
    if rows == 0:
        return (
            "No rows could be held out to set a threshold, so the model never says unknown. "
            f"Calibrate it with at least {rows_needed(asked)} fresh known inputs."
        )
    if calibration.promised_rate > asked:
        return (
            f"A reject rate of {100 * asked:g}% needs {rows_needed(asked)} calibration rows, and "
            f"there are {rows}. The rate that can be promised is {calibration.promised_rate:.1%}. "
            "Calibrate with more known inputs to lower it."
        )
    if calibration.left_out:
        return (
            f"The threshold rejects about {100 * asked:g}% of known inputs on average "
            f"({rows:,} calibration rows, each scored with itself left out)."
        )
    return (
        f"The threshold rejects at most {100 * asked:g}% of known inputs in expectation "
        f"({rows:,} calibration rows)."
    )


def is_kept(calibration: Calibration) -> bool:
    """Whether there were rows enough for the promise that was asked for."""
    return bool(calibration.bound) or calibration.promised_rate == calibration.reject_rate


def announce_promise(calibration: Calibration) -> None:
    log.log(
        logging.INFO if is_kept(calibration) else logging.WARNING, describe_promise(calibration)
    )


def warn_of_weaknesses(detector: Detector) -> None:
    """Warn of a promise that too few rows back, and of classes that would often be rejected."""
    from scipy.special import bdtrc

    if not is_kept(detector.calibration):
        log.warning(describe_promise(detector.calibration))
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
    """Accuracy, the weakest classes, and what the threshold does and does not promise."""
    lines, labels = [], detector.bank.labels
    classes, decisions = _unseen_rows(detector)
    if len(classes):
        right = decisions.guesses == classes
        frozen = not len(detector.bank.training_digests)
        how = "each left out in turn" if frozen else "held out of training"
        lines.append(f"Accuracy is {right.mean():.1%} on {counted(len(classes), 'row')}, {how}.")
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
    if is_kept(detector.calibration):
        lines.append(describe_promise(detector.calibration))
    if not detector.calibration.bound:
        lines.append(
            "All this holds for inputs like these rows. Real traffic usually differs, and nothing "
            "here bounds the unknowns that get through. To bound the share of routed inputs that "
            f"are wrong, calibrate on labelled traffic with {option('max_error')}."
        )
    return lines


def _bank_has_unseen_rows(detector: Detector) -> bool:
    bank = detector.bank
    return detector.left_out is not None and bool((~bank.trained & (bank.classes != UNKNOWN)).any())


def _unseen_rows(detector: Detector, also_trained: bool = False) -> tuple[np.ndarray, Decisions]:
    """The classes and decisions of known rows that had no say in them, each group once."""
    if detector.left_out and (
        also_trained or _bank_has_unseen_rows(detector) or not detector.calibration_set
    ):
        bank = detector.bank
        rows = np.flatnonzero(also_trained | ~bank.trained)
        found, classes, decisions = (
            bank.digests[rows],
            bank.classes[rows],
            detector.left_out.take(rows),
        )
    else:
        found, classes, _, decisions = detector.calibration_rows()
    once = np.unique(found, return_index=True)[1]
    once = once[classes[once] != UNKNOWN]
    return classes[once], decisions.take(once)
