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
from grod.detector.bank import KNOWN, UNKNOWN, match_truth
from grod.detector.decisions import Decisions
from grod.errors import InputError, option
from grod.metrics import ood_metrics
from grod.model import Model
from grod.model.calibrating import require_label
from grod.model.label_figures import f1_figures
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
        if rows.marks is None:
            given = rows.decisions.classes
            parts = given, rows.classes, given[given == rows.classes]
            counts = [np.bincount(each[each != UNKNOWN], minlength=len(labels)) for each in parts]
        else:
            given = rows.decisions.given
            counts = [each.sum(axis=0) for each in (given, rows.marks, given & rows.marks)]
        routed, true, right = (each.tolist() for each in counts)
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
            **self._figures_of_its_kind(),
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

    def _figures_of_its_kind(self) -> dict[str, Any]:
        known, rows = self.known, self.traffic or self.known
        if known.marks is None:
            offered = measure_alternatives(known.decisions.probabilities, known.classes)
            return {"alternatives": offered}
        shares = rows.label_shares
        given = {"given": shares["wrong_among_given"].total}
        return f1_figures(known.decisions.marks, known.marks) | {
            "given_labels": given | {name: share.value for name, share in shares.items()}
        }


def evaluate(
    model: Model, test: Examples, ood: Mapping[str, Examples], unknown_label: str | None = None
) -> Evaluation:
    """Test rows are unknown if they have `unknown_label`, or a label that the model marks so."""
    _check_unknown_label(model, test, unknown_label)
    _check_overlap(model, test, ood)
    marks = list(dict.fromkeys([*model.info.unknown_marks, *filter(None, [unknown_label])]))
    matches, unseen = _match(test, model.labels, marks)
    if lacking := sorted(_labels_lacking(test.subset(np.flatnonzero(matches == KNOWN)), model)):
        log.warning(
            f"{test.source} has labels that the model never saw ({listing(lacking)}). Beside a "
            "label that it knows, they are left out of the figures."
        )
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
    marks = model.detector.bank.match(examples.labels)[1]
    marks = None if marks is None else (marks == 1) & (classes != UNKNOWN)[:, None]
    return Evaluated(examples, Decisions.join(decisions), classes, np.concatenate(features), marks)


def _labels_lacking(known: Examples, model: Model) -> list[str]:
    names = list(known.class_counts)
    return [x for x, k in zip(names, match_labels(names, model.labels), strict=True) if k < 0]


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
    if test.multi_label:
        matches = np.where(
            matches < len(labels), match_truth(test.labels, labels, True)[0], matches
        )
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
    known = digests_of(test)[model.detector.bank.match(test.labels)[0] != UNKNOWN]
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
