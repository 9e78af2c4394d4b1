"""From embedded rows to a model that decides by votes."""

from __future__ import annotations

from typing import Any

import numpy as np

from grod._util.checks import check_count
from grod.data import Examples
from grod.data.joining import UNKNOWN_LABEL
from grod.detector.calibration import Calibration
from grod.detector.detector import Detector
from grod.detector.votes import MOST_EXACT_ROWS
from grod.embedders import Embedder
from grod.embeddings import Embeddings
from grod.errors import InputError
from grod.model import Model, ModelInfo
from grod.model.bank_rows import bank_of, calibration_set_of
from grod.model.class_names import with_class_names

Embedded = tuple[Examples, Embeddings]


def most_exact_rows(score_options: dict[str, Any]) -> int:
    """The votes' one option."""
    for name in score_options.keys() - {"max_rows"}:
        raise InputError(f"The score 'votes' has no option '{name}'. Its options are: max_rows.")
    return check_count("max_rows", score_options.get("max_rows", MOST_EXACT_ROWS), 2)


def voting_model(
    embedder: Embedder,
    info: ModelInfo,
    rows: Embedded,
    calibration_rows: Embedded | None,
    training_digests: np.ndarray | None = None,
) -> Model:
    """`rows` become the bank. Without `calibration_rows` they set the threshold too."""
    options, labels = info.options, sorted(rows[0].class_counts.keys() - {UNKNOWN_LABEL})
    bank = bank_of(embedder, *rows, labels, options.keep_examples, training_digests)
    given = calibration_rows and calibration_set_of(*calibration_rows, options.keep_examples)
    target = Calibration(np.empty(0), options.reject_rate)
    max_rows = most_exact_rows(options.score_options or {})
    detector = Detector.fit(with_class_names(bank, embedder), target, given, max_rows)
    return Model(embedder, detector, info)
