"""Set a model's threshold again, without retraining."""

from __future__ import annotations

import logging
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from grod._util.checks import check_open_share
from grod.data import Examples, match_labels
from grod.data.cells import counted, listing, quoted
from grod.data.joining import UNKNOWN_LABEL, digests_of, split_by_labels
from grod.data.near_copies import fingerprints
from grod.data.origins import CHECK
from grod.detector.calibration_rows import CalibrationSet
from grod.detector.decisions import Decisions
from grod.detector.detector import Detector
from grod.embeddings import Embeddings
from grod.errors import InputError, option
from grod.model.bank_rows import calibration_set_of
from grod.model.claims import announce_change, announce_threshold
from grod.model.finding import with_fingerprints
from grod.model.model import Model

log = logging.getLogger(__name__)


def recalibrate(
    model: Model,
    examples: Examples | None = None,
    *,
    reject_rate: float | None = None,
    max_error: float | None = None,
    confidence: float | None = None,
    class_max_error: Mapping[Any, float] | None = None,
    unknown_label: str | None = None,
) -> Model:
    """The model with a new target, new calibration rows, or both. What is not given is kept."""
    check_target(examples is not None, reject_rate, max_error, confidence, class_max_error)
    old, bound = model.calibration, model.calibration.bound
    if bound and max_error is None and reject_rate is None:
        max_error, confidence = bound.max_error, bound.confidence
    by_class = _class_bounds(model, class_max_error or {}, is_bounded=max_error is not None)
    model = replace(model, info=model.info.remembering(examples, unknown_label=unknown_label))
    rows = None
    if examples is not None:
        require_label(examples, unknown_label)
        model = with_fingerprints(model, examples.inputs)
        rows = scored_calibration_set(model, usable_rows(model, examples, max_error is not None))
    detector, compiled = model.detector, model.embedder.compiled
    if max_error is None:
        rate = old.reject_rate if reject_rate is None else reject_rate
        detector = detector.with_reject_rate(rate, rows, compiled)
        if bound:
            log.info(f"The model no longer has a {option('max_error')} bound.")
    elif rows is None and not _has_labelled_traffic(detector):
        raise InputError(f"{option('max_error')} needs a labelled random sample of traffic.")
    else:
        sure = confidence and float(confidence)
        detector = detector.with_max_error(float(max_error), sure, rows, by_class, compiled)
    announce_threshold(detector.calibration)
    if (bound := detector.calibration.bound) and (after := detector.calibration.traffic):
        before = detector.calibration_rows().traffic(old, detector.calibration.bounds_labels)
        announce_change(before, after, bound)
    return replace(model, detector=detector)


def _has_labelled_traffic(detector: Detector) -> bool:
    if (rows := detector.calibration_set) is None:
        return detector.left_out is not None and CHECK in detector.bank.origins
    return bool(detector.calibration.traffic and detector.can_recalibrate and all(rows.labels))


def _class_bounds(model: Model, given: Mapping[Any, float], is_bounded: bool) -> dict[str, float]:
    """The model's own with these changes. A bound of 1 is none."""
    if given and not is_bounded:
        raise InputError(f"{option('class_max_error')} needs {option('max_error')} too.")
    bound = model.calibration.bound
    shares = {name: each.max_error for name, each in bound.classes.items()} if bound else {}
    names = classes_named(list(given), model.labels, "set a bound for")
    shares |= zip(names, map(float, given.values()), strict=True)
    return {name: share for name, share in shares.items() if share < 1}


def classes_named(names: Sequence[str], labels: list[str], verb: str) -> list[str]:
    found = match_labels(names, labels)
    if -1 in found:
        raise InputError(
            f"Cannot {verb} {quoted(names[found.index(-1)])}: the model has no such class. Its "
            f"classes are: {listing(map(quoted, labels), 30)}."
        )
    return [labels[i] for i in found]


def check_target(
    has_data: bool,
    reject_rate: float | None,
    max_error: float | None,
    confidence: float | None,
    class_max_error: Mapping[Any, float] | None = None,
) -> None:
    if class_max_error is not None and not isinstance(class_max_error, Mapping):
        raise InputError('class_max_error maps classes to shares, as in {"fraud": 0.01}.')
    for label, share in (class_max_error or {}).items():
        if share != 1:
            check_open_share(f"{option('class_max_error')} for {quoted(label)}", share)
    for name, value in (("max_error", max_error), ("confidence", confidence)):
        if value is not None:
            check_open_share(option(name), value)
    if confidence is not None and max_error is None:
        raise InputError(f"{option('confidence')} applies only to {option('max_error')}.")
    if reject_rate is not None and max_error is not None:
        raise InputError(
            f"One threshold has one target: give {option('reject_rate')} or "
            f"{option('max_error')}, not both."
        )
    if not has_data and reject_rate is None and max_error is None and not class_max_error:
        raise InputError(f"Give fresh known data, a new {option('reject_rate')}, or both.")


def require_label(examples: Examples, unknown_label: str | None) -> None:
    if unknown_label is not None and not len(split_by_labels(examples, [unknown_label])[0]):
        found = listing(map(quoted, sorted(set(examples.labels) - {""}))) or "none"
        raise InputError(
            f"{option('unknown_label', unknown_label)} is not a label in {examples.source}. Its "
            f"labels are: {found}."
        )


def scored_calibration_set(model: Model, examples: Examples) -> CalibrationSet:
    views, decisions = zip(*model.measure(examples, "Calibrating"), strict=True)
    scored = Decisions.join(map(Decisions.best_only, decisions))
    keep = model.info.options.keep_examples
    return calibration_set_of(examples, Embeddings.join(views), keep, scored)


def usable_rows(model: Model, examples: Examples, as_traffic: bool) -> Examples:
    """The rows that may calibrate, prepared, with those that are marked as unknown labelled so."""
    if as_traffic and not all(examples.labels):
        raise InputError(
            f"{option('max_error')} needs the true label of each row, and {examples.source} has "
            "none. Label a random sample of traffic, with its unknowns."
        )
    examples = model.preparation.read_examples(examples)
    marked = np.array(match_labels(examples.labels, model.info.unknown_marks)) >= 0
    labels = [UNKNOWN_LABEL if mark else x for x, mark in zip(examples.labels, marked, strict=True)]
    bank, trained = model.detector.bank, np.zeros(len(examples), bool)
    if len(bank.training_digests):
        families = bank.families_with(fingerprints(examples.inputs), digests_of(examples))
        trained = bank.is_trained_on(families, digests_of(examples))
    labelled = np.array([bool(label) for label in labels])
    foreign = labelled & (bank.match(labels)[0] < 0)
    reasons = {"the model was trained on them or on near-copies": trained}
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
