"""Distances to the class means μ_c, measured by one covariance Σ that the classes share."""

from __future__ import annotations

from typing import Any, ClassVar

import numpy as np
import torch
from torch import Tensor

from grod._util.arrays import chunks, unit_length
from grod._util.checks import check_share
from grod.errors import InputError
from grod.scores.base import FitData, Score, as_double
from grod.scores.statistics import principal_axes, second_moment, working_type

# From this many rows per feature, Σ is used as measured.
AMPLE_ROWS_PER_FEATURE = 10
# As a share of the mean variance. Layer norm and constant columns leave directions with none.
SMALLEST_VARIANCE = 1e-5


def automatic_shrinkage(variances: np.ndarray, free_rows: int) -> float:
    """Oracle approximating shrinkage (Chen et al. 2010), faded out as rows become ample."""
    width, squares, total = len(variances), float(variances @ variances), float(variances.sum())
    spread = (free_rows + 1) * (squares - total**2 / width)
    oracle = min((squares + total**2) / spread, 1.0) if spread > 0 else 1.0
    return oracle * max(1 - free_rows / (AMPLE_ROWS_PER_FEATURE * width), 0.0)


class Mahalanobis(Score):
    """MDS (Lee et al. 2018): the smallest m_c(z) = (z − μ_c)ᵀ Σ⁻¹ (z − μ_c).

    `shrinkage` is the share of Σ that is replaced by its mean variance in every direction.
    """

    needs = "features"
    fitted: ClassVar[tuple[str, ...]] = ("centre", "whitening", "class_means", "shrunk_by")
    unit: ClassVar[bool] = False
    centre: Tensor  # (d,), the mean of all rows
    whitening: Tensor  # (d, d), which turns Σ into the identity
    class_means: Tensor  # (C, d), centred and whitened
    shrunk_by: float  # the shrinkage that was used, for the record

    def __init__(self, shrinkage: float | None = None) -> None:
        super().__init__()
        self.shrinkage = None if shrinkage is None else check_share("shrinkage", shrinkage)

    def _fit(self, known: FitData) -> dict[str, Any]:
        features, classes = known.features, known.classes
        if classes is None:
            raise InputError("Mahalanobis scores need the rows' classes: pass `labels` to fit().")
        (count, width), sizes = features.shape, np.bincount(classes)
        if len(sizes) < self.min_classes:
            raise InputError("Relative Mahalanobis scores need at least two classes.")
        sums = torch.zeros(len(sizes), width, dtype=torch.float64)
        for rows in chunks(count):
            sums.index_add_(
                0, torch.from_numpy(classes[rows]), self._scaled(as_double(features[rows]))
            )
        means, centre = sums.numpy() / sizes[:, None], sums.numpy().sum(axis=0) / count
        anchors = means.astype(working_type(features))

        def deviations(rows: slice) -> np.ndarray:
            return self._scaled(features[rows].astype(anchors.dtype)) - anchors[classes[rows]]

        variances, axes = principal_axes(second_moment(map(deviations, chunks(count)), width))
        shrinkage = self.shrinkage
        if shrinkage is None:
            shrinkage = automatic_shrinkage(variances, count - len(sizes))
        typical = float(variances.mean())
        # Classes of identical rows vary only by rounding, so fall back on Euclidean distance.
        if typical <= np.finfo(anchors.dtype).eps ** 1.5 * np.square(means).mean():
            typical, shrinkage = 1.0, 1.0
        variances = (1 - shrinkage) * variances + shrinkage * typical
        whitening = axes / np.sqrt(variances.clip(min=SMALLEST_VARIANCE * typical))
        return {
            "centre": centre,
            "whitening": whitening,
            "class_means": (means - centre) @ whitening,
            "shrunk_by": shrinkage,
        }

    def _scaled(self, features: Any) -> Any:
        return unit_length(features) if self.unit else features

    def _ood_scores(self, features: Tensor, logits: Tensor) -> Tensor:
        # With w the whitened features, m_c = ‖w‖² − 2 w·μ_c + ‖μ_c‖².
        white = (self._scaled(features) - self.centre) @ self.whitening
        means = self.class_means
        nearest = ((means * means).sum(dim=1) - 2 * (white @ means.T)).amin(dim=1)
        return nearest + self._common_term(white)

    def _common_term(self, white: Tensor) -> Tensor:
        """The part of the score that is the same for every class."""
        return (white * white).sum(dim=1)


class RelativeMahalanobis(Mahalanobis):
    """RMDS (Ren et al. 2021): min m_c(z) − m₀(z), with m₀ from one Gaussian over all rows.

    Whitened, that Gaussian's covariance is I + V Λ Vᵀ, where the second term is the spread of
    the class means. So ‖w‖² − m₀ = ‖√(Λ / (1 + Λ)) Vᵀ w‖², and all other directions cancel
    exactly, even those that few rows measure badly.
    """

    fitted = (*Mahalanobis.fitted, "between")
    min_classes = 2
    between: Tensor  # (d, at most C)

    def _fit(self, known: FitData) -> dict[str, Any]:
        state = super()._fit(known)
        assert known.classes is not None
        shares = np.bincount(known.classes) / len(known.classes)
        weighted = np.sqrt(shares)[:, None] * state["class_means"]
        _, spread, directions = np.linalg.svd(weighted, full_matrices=False)
        return state | {"between": directions.T * (spread / np.sqrt(1 + spread**2))}

    def _common_term(self, white: Tensor) -> Tensor:
        along = white @ self.between
        return (along * along).sum(dim=1)


class UnitMahalanobis(Mahalanobis):
    """Mahalanobis++ (Müller and Hein 2025): MDS on features of unit length."""

    unit = True


class UnitRelativeMahalanobis(RelativeMahalanobis):
    """Relative Mahalanobis++ (Müller and Hein 2025): RMDS on features of unit length."""

    unit = True
