"""The model that the labels would give, and what it would fix and break."""

from __future__ import annotations

import logging
import threading
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np

from grod.data import Examples, Input, match_labels, read_examples
from grod.data.cells import listing, quoted
from grod.data.joining import UNKNOWN_LABEL, digests
from grod.errors import InputError
from grod.model import Model
from grod.model.calibrating import recalibrate
from grod.model.claims import describe_threshold
from grod.model.label_origins import random_rows
from grod.model.updating import update_model
from grod.review.journal import Journal
from grod.review.labels import SAMPLE, Label
from grod.review.pool import Judged, named, was_removed
from grod.review.showing import shown
from grod.traffic.diff import outcomes

LISTED_CHANGES = 12


@dataclass(frozen=True)
class Lesson:
    """The labels at one moment, read as `update` and `calibrate` would read them.

    A present target for the error is set again on the sample, unless it rests on more rows.
    """

    examples: Examples
    sample: list[Label]
    max_error: float | None
    calibration_rows: Examples | None
    notes: list[str]  # for the person, on labels that do less than they might expect

    @classmethod
    def read(cls, model: Model, journal: Journal, max_error: float | None) -> Lesson:
        file, sample = journal.file, journal.of_origin(SAMPLE)
        if not journal.labels:
            raise InputError("There are no labels yet.")
        if max_error is not None and not sample:
            raise InputError("A target for wrong routings needs a labelled random sample.")
        bound, traffic = model.calibration.bound, model.calibration.traffic
        notes = []
        if max_error is None and bound and traffic:
            if len(sample) >= traffic.rows:
                max_error = bound.max_error
            elif sample:
                notes.append(
                    f"The threshold stays on the model's own {traffic.rows:,} calibration rows, "
                    f"since your sample has only {len(sample):,}. Choose a target to use yours."
                )
        path = str(file.path)
        reading: dict[str, Any] = {"text_column": file.input_column, "label_column": "label"}
        examples = read_examples(path, modality=model.modality, encoding="utf-8", **reading)
        rows = None if max_error is None else random_rows(examples)
        removed = sorted(name for name in set(examples.labels) if was_removed(model, name))
        kept = [i for i, label in enumerate(examples.labels) if label not in removed]
        if removed:
            names = listing(map(quoted, removed))
            left_out = f"An update removed {names} from the model, so those labels are not taught."
            if not kept:
                raise InputError(left_out)
            notes.append(f"{left_out} In the sample they count as unknown.")
        return cls(examples.subset(kept), sample, max_error, rows, notes)


@dataclass(frozen=True)
class Preview:
    judged: Judged
    view: dict[str, Any]


def preview(old: Judged, copy: Model, lesson: Lesson, examples: Mapping[int, Input]) -> Preview:
    """`copy` is the old model opened again, and `examples` are its own, by their digests."""
    bound = copy.calibration.bound
    with _warnings() as warnings:
        if lesson.max_error is not None and bound:  # The old bound may be out of reach by now.
            unbound = copy.detector.with_reject_rate(copy.calibration.reject_rate)
            copy = replace(copy, detector=unbound)
        model, changes = update_model(copy, lesson.examples)
        if lesson.max_error is not None:
            model = recalibrate(
                model,
                lesson.calibration_rows,
                max_error=lesson.max_error,
                confidence=bound.confidence if bound else None,
                class_max_error={k: v.max_error for k, v in bound.classes.items()} if bound else {},
            )
    new = Judged(model, old.pool.as_read_by(model, lesson.examples.inputs))
    taught = dict(
        zip(digests(lesson.examples.inputs).tolist(), lesson.examples.inputs, strict=True)
    )
    rows = len(old.pool.examples)
    view = {
        "changes": changes.describe(),
        "promise": describe_threshold(model.calibration),
        "warnings": list(dict.fromkeys([*lesson.notes, *warnings])),
        **_fixed_and_broken(old, model, taught, examples),
        "sample": [_on_sample(each, lesson.sample) for each in (old, new)],
        "traffic": {
            "rows": rows,
            "changed": int((old.labels != new.labels)[:rows].sum()),
            "routed": [int((each.labels[:rows] != UNKNOWN_LABEL).sum()) for each in (old, new)],
        },
    }
    return Preview(new, view)


def _fixed_and_broken(
    old: Judged, model: Model, taught: Mapping[int, Input], examples: Mapping[int, Input]
) -> dict[str, Any]:
    """Over every labelled input, new and old. Neither model gets credit for having seen one."""
    bank = model.detector.bank
    rows = bank.groups[0]
    keys, views = bank.digests[rows], bank.embeddings.take(rows)
    before, after = (named(m, m.detector.judge(keys, views).classes) for m in (old.model, model))
    found = outcomes(before, after, named(model, bank.classes[rows]))
    is_taught = np.isin(keys, list(taught))

    def entry(i: int) -> dict[str, Any]:
        key = int(keys[i])
        item = taught.get(key, examples.get(key))
        return {
            "input": None if item is None else shown(item, key, old.pool),
            "row": bank.previews[rows[i]].get("row"),
            "old": before[i],
            "new": after[i],
        }

    def described(chosen: np.ndarray) -> dict[str, Any]:
        first = [*np.flatnonzero(chosen & is_taught), *np.flatnonzero(chosen & ~is_taught)]
        return {
            "labelled": int((chosen & is_taught).sum()),
            "earlier": int((chosen & ~is_taught).sum()),
            "now_unknown": int((chosen & (after == UNKNOWN_LABEL)).sum()),
            "listed": list(map(entry, first[:LISTED_CHANGES])),
        }

    return {outcome: described(found == outcome) for outcome in ("fixed", "broken")}


def _on_sample(judged: Judged, sample: list[Label]) -> dict[str, Any]:
    place_of = judged.pool.place_of
    sample = [each for each in sample if each.digest in place_of]
    given = judged.labels[[place_of[each.digest] for each in sample]]
    index = partial(match_labels, known=judged.model.labels)
    routed = given != UNKNOWN_LABEL
    wrong = routed & np.not_equal(index(given.tolist()), index([each.label for each in sample]))
    counts = {"rows": len(sample), "routed": int(routed.sum()), "wrong": int(wrong.sum())}
    return counts | judged.interval(counts["wrong"], counts["routed"], [e.digest for e in sample])


@contextmanager
def _warnings() -> Iterator[list[str]]:
    """Those of this thread, for a person who is not watching the terminal."""
    found: list[str] = []
    thread, log = threading.get_ident(), logging.getLogger("grod")

    class Collector(logging.Handler):
        def emit(self, record: logging.LogRecord) -> None:
            if record.thread == thread:
                found.append(record.getMessage())

    log.addHandler(handler := Collector(logging.WARNING))
    try:
        yield found
    finally:
        log.removeHandler(handler)
