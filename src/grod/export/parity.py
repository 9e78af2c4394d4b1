"""Show that an export answers as its model does, at other sizes than it was traced with."""

from __future__ import annotations

import logging
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from grod.detector.decisions import Decisions
from grod.embeddings import Embeddings
from grod.errors import GrodError
from grod.graph.decision import LABELS
from grod.model import Model

log = logging.getLogger(__name__)

OUTPUTS = ["probabilities", "ood_score", "features", "best_class", "p_value", "unknown"]
# As a share of the largest value. Single-precision rounding is about a hundred times smaller.
TOLERANCE = 1e-3
# In int8, a rounding difference can move a value to the next of its 255 levels.
INT8_TOLERANCE = 5e-2


def check_parity(export: Model, model: Model, inputs: list[Any]) -> None:
    """Compare with PyTorch: as grod runs the export, then alone and in padded batches."""
    batched = _in_batches(export, inputs)
    found, expected = (_answers(each, inputs) for each in (export, model))
    if found.truncated != expected.truncated:
        raise _mismatch("truncation", "differs from the model's")
    first = _answers(_with_one_window(model), inputs)
    gaps = [_compare(each, first, TOLERANCE) for each in batched]
    worst = max(_compare(found, expected, TOLERANCE), *gaps)
    log.info(f"Parity with PyTorch holds: the largest relative difference is {worst:.0e}.")


def _with_one_window(model: Model) -> Model:
    """Which is what the graph reads by itself."""
    embedder: Any = model.embedder
    return replace(model, embedder=replace(embedder, windows=1))


def _answers(model: Model, inputs: list[Any]) -> Embeddings:
    views, found = model.embedder.run(inputs, model.detector.scorer)
    return views.only("top").adding(probabilities=found.probabilities, ood_score=found.ood_scores)


def check_batching(export: Model, inputs: list[Any]) -> None:
    """An int8 export's answer for an input must not depend on the rest of its batch."""
    expected = _with_one_window(export).embedder.embed(inputs).only("top")
    for found in _in_batches(export, inputs):
        _compare(found, expected, INT8_TOLERANCE)


def _in_batches(export: Model, inputs: list[Any]) -> list[Embeddings]:
    """The graph's outputs at three batch sizes, after checking the decisions among them."""
    embedder: Any = export.embedder
    rows = [embedder.feeder.feeds([item])[0][0].arrays for item in inputs]
    results = []
    for size in (1, 3, len(rows)):
        batches = [_padded(rows[start : start + size]) for start in range(0, len(rows), size)]
        try:
            parts = [embedder.engine.run(OUTPUTS, [batch])[0] for batch in batches]
        except Exception as error:  # ONNX Runtime's errors share no narrower base.
            raise _mismatch("graph", f"fails on a batch of {size}: {error}") from error
        probabilities, scores, top, *decisions = map(np.concatenate, zip(*parts, strict=True))
        decided = export.calibration.decide(Decisions.of(probabilities, scores))
        wanted = (decided.guesses, export.calibration.p_values(scores), decided.rejected)
        for name, made, right in zip(OUTPUTS[3:], decisions, wanted, strict=True):
            if not np.array_equal(made, right):
                raise _mismatch(name, "does not follow from its scores")
        if export.multi_label:
            given = np.concatenate([embedder.engine.run([LABELS], [x])[0][0] for x in batches])
            if not np.array_equal(given, decided.given):
                raise _mismatch(LABELS, "do not follow from its scores")
        results.append(
            Embeddings({"top": top, "probabilities": probabilities, "ood_score": scores})
        )
    return results


def _padded(rows: list[dict[str, np.ndarray]]) -> dict[str, np.ndarray]:
    batch = {}
    for name, first in rows[0].items():
        longest = max(row[name].shape[1] for row in rows)
        batch[name] = np.zeros((len(rows), longest, *first.shape[2:]), first.dtype)
        for i, row in enumerate(rows):
            batch[name][i, : row[name].shape[1]] = row[name][0]
    return batch


def _compare(found: Embeddings, expected: Mapping[str, np.ndarray], tolerance: float) -> float:
    worst = 0.0
    for name, theirs in expected.items():
        ours = found[name]
        gap = np.abs(ours - theirs).max() / max(np.abs(theirs).max(), 1)
        if not gap <= tolerance:
            raise _mismatch(f"values of `{name}`", f"are off by {gap:.1e}")
        worst = max(worst, float(gap))
    return worst


def _mismatch(what: str, fault: str) -> GrodError:
    return GrodError(
        f"The parity check failed, so nothing was written: the export's {what} {fault}."
    )
