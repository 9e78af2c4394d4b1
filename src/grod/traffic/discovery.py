"""Turn raw inputs, or those that a model rejects, into groups that could become classes."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np

from grod._util.arrays import squared_lengths, unit_length
from grod.data import MODALITIES, Examples
from grod.data.joining import UNKNOWN_LABEL, digests_of
from grod.detector.bank import UNKNOWN, Bank
from grod.detector.decisions import Decisions
from grod.embedders import Embedder
from grod.embedders.batches import embed_finite
from grod.embeddings import Embeddings
from grod.errors import InputError
from grod.model import Model
from grod.traffic.grouping import UNGROUPED, find_groups, group_means
from grod.traffic.naming import distinct_names, names_from_words
from grod.traffic.rows import content
from grod.traffic.topics import find_topics

SMALLEST_GROUP, TYPICAL_EXAMPLES = 3, 3
# A group is a little tighter than the model's typical class, in mean cosine distance. That suits
# each encoder and each kind of data: photos of one thing lie further apart than its sentences.
SHARE_OF_CLASS_SPREAD, CUTS, USUAL_CUT = 0.9, (0.4, 0.75), 0.5
# This many rows show the embeddings' centre, a class's spread, and which words are common.
REFERENCE_ROWS = 4000
EMBEDDED_AT_ONCE = 20_000


def discover(
    model: Model, examples: Examples, embeddings: Embeddings | None = None
) -> dict[str, Any]:
    """What `grod discover --json` prints. Pass `embeddings` if they are at hand.

    Each group has a `name`, its `size` and `rows`, its most typical `examples`, and the
    `nearest_class`. The largest comes first.
    """
    check_enough(examples)
    parts: Iterable[tuple[Embeddings, Decisions]] = model.measure(examples, "Predicting")
    if embeddings is not None:
        scored = model.detector.decide(embeddings)
        parts = [(embeddings, model.with_unreadable(scored, model.read(examples.inputs)))]
    indices, features, guesses, confidences, sums = _rejected(parts)
    rejected = examples.subset(indices)
    _, first, copies, repeats = np.unique_all(digests_of(rejected))
    centre, cut = _centre_and_cut(model.detector.bank, sums.sum(axis=0) / len(examples))
    points = unit_length(features[first] - centre)
    groups = find_groups(points, repeats, cut, SMALLEST_GROUP)
    members, typical = _members(groups[copies], points, first, copies)
    known = [each["text"] for each in model.detector.bank.previews if "text" in each]
    names = _names(rejected, typical, known, examples.inputs)
    names = distinct_names(names, [*model.labels, *model.info.unknown_marks])
    nearest = (np.bincount(guesses[rows], confidences[rows]).argmax() for rows in members)
    return {
        "rows": len(examples),
        "rejected": len(rejected),
        "groups": [
            _entry(rejected, name, rows, best, nearest_class=model.labels[k])
            for name, rows, best, k in zip(names, members, typical, nearest, strict=True)
        ],
        "ungrouped": [rejected.rows[i] for i in np.flatnonzero(groups[copies] == UNGROUPED)],
    }


def propose_classes(embedder: Embedder, examples: Examples) -> dict[str, Any]:
    """Like `discover`, for all the inputs, so there is no `rejected` and no `nearest_class`."""
    _, first, copies, repeats = np.unique_all(digests_of(examples))
    parts = []
    for start in range(0, len(first), EMBEDDED_AT_ONCE):  # Only one view of each row is kept.
        rows = examples.subset(first[start : start + EMBEDDED_AT_ONCE])
        parts.append(_features(embed_finite(embedder, rows)))
    features = np.concatenate(parts)
    groups = find_topics(features, repeats, SMALLEST_GROUP)[copies]
    members, typical = _members(groups, features, first, copies)
    names = distinct_names(_names(examples, typical, examples.inputs), [UNKNOWN_LABEL])
    return {
        "rows": len(examples),
        "groups": [_entry(examples, *each) for each in zip(names, members, typical, strict=True)],
        "ungrouped": [examples.rows[i] for i in np.flatnonzero(groups == UNGROUPED)],
    }


def check_enough(examples: Examples) -> None:
    if len(examples) < SMALLEST_GROUP:
        raise InputError(
            f"A group needs at least {SMALLEST_GROUP} inputs, and {examples.source} has only "
            f"{len(examples)}."
        )


def _entry(
    examples: Examples, name: str, rows: np.ndarray, typical: np.ndarray, **more: str
) -> dict[str, Any]:
    shown = [{"row": examples.rows[i], **content(examples, i)} for i in typical[:TYPICAL_EXAMPLES]]
    numbers = [examples.rows[i] for i in rows]
    return {"name": name, "size": len(rows), **more, "examples": shown, "rows": numbers}


def _rejected(parts: Iterable[tuple[Embeddings, Decisions]]) -> tuple[np.ndarray, ...]:
    """The rejected rows' indices, features, best guesses and confidences, and sums of features."""
    kept, start = [], 0
    for embeddings, part in parts:
        rows, features = np.flatnonzero(part.rejected), _features(embeddings)
        answers = (features[rows], part.guesses[rows], part.confidences[rows])
        kept.append((start + rows, *answers, features.sum(axis=0, keepdims=True)))
        start += len(part)
    return tuple(map(np.concatenate, zip(*kept, strict=True)))


def _features(embeddings: Embeddings) -> np.ndarray:
    """Fine-tuning teaches an encoder to ignore what its classes do not need, so use it before."""
    return unit_length(embeddings["pretrained" if "pretrained" in embeddings else "top"])


def _centre_and_cut(bank: Bank, mean_input: np.ndarray) -> tuple[np.ndarray, float]:
    """Both come from the bank if there is one: centring on one new topic would scatter it."""
    rows = bank.groups[0][bank.classes[bank.groups[0]] != UNKNOWN][:REFERENCE_ROWS]
    if not len(rows):
        return mean_input, USUAL_CUT
    features = _features(bank.embeddings.take(rows))
    centre = features.mean(axis=0)
    points = unit_length(features - centre)
    if bank.marks is None:
        _, _, classes, sizes = np.unique_all(bank.classes[rows])
        means = group_means(points, classes)
    else:
        sizes = bank.sizes_among(rows)
        means = (bank.marks[rows] == 1).T @ points / sizes.clip(min=1)[:, None]
    squares = squared_lengths(means)[:, 0]
    # The mean distance between two different rows of a class, from the length of its mean.
    spreads = ((1 - squares) * sizes)[sizes > 1] / (sizes[sizes > 1] - 1)
    cut = SHARE_OF_CLASS_SPREAD * np.median(spreads) if len(spreads) else USUAL_CUT
    return centre, float(np.clip(cut, *CUTS))


def _members(
    groups: np.ndarray, points: np.ndarray, first: np.ndarray, copies: np.ndarray
) -> tuple[list[np.ndarray], list[np.ndarray]]:
    """Each group's rows, the largest group first, and its distinct rows, the most typical first."""
    order = groups.argsort(kind="stable")
    order = order[groups[order] != UNGROUPED]
    members = np.split(order, np.flatnonzero(np.diff(groups[order])) + 1) if len(order) else []
    members.sort(key=lambda rows: (-len(rows), rows[0]))
    return members, [first[_most_typical(points, np.unique(copies[rows]))] for rows in members]


def _most_typical(points: np.ndarray, rows: np.ndarray) -> np.ndarray:
    return rows[np.argsort(-points[rows] @ points[rows].mean(axis=0), kind="stable")]


def _names(grouped: Examples, typical: list[np.ndarray], *others: Sequence[Any]) -> list[str]:
    """The `others` show which words are common."""
    if not MODALITIES[grouped.modality].has_words:
        return [""] * len(typical)
    sample = [str(x) for xs in others for x in xs[:: 1 + len(xs) // REFERENCE_ROWS]]
    return names_from_words([[str(grouped.inputs[i]) for i in rows] for rows in typical], sample)
