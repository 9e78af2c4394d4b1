"""Labelled examples as bank rows, and the rows nearest to an input."""

from __future__ import annotations

from dataclasses import replace
from typing import Any

import numpy as np

from grod._util.arrays import unit_length
from grod.data import MODALITIES, Examples, match_labels
from grod.data.joining import UNKNOWN_LABEL, digests, digests_of
from grod.data.near_copies import fingerprints
from grod.data.origins import CHECK
from grod.data.prepared import unreadable_rows
from grod.detector.bank import UNKNOWN, Bank
from grod.detector.decisions import Decisions
from grod.detector.detector import CalibrationSet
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
    return Bank(
        labels,
        np.array(match_labels(examples.labels, labels), dtype=np.int64),
        embeddings,
        digests_of(examples),
        previews,
        digests([]) if training_digests is None else training_digests,
        embedder.view_weights,
        fingerprints(examples.inputs),
        unreadable=digests_of(examples)[unreadable_rows(examples.inputs)],
    )


def calibration_set_of(
    examples: Examples, embeddings: Embeddings, decisions: Decisions | None = None
) -> CalibrationSet:
    keys, marks = digests_of(examples), fingerprints(examples.inputs)
    unreadable = keys[unreadable_rows(examples.inputs)]
    rows = CalibrationSet(keys, examples.labels, embeddings, marks, decisions, unreadable)
    return replace(rows, by_teacher=CHECK in examples.origins)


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
    return UNKNOWN_LABEL if bank.classes[row] == UNKNOWN else bank.labels[bank.classes[row]]
