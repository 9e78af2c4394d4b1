"""Labelled examples as bank rows, and the rows nearest to an input."""

from __future__ import annotations

from dataclasses import replace
from typing import Any

import numpy as np

from grod._util.arrays import unit_length
from grod.data import MODALITIES, Examples
from grod.data.joining import UNKNOWN_LABEL, digests, digests_of
from grod.data.label_sets import label_set
from grod.data.near_copies import fingerprints
from grod.data.origins import CHECK, GROUP
from grod.data.prepared import as_given, unreadable_rows
from grod.detector.bank import UNASKED, UNKNOWN, Bank, match_truth
from grod.detector.calibration_rows import CalibrationSet
from grod.detector.decisions import Decisions
from grod.embedders import Embedder
from grod.embeddings import Embeddings

QUERIES_AT_ONCE = 64


def bank_of(
    embedder: Embedder,
    examples: Examples,
    embeddings: Embeddings,
    labels: list[str],
    keep_content: bool = False,
    training_digests: np.ndarray | None = None,
) -> Bank:
    """A row whose label is not among `labels` is a real unknown."""
    preview = MODALITIES[examples.modality].preview
    sources = [{"source": source} for source in examples.sources] or [{}] * len(examples)
    previews = [
        {"row": row, **source, **preview(item, keep_content), **({"origin": by} if by else {})}
        for row, source, item, by in zip(
            examples.rows, sources, examples.inputs, examples.origins, strict=True
        )
    ]
    classes, marks = truth_of(examples, labels)
    return Bank(
        labels,
        classes,
        embeddings,
        digests_of(examples),
        previews,
        digests([]) if training_digests is None else training_digests,
        embedder.view_weights,
        fingerprints(examples.inputs),
        unreadable=digests_of(examples)[unreadable_rows(examples.inputs)],
        marks=marks,
        of_images=examples.modality == "image",
    )


def truth_of(examples: Examples, labels: list[str]) -> tuple[np.ndarray, np.ndarray | None]:
    """The `classes` and `marks` that a bank keeps of these rows."""
    classes, marks = match_truth(examples.labels, labels, examples.multi_label)
    if marks is not None:  # A group was given a name, and not every label of each of its rows.
        grouped = (np.array(examples.origins, str) == GROUP) & (marks.sum(axis=1) == 1)
        marks[grouped[:, None] & (marks == 0)] = UNASKED
    return classes, marks


def calibration_set_of(
    examples: Examples,
    embeddings: Embeddings,
    keep_content: bool = False,
    decisions: Decisions | None = None,
) -> CalibrationSet:
    keys, marks = digests_of(examples), fingerprints(examples.inputs)
    unreadable = keys[unreadable_rows(examples.inputs)]
    rows = CalibrationSet(keys, examples.labels, embeddings, marks, decisions, unreadable)
    texts = [as_given(x) for x in examples.inputs if keep_content and isinstance(x, str)]
    return replace(rows, by_teacher=CHECK in examples.origins, texts=texts)


def nearest_rows(bank: Bank, features: np.ndarray, count: int) -> list[list[dict[str, Any]]]:
    """For each row of features (M, d), the `count` nearest bank rows with their cosines."""
    if not len(bank):
        return [[] for _ in features]
    rows, found = bank.embeddings["top"], []
    lengths, count = np.sqrt(np.vecdot(rows, rows)).clip(min=1e-12), min(count, len(bank))
    # Format 1 stored unit rows in half precision, and scaling them again would reorder near ties.
    lengths[np.abs(lengths - 1) < 1e-3] = 1
    for start in range(0, len(features), QUERIES_AT_ONCE):
        for cosines in unit_length(features[start : start + QUERIES_AT_ONCE]) @ rows.T / lengths:
            best = np.argpartition(-cosines, count - 1)[:count]
            best = best[np.argsort(-cosines[best], kind="stable")]
            found.append(
                [
                    {
                        "label": label_of(bank, i),
                        **bank.previews[i],
                        "similarity": min(float(cosines[i]), 1.0),
                    }
                    for i in best
                ]
            )
    return found


def label_of(bank: Bank, row: int) -> str:
    if bank.classes[row] == UNKNOWN:
        return UNKNOWN_LABEL
    if bank.marks is None:
        return bank.labels[bank.classes[row]]
    return label_set(bank.labels[k] for k in np.flatnonzero(bank.marks[row] == 1))
