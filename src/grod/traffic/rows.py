"""What evaluate, audit, discover and diff all do with rows."""

from __future__ import annotations

import logging
from collections.abc import Mapping
from typing import Any

import numpy as np

from grod.data import MODALITIES, Examples, match_labels
from grod.data.joining import digests_of
from grod.data.near_copies import fingerprints
from grod.model import Model
from grod.model.label_origins import selection_caveat

log = logging.getLogger(__name__)

_LABEL_KEYS = {"label", "labels", "suggested", "nearest_class", "old", "new", "classes"}
_LABEL_KEYS |= {"needs_examples", "missing", "spurious"}


def content(examples: Examples, index: int) -> dict[str, Any]:
    """A row's `text`, or its `path` if it is an image that has one."""
    kind = MODALITIES[examples.modality]
    return kind.preview(examples.inputs[index], keep_content=kind.has_words)


def has_label(examples: Examples, labels: list[str]) -> np.ndarray:
    return np.array(match_labels(examples.labels, labels)) >= 0


def warn_of_unfair_rows(model: Model, examples: Examples, name: str = "the model") -> list[str]:
    """Warn of what makes figures on these rows unlike those on traffic. Returns the warnings."""
    bank, keys = model.detector.bank, digests_of(examples)
    families = bank.families_with(fingerprints(model.read(examples.inputs)), keys)[len(bank) :]
    caveats = [*filter(None, [selection_caveat(examples)])]
    if familiar := int(((families < len(bank)) | np.isin(keys, bank.training_digests)).sum()):
        caveats.insert(
            0,
            f"{familiar:,} of the {len(examples):,} rows of {examples.source} are among {name}'s "
            "own examples or near-copies of them, so it does better on those than it will on new "
            "inputs.",
        )
    for caveat in caveats:
        log.warning(caveat)
    return caveats


def with_label_values(found: Any, values: Mapping[str, Any], is_label: bool = False) -> Any:
    """Findings with labels as the values that stood for them in training, such as integers."""
    if isinstance(found, list) and values:
        return [with_label_values(each, values, is_label) for each in found]
    if isinstance(found, dict) and is_label:  # Figures by class.
        return {values.get(name, name): figures for name, figures in found.items()}
    if isinstance(found, dict) and values:
        return {k: with_label_values(v, values, k in _LABEL_KEYS) for k, v in found.items()}
    return values.get(found, found) if is_label and isinstance(found, str) else found
