"""Scores that reshape the features z, apply the head again and take the energy."""

from __future__ import annotations

import logging
import math
from typing import Any

import numpy as np
import torch
from torch import Tensor

from grod._util.checks import check_number
from grod.errors import InputError
from grod.scores.base import FitData, Score
from grod.scores.statistics import working_type

log = logging.getLogger(__name__)

# Keeps ASH-S finite for features that are all negative.
LARGEST_EXPONENT = 500.0


class React(Score):
    """ReAct (Sun et al. 2021): −logsumexp(W · min(z, t) + b).

    t is a percentile of all coordinates of all known features.
    """

    needs = "linear_head"
    fitted = ("ceiling",)
    ceiling: Tensor  # (1,)

    def __init__(self, percentile: float = 90.0) -> None:
        super().__init__()
        self.percentile = check_number(
            "percentile", percentile, lambda x: 0 < x <= 100, "a number above 0, up to 100"
        )

    def _fit(self, known: FitData) -> dict[str, Any]:
        values = known.features.astype(working_type(known.features))
        return {"ceiling": np.percentile(values, [self.percentile], overwrite_input=True)}

    def _ood_scores(self, features: Tensor, logits: Tensor) -> Tensor:
        return -self._known(self._head(torch.minimum(features, self.ceiling))).logsumexp(dim=1)


class Ash(Score):
    """ASH (Djurisic et al. 2023): −logsumexp(W z′ + b), where z′ is 0 below a percentile of z.

    With s₁ the sum of z and s₂ that of the k coordinates kept, those stay as they are ("p"),
    become s₁ / k ("b"), or are multiplied by exp(s₁ / s₂) ("s").
    """

    needs = "linear_head"
    fitted = ("kept",)
    kept: int

    def __init__(self, variant: str = "b", percentile: float = 90.0) -> None:
        super().__init__()
        if not isinstance(variant, str) or variant.lower() not in ("p", "b", "s"):
            raise InputError(f"The option 'variant' must be 'p', 'b' or 's', not {variant!r}.")
        self.variant = variant.lower()
        self.percentile = check_number(
            "percentile", percentile, lambda x: 0 <= x <= 100, "a number from 0 to 100"
        )

    def _fit(self, known: FitData) -> dict[str, Any]:
        width = known.features.shape[1]
        kept = width - round(width * self.percentile / 100)
        if kept < 1:
            log.warning(
                f"ASH's percentile {self.percentile:g} would remove all {width} features, "
                "so the largest one is kept."
            )
        return {"kept": max(kept, 1)}

    def _ood_scores(self, features: Tensor, logits: Tensor) -> Tensor:
        values, places = features.topk(self.kept, dim=1)
        total = features.sum(dim=1, keepdim=True)
        if self.variant == "b":
            values = (total / self.kept).expand_as(values)
        elif self.variant == "s":
            kept_total = values.sum(dim=1, keepdim=True)
            ratio = total / torch.where(kept_total.abs() > 0, kept_total, math.inf)
            values = values * ratio.clamp_max(LARGEST_EXPONENT).exp()
        shaped = torch.zeros_like(features).scatter(1, places, values)
        return -self._known(self._head(shaped)).logsumexp(dim=1)
