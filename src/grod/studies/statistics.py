"""Means over seeds with Student's t intervals, and paired differences."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Literal

import numpy as np
from scipy.special import stdtrit

CONFIDENCE = 0.95
# A difference this small is rounding, however steady it is.
ROUNDING = 1e-12

Verdict = Literal["better", "worse", "within noise", "no interval"]


def shown(estimate: Estimate | None, form: str = ".2f", factor: float = 100, gap: str = " ") -> str:
    """The mean and its margin, by default in percent. `gap` follows the ±."""
    if estimate is None:
        return "–"
    text, margin = f"{factor * estimate.mean:{form}}", estimate.margin
    return text if margin is None else f"{text} ±{gap}{factor * margin:{form.lstrip('+')}}"


@dataclass(frozen=True)
class Estimate:
    values: tuple[float, ...]  # one for each seed

    @classmethod
    def average(cls, estimates: Sequence[Estimate]) -> Estimate:
        """Seed by seed."""
        return cls(tuple(np.mean([each.values for each in estimates], axis=0).tolist()))

    @property
    def mean(self) -> float:
        return float(np.mean(self.values))

    @property
    def margin(self) -> float | None:
        """Half the interval's width: t · s / √n. None for a single seed."""
        n = len(self.values)
        if n < 2:
            return None
        t = stdtrit(n - 1, (1 + CONFIDENCE) / 2)
        return float(t * np.std(self.values, ddof=1) / math.sqrt(n))

    def __sub__(self, other: Estimate) -> Estimate:
        """Paired by seed, which cancels what the two runs owe to their shared split."""
        return Estimate(tuple(a - b for a, b in zip(self.values, other.values, strict=True)))

    def verdict(self, lower_is_better: bool = False) -> Verdict:
        """What a difference says."""
        if (margin := self.margin) is None:
            return "no interval"
        if abs(self.mean) <= margin + ROUNDING:
            return "within noise"
        return "better" if (self.mean < 0) == lower_is_better else "worse"

    def to_dict(self) -> dict[str, Any]:
        mean, margin = self.mean, self.margin
        interval = None if margin is None else [mean - margin, mean + margin]
        return {"mean": mean, "interval": interval, "per_seed": list(self.values)}
