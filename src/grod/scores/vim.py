"""Virtual-logit matching: the energy, plus how far the features leave their usual subspace."""

from __future__ import annotations

import logging
import math
from typing import Any

import numpy as np
import torch
from torch import Tensor

from grod._util.arrays import chunks, squared_lengths
from grod._util.checks import check_count
from grod.errors import InputError
from grod.scores.base import FitData, Score
from grod.scores.statistics import principal_axes, second_moment, working_type

log = logging.getLogger(__name__)

LARGEST_DEFAULT_DIM = 256
# A softmax head's rows can sum to zero, up to rounding noise that must not move the origin.
HEAD_CUTOFF = 1e-5
# Directions with less than this share of the largest variance hold only rounding noise.
RANK_CUTOFF = 1e-12
# Below this share of the squared length, single precision cannot find a residual by subtraction.
FAINT_RESIDUAL = 1e-3


class Vim(Score):
    """ViM (Wang et al. 2022): α · r(z) − logsumexp(ℓ).

    r is the distance of z − o from its `dim` principal directions, with o = −W⁺b. α makes α · r
    as large as the top logit, on average over the known rows.
    """

    needs = "linear_head"
    fitted = ("origin", "principal", "alpha")
    origin: Tensor  # (d,)
    principal: Tensor  # (d, dim)
    alpha: float

    def __init__(self, dim: int | None = None) -> None:
        super().__init__()
        self.dim = None if dim is None else check_count("dim", dim)

    def _fit(self, known: FitData) -> dict[str, Any]:
        assert known.weight is not None and known.bias is not None
        features = known.features
        count, width = features.shape
        if (self.dim or 1) >= width:
            raise InputError(
                f"ViM's 'dim' ({self.dim or 1}) must be below the features' width ({width})."
            )
        origin = -np.linalg.pinv(known.weight, rtol=HEAD_CUTOFF) @ known.bias
        dtype = working_type(features)
        # The moment about the origin, by way of the mean: a far origin would drown the spread.
        mean = features.mean(axis=0, dtype=np.float64)
        centred = (features[rows] - mean.astype(dtype) for rows in chunks(count))
        moment = second_moment(centred, width) + np.outer(mean - origin, mean - origin)
        variances, axes = principal_axes(moment)
        dim = self._choose_dim(int((variances > RANK_CUTOFF * variances[0]).sum()))
        if variances[dim:].sum() < FAINT_RESIDUAL * variances.sum():
            dtype = np.float64
        principal = axes[:, :dim].copy()
        subspace = origin.astype(dtype), principal.astype(dtype)
        total = sum(float(_residual(features[rows], *subspace).sum()) for rows in chunks(count))
        # Identical rows leave no residual at all.
        residual = max(total / count, 1e-6 * math.sqrt(variances.sum())) or 1.0
        return {
            "origin": origin,
            "principal": principal,
            "alpha": self._logit_scale(known, dtype) / residual,
        }

    def _choose_dim(self, rank: int) -> int:
        if self.dim is None:
            return max(1, min(LARGEST_DEFAULT_DIM, rank // 2))
        if self.dim >= rank:
            raise InputError(
                f"ViM's 'dim' ({self.dim}) must be below the number of directions that the "
                f"fitted rows span ({rank}). Lower it, or leave it out."
            )
        return self.dim

    def _logit_scale(self, known: FitData, dtype: type[np.floating]) -> float:
        """The mean top logit of the known rows, or a stand-in where that is not positive."""
        assert known.weight is not None and known.bias is not None
        weight, bias = known.weight, known.bias
        if known.unknown_head is not None:
            weight = np.concatenate([weight, known.unknown_head[0]])
            bias = np.concatenate([bias, known.unknown_head[1]])
        transposed = weight.T.astype(dtype)
        top = lead = 0.0
        for rows in chunks(len(known.features)):
            outputs = torch.from_numpy(known.features[rows] @ transposed + bias)
            logits = self._matched(outputs, known.unknown_head is not None)
            top += float(logits.amax(dim=1).sum())
            lead += float((logits.amax(dim=1) - logits.mean(dim=1)).sum())
        if top > 0:
            return top / len(known.features)
        # A negative α would make far rows look known. Shifting logits changes no probability.
        log.info("The top logits average below zero, so ViM's scale uses their lead over the mean.")
        return lead / len(known.features) or 1.0

    def _matched(self, logits: Tensor, unknown_output: bool) -> Tensor:
        """The logits (N, C) that the residual is weighed against."""
        return logits[:, :-1] if unknown_output else logits

    def _ood_scores(self, features: Tensor, logits: Tensor) -> Tensor:
        energy = self._matched(logits, self.unknown_output).logsumexp(dim=1)
        return self.alpha * _residual(features, self.origin, self.principal) - energy


class GrodVim(Vim):
    """GROD's equation 14: ViM with probabilities q in place of the logits.

    q is the softmax of the known logits, or uniform where the unknown output is the largest.
    """

    def _assumes_unknown_output(self, outputs: int, classes: np.ndarray | None) -> bool:
        return classes is None or outputs == int(classes.max()) + 2

    def _matched(self, logits: Tensor, unknown_output: bool) -> Tensor:
        if not unknown_output:
            return logits.softmax(dim=1)
        known = logits[:, :-1]
        unknown_wins = logits[:, -1:] > known.amax(dim=1, keepdim=True)
        return torch.where(unknown_wins, 0.0, known).softmax(dim=1)


def _residual(features: Any, origin: Any, principal: Any) -> Any:
    """r(z), (N,), of arrays or tensors."""
    shifted = features - origin
    squared = squared_lengths(shifted) - squared_lengths(shifted @ principal)
    return squared[:, 0].clip(min=0) ** 0.5
