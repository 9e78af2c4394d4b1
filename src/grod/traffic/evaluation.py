"""Measure a model on labelled inputs, which may be mixed traffic, and on sets of unknowns."""

from __future__ import annotations

import logging
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from grod.data import Examples, match_labels
from grod.data.cells import counted, listing, quoted
from grod.data.joining import digests_of
from grod.detector.bank import UNKNOWN
from grod.detector.decisions import Decisions
from grod.errors import InputError, option
from grod.metrics import ood_metrics
from grod.model import Model
from grod.model.calibrating import require_label
from grod.traffic.routed import Evaluated, Share, measure_alternatives
from grod.traffic.rows import warn_of_unfair_rows

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Evaluation:
    model: Model
    known: Evaluated
    ood: dict[str, Evaluated]
    unseen_labels: dict[str, int]  # test rows that count only as traffic, by their label
    traffic: Evaluated | None = None  # every test row in order, if some of them are unknown
    caveats: Sequence[str] = ()
    teacher: dict[str, Any] | None = None  # the model's and a teacher's errors, if one was named

    def by_class(self) -> dict[str, tuple[Share, Share]]:
        """Each class's precision and recall after rejection, over all of the test rows."""
        rows, labels = self.traffic or self.known, self.model.labels
        given = rows.decisions.classes
        routed, true, right = (
            np.bincount(each[each != UNKNOWN], minlength=len(labels)).tolist()
            for each in (given, rows.classes, given[given == rows.classes])
        )
        return {
            x: (Share(right[k], routed[k]), Share(right[k], true[k])) for k, x in enumerate(labels)
        }

    def summary(self) -> dict[str, Any]:
        """What `grod evaluate --json` prints."""
        known = self.known.decisions
        return {
            **({"traffic": self.traffic.summary()} if self.traffic else {}),
            **({"teacher": self.teacher} if self.teacher else {}),
            "accuracy": float(np.mean(~self.known.wrong)),
            "known_rejected": float(known.rejected.mean()),
            "rows": len(known),
            "unseen_labels": self.unseen_labels,
            "alternatives": measure_alternatives(known.probabilities, self.known.classes),
            "classes": {
                name: {
                    "rows": recall.total,
                    "routed": precision.total,
                    "precision": precision.value,
                    "recall": recall.value,
                }
                for name, (precision, recall) in self.by_class().items()
            },
            "ood": {
                name: {
                    **ood_metrics(known.ood_scores, each.decisions.ood_scores),
                    "caught": float(each.decisions.rejected.mean()),
                    "rows": len(each.examples),
                }
                for name, each in self.ood.items()
            },
        }


def evaluate(
    model: Model, test: Examples, ood: Mapping[str, Examples], unknown_label: str | None = None
) -> Evaluation:
    """Test rows are unknown if they have `unknown_label`, or a label that the model marks so."""
    _check_unknown_label(model, test, unknown_label)
    _check_overlap(model, test, ood)
    marks = list(dict.fromkeys([*model.info.unknown_marks, *filter(None, [unknown_label])]))
    matches, unseen = _match(test, model.labels, marks)
    if unseen:
        log.warning(
            f"{_unseen(test, unseen)}. They count as unknowns in the traffic figures, and are left "
            "out of the others."
        )
    caveats = warn_of_unfair_rows(model, test)
    classes = np.where(matches < len(model.labels), matches, UNKNOWN)
    rows = evaluated(model, test, classes, "Test inputs")
    sets = {
        name: evaluated(model, each, np.full(len(each), UNKNOWN), "Unknown inputs")
        for name, each in ood.items()
    }
    for index, mark in enumerate(marks, len(model.labels)):
        if len(marked := np.flatnonzero(matches == index)):
            sets[f"label {mark}" if mark in sets else mark] = rows.take(marked)
    known = np.flatnonzero(classes != UNKNOWN)
    traffic = rows if len(known) < len(test) else None
    return Evaluation(model, rows.take(known), sets, unseen, traffic, caveats)


def evaluated(model: Model, examples: Examples, classes: np.ndarray, title: str) -> Evaluated:
    parts = ((views["top"], decisions) for views, decisions in model.measure(examples, title))
    features, decisions = zip(*parts, strict=True)
    return Evaluated(examples, Decisions.join(decisions), classes, np.concatenate(features))


def sort_test_rows(
    test: Examples, labels: list[str], unknown_label: str | None
) -> tuple[Examples, np.ndarray, Examples, dict[str, int]]:
    """The known rows, their classes, the rows marked unknown, and a count of any other labels."""
    matches, unseen = _match(test, labels, [] if unknown_label is None else [unknown_label])
    if unseen:
        log.warning(
            f"{_unseen(test, unseen)}, and are left out. To count them as unknowns, pass them "
            f"with {option('ood')}."
        )
    known = np.flatnonzero((matches >= 0) & (matches < len(labels)))
    marked = test.subset(np.flatnonzero(matches == len(labels)))
    return test.subset(known), matches[known], marked, unseen


def _match(
    test: Examples, labels: list[str], marks: list[str]
) -> tuple[np.ndarray, dict[str, int]]:
    """Each row's index in the labels followed by the marks, and a count of the rows in neither."""
    matches = np.array(match_labels(test.labels, [*labels, *marks]))
    if not ((matches >= 0) & (matches < len(labels))).any():
        raise InputError(
            f"No label in {test.source} ({listing(sorted(set(test.labels)))}) is one of the "
            f"model's classes ({listing(labels)}). Check {option('label_column')}."
        )
    return matches, dict(Counter(test.labels[i] for i in np.flatnonzero(matches < 0)))


def _unseen(test: Examples, unseen: dict[str, int]) -> str:
    rows = sum(unseen.values())
    return (
        f"{counted(rows, 'row')} of {test.source} {'has a label' if rows == 1 else 'have labels'} "
        f"that the model never saw ({listing(unseen)})"
    )


def _check_unknown_label(model: Model, test: Examples, unknown_label: str | None) -> None:
    require_label(test, unknown_label)
    if unknown_label is not None and match_labels([unknown_label], model.labels)[0] >= 0:
        raise InputError(
            f"{quoted(unknown_label)} is one of the model's classes, so it cannot mark unknowns. "
            f"To make it do so, update the model with {option('unknown_label', unknown_label)}."
        )


def _check_overlap(model: Model, test: Examples, ood: Mapping[str, Examples]) -> None:
    """A known row that also counts as an unknown one makes every detection figure wrong."""
    if not ood:
        return
    known = digests_of(test)[np.array(match_labels(test.labels, model.labels)) >= 0]
    for name, each in ood.items():
        shared = int(np.isin(known, digests_of(each)).sum())
        if shared and shared == len(known):
            raise InputError(
                f"The unknown set {quoted(name)} holds every known row of {test.source}. If one "
                "file mixes known and unknown rows, give it once, and name the label of its "
                f"unknowns with {option('unknown_label')}."
            )
        if shared:
            log.warning(
                f"The unknown set {quoted(name)} also holds {counted(shared, 'known row')} of "
                f"{test.source}, which lowers its figures."
            )
