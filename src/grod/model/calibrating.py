"""Set a model's threshold again, without retraining."""

from __future__ import annotations

import logging
from dataclasses import replace

import numpy as np

from grod._util.checks import check_open_share
from grod.data import Examples, match_labels
from grod.data.cells import counted, listing, quoted
from grod.data.joining import UNKNOWN_LABEL, digests_of, split_by_labels
from grod.data.origins import is_random
from grod.detector.decisions import Decisions
from grod.detector.detector import CalibrationSet
from grod.embeddings import Embeddings
from grod.errors import InputError, option
from grod.model.model import Model
from grod.model.summary import announce_promise

log = logging.getLogger(__name__)


def recalibrate(
    model: Model,
    examples: Examples | None = None,
    *,
    reject_rate: float | None = None,
    max_error: float | None = None,
    confidence: float | None = None,
    unknown_label: str | None = None,
) -> Model:
    """The model with a new promise, new calibration rows, or both. What is not given is kept."""
    check_promise(examples is not None, reject_rate, max_error, confidence)
    detector, bound = model.detector, model.calibration.bound
    if bound and max_error is None and reject_rate is None:
        max_error, confidence = bound.max_error, bound.confidence
    info = model.info.remembering(examples, unknown_label=unknown_label)
    model, sample = replace(model, info=info), None
    if examples is not None:
        require_label(examples, unknown_label)
        usable = usable_rows(model, examples, as_traffic=max_error is not None)
        sample = calibration_set_of(model, usable)
    if max_error is None:
        rate = model.calibration.reject_rate if reject_rate is None else reject_rate
        detector = detector.with_reject_rate(rate, sample)
    elif sample is None and not (detector.calibration_set and model.calibration.traffic):
        raise InputError(f"{option('max_error')} needs a labelled random sample of traffic.")
    else:
        sample = sample or detector.calibration_set
        assert sample is not None
        detector = detector.with_max_error(
            float(max_error), confidence and float(confidence), sample
        )
    announce_promise(detector.calibration)
    return replace(model, detector=detector)


def check_promise(
    has_data: bool, reject_rate: float | None, max_error: float | None, confidence: float | None
) -> None:
    for name, value in (("max_error", max_error), ("confidence", confidence)):
        if value is not None:
            check_open_share(option(name), value)
    if confidence is not None and max_error is None:
        raise InputError(f"{option('confidence')} applies only to {option('max_error')}.")
    if reject_rate is not None and max_error is not None:
        raise InputError(
            f"One threshold keeps one promise: give {option('reject_rate')} or "
            f"{option('max_error')}, not both."
        )
    if not has_data and reject_rate is None and max_error is None:
        raise InputError(f"Give fresh known data, a new {option('reject_rate')}, or both.")


def require_label(examples: Examples, unknown_label: str | None) -> None:
    if unknown_label is not None and not len(split_by_labels(examples, [unknown_label])[0]):
        found = listing(map(quoted, sorted(set(examples.labels) - {""}))) or "none"
        raise InputError(
            f"{option('unknown_label', unknown_label)} is not a label in {examples.source}. Its "
            f"labels are: {found}."
        )


def calibration_set_of(model: Model, examples: Examples) -> CalibrationSet:
    views, decisions = zip(*model.measure(examples, "Calibrating"), strict=True)
    scored = Decisions.join(map(Decisions.best_only, decisions))
    return CalibrationSet(digests_of(examples), examples.labels, Embeddings.join(views), scored)


def usable_rows(model: Model, examples: Examples, as_traffic: bool) -> Examples:
    """The rows that may calibrate, with those that are marked as unknown labelled so."""
    if as_traffic and not all(examples.labels):
        raise InputError(
            f"{option('max_error')} needs the true label of each row, and {examples.source} has "
            "none. Label a random sample of traffic, with its unknowns."
        )
    marked = np.array(match_labels(examples.labels, model.info.unknown_marks)) >= 0
    labels = [UNKNOWN_LABEL if mark else x for x, mark in zip(examples.labels, marked, strict=True)]
    trained = np.isin(digests_of(examples), model.detector.bank.training_digests)
    labelled = np.array([bool(label) for label in labels])
    foreign = labelled & (np.array(match_labels(labels, model.labels)) < 0)
    reasons = {"the model was trained on them": trained}
    if not as_traffic:
        reasons["their labels are not its classes"] = foreign & ~marked
    found = "; ".join(f"{rows.sum()} because {why}" for why, rows in reasons.items() if rows.any())
    if not (~trained & ~foreign).any():
        why = found or f"none has one of the model's classes ({listing(model.labels)})"
        raise InputError(f"No row of {examples.source} can set the threshold: {why}.")
    if found:
        log.warning(f"Rows of {examples.source} are left out: {found}.")
    if as_traffic and (unseen := foreign & ~marked).any():
        names = listing(map(quoted, dict.fromkeys(np.array(labels)[unseen])))
        log.info(
            f"{counted(int(unseen.sum()), 'row')} of no known class count as unknowns: {names}."
        )
    return replace(examples, labels=labels).subset(np.flatnonzero(~trained))


def random_rows(examples: Examples) -> Examples:
    """Only rows that were drawn at random may set a threshold."""
    random = examples.subset(i for i, origin in enumerate(examples.origins) if is_random(origin))
    if not len(random):
        raise InputError(
            f"Every row of {examples.source} was picked for being rejected or suspect, and a "
            "threshold needs a random sample. Give these rows to update instead."
        )
    if len(random) < len(examples):
        log.info(f"Only the {len(random):,} randomly drawn rows of {examples.source} calibrate.")
    return random
