"""Recognise the rows that a model was made from, without keeping their content."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass, field

import numpy as np

from grod.data import Input, input_key


def digests(inputs: Iterable[Input]) -> np.ndarray:
    return np.frombuffer(b"".join(input_key(item)[:8] for item in inputs), dtype="<i8")


@dataclass(frozen=True, eq=False)
class Provenance:
    # Rows that shaped the model. Calibrating on them would break the guarantee.
    fitted: np.ndarray = field(default_factory=lambda: digests([]))
    calibration: np.ndarray = field(default_factory=lambda: digests([]))
