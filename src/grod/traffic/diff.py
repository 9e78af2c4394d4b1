"""The decisions that a new model changes, and whether for the better."""

from __future__ import annotations

from collections import Counter, defaultdict
from typing import Any

import numpy as np

from grod.data import Examples, match_labels
from grod.data.joining import UNKNOWN_LABEL
from grod.data.labels import label_key
from grod.detector.bank import UNKNOWN
from grod.errors import InputError
from grod.model import Model
from grod.model.calibrating import require_label
from grod.traffic import set_diff
from grod.traffic.rows import content, has_label, warn_of_unfair_rows


def check_comparable(old: Model, new: Model) -> None:
    if old.modality != new.modality:
        raise InputError(
            f"The old model classifies {old.modality}s and the new one {new.modality}s, so no "
            "input can be given to both."
        )


def diff(
    old: Model, new: Model, examples: Examples, unknown_label: str | None = None
) -> dict[str, Any]:
    """What `grod diff --json` prints. `fixed` and `broken` are there if the examples have labels.

    A row is truly unknown if its label marks unknowns, or is a class of neither model.
    """
    check_comparable(old, new)
    require_label(examples, unknown_label)
    labels = list({label_key(name): name for name in (*old.labels, *new.labels)}.values())
    truth = _truth(examples, labels, new, unknown_label) if all(examples.labels) else None
    if examples.multi_label:
        return _diff_of_sets(old, new, examples, labels, truth)
    names: list[str | None] = [*labels, None]
    before = _decisions(old, examples, labels, "Old model")
    after = _decisions(new, examples, labels, "New model")

    found = outcomes(before, after, truth)
    changed, classes = [], defaultdict[int, Counter[str]](Counter)
    for i in np.flatnonzero(before != after).tolist():
        change = {"row": examples.rows[i], "old": names[before[i]], "new": names[after[i]]}
        classes[before[i]]["lost"] += 1
        classes[after[i]]["gained"] += 1
        if truth is not None:
            change |= {"label": names[truth[i]], "outcome": (outcome := str(found[i]))}
            classes[truth[i]][outcome] += 1
        changed.append(change | content(examples, i))

    counted = ("gained", "lost") if truth is None else ("gained", "lost", "fixed", "broken")
    order = sorted(classes, key=lambda k: (-classes[k]["broken"], -classes[k].total(), k))
    return {
        "rows": len(examples),
        "changed": changed,
        **{key: sum(each[key] for each in classes.values()) for key in counted[2:]},
        "before": _totals(before, truth),
        "after": _totals(after, truth),
        "classes": {
            names[k] or UNKNOWN_LABEL: {key: classes[k][key] for key in counted}
            for k in order
            if any(classes[k][key] for key in counted)
        },
    }


def _diff_of_sets(
    old: Model, new: Model, examples: Examples, labels: list[str], truth: np.ndarray | None
) -> dict[str, Any]:
    """A row is right if it gets exactly its labels."""
    sides = {
        "old": (before := set_diff.given_marks(old, examples, labels, "Old model")),
        "new": (after := set_diff.given_marks(new, examples, labels, "New model")),
    } | ({} if truth is None else {"labels": truth})
    changed = []
    for i in np.flatnonzero((before != after).any(axis=1)).tolist():
        change: dict[str, Any] = {key: set_diff.names_of(x[i], labels) for key, x in sides.items()}
        if truth is not None:
            right = [change[side] == change["labels"] for side in ("new", "old")]
            change["outcome"] = "fixed" if right[0] else "broken" if right[1] else "still wrong"
        changed.append({"row": examples.rows[i], **change, **content(examples, i)})
    counts = Counter(each.get("outcome") for each in changed)
    return {
        "rows": len(examples),
        "changed": changed,
        **({} if truth is None else {key: counts[key] for key in ("fixed", "broken")}),
        "before": set_diff.set_totals(before, truth),
        "after": set_diff.set_totals(after, truth),
        "classes": set_diff.changes_by_label(before, after, truth, labels),
    }


def outcomes(before: np.ndarray, after: np.ndarray, truth: np.ndarray | None) -> np.ndarray:
    """What became of each row whose decision changed, and "" for the others."""
    cases = [before == after, after == truth, before == truth]
    return np.select(cases, ["", "fixed", "broken"], "still wrong")


def _truth(
    examples: Examples, labels: list[str], new: Model, unknown_label: str | None
) -> np.ndarray:
    marked = has_label(examples, [*new.info.unknown_marks, *filter(None, [unknown_label])])
    truth = np.array(match_labels(examples.labels, labels))
    familiar = match_labels([*examples.class_counts], labels)
    if familiar and max(familiar) == UNKNOWN and not marked.any():
        raise InputError(f"No label in {examples.source} is a class of either model.")
    warn_of_unfair_rows(new, examples, "the new model")
    if examples.multi_label:
        return set_diff.true_marks(examples, labels, marked)
    return np.where(marked, UNKNOWN, truth)


def _decisions(model: Model, examples: Examples, labels: list[str], title: str) -> np.ndarray:
    """Each row's index in `labels`, or UNKNOWN."""
    index = np.array([*match_labels(model.labels, labels), UNKNOWN])
    return np.concatenate([index[part.classes] for _, part in model.measure(examples, title)])


def _totals(decisions: np.ndarray, truth: np.ndarray | None) -> dict[str, float | None]:
    routed = decisions != UNKNOWN
    totals: dict[str, float | None] = {"routed": float(routed.mean())}
    if truth is not None:
        wrong = (decisions != truth)[routed]
        totals["wrong_among_routed"] = float(wrong.mean()) if len(wrong) else None
    return totals
