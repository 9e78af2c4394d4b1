"""What a new model changes, when either model may give an input several labels."""

from __future__ import annotations

from typing import Any

import numpy as np

from grod.data import Examples, match_labels
from grod.data.joining import UNKNOWN_LABEL
from grod.data.label_sets import match_label_sets
from grod.model import Model

# Each array here is (N, K + 1): whether a row has each label, and last whether it is unknown.


def true_marks(examples: Examples, labels: list[str], marked: np.ndarray) -> np.ndarray:
    known, marks = match_label_sets(examples.labels, labels)
    known = known & ~marked
    return np.column_stack([marks & known[:, None], ~known])


def given_marks(model: Model, examples: Examples, labels: list[str], title: str) -> np.ndarray:
    columns, parts = match_labels(model.labels, labels), []
    for _, part in model.measure(examples, title):
        marks = np.zeros((len(part), len(labels) + 1), bool)
        own = np.arange(len(columns))
        marks[:, columns] = part.given if model.multi_label else part.classes[:, None] == own
        marks[:, -1] = part.rejected
        parts.append(marks)
    return np.concatenate(parts)


def names_of(marks: np.ndarray, labels: list[str]) -> list[str] | None:
    return None if marks[-1] else [labels[k] for k in np.flatnonzero(marks)]


def changes_by_label(
    before: np.ndarray, after: np.ndarray, truth: np.ndarray | None, labels: list[str]
) -> dict[str, dict[str, int]]:
    """A label is fixed on a row where its presence or absence becomes right."""
    cases = {"gained": after & ~before, "lost": before & ~after}
    if truth is not None:
        changed = before != after
        cases |= {"fixed": changed & (after == truth), "broken": changed & (before == truth)}
    counts = {key: each.sum(axis=0).tolist() for key, each in cases.items()}
    found = {
        name: {key: each[k] for key, each in counts.items()}
        for k, name in enumerate([*labels, UNKNOWN_LABEL])
    }
    order = sorted(found.items(), key=lambda x: (-x[1].get("broken", 0), -sum(x[1].values())))
    return {name: each for name, each in order if any(each.values())}


def set_totals(marks: np.ndarray, truth: np.ndarray | None) -> dict[str, Any]:
    def share(part: Any, whole: Any) -> float | None:
        return float(part / whole) if whole else None

    routed, given = ~marks[:, -1], marks[:, :-1]
    if truth is None:
        return {"routed": float(routed.mean())}
    true = truth[:, :-1]
    return {
        "routed": float(routed.mean()),
        "wrong_among_routed": share((marks != truth)[routed].any(axis=1).sum(), routed.sum()),
        "wrong_among_given": share((given & ~true).sum(), given.sum()),
        "recall": share((given & true).sum(), true.sum()),
    }
