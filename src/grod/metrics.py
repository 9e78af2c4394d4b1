"""How well scores separate known inputs from unknown ones, as OpenOOD measures it."""

from __future__ import annotations

import numpy as np
from numpy.typing import ArrayLike

from grod.errors import InputError


def ood_metrics(known_scores: ArrayLike, unknown_scores: ArrayLike) -> dict[str, float]:
    """The five metrics, as fractions, of OOD scores, which are larger for unknown inputs.

    `fpr95_ood_positive` is the share of known inputs rejected when 95% of unknowns are caught.
    `fpr95_id_positive` is the share of unknowns accepted when 95% of known inputs are.
    Both AUPR values use the trapezoid rule, which is not average precision.
    """
    from sklearn.metrics import auc, precision_recall_curve, roc_auc_score, roc_curve

    known, unknown = _checked(known_scores, "known"), _checked(unknown_scores, "unknown")
    # Only order matters, and scikit-learn refuses the infinite score of a broken row.
    _, ranks = np.unique(np.concatenate([known, unknown]), return_inverse=True)
    is_unknown = np.arange(len(ranks)) >= len(known)

    def aupr(positive: np.ndarray, scores: np.ndarray) -> float:
        precision, recall, _ = precision_recall_curve(positive, scores)
        return float(auc(recall, precision))

    def fpr95(positive: np.ndarray, scores: np.ndarray) -> float:
        # Dropping collinear points could skip the first one that reaches 95%.
        fpr, tpr, _ = roc_curve(positive, scores, drop_intermediate=False)
        return float(fpr[np.argmax(tpr >= 0.95)])

    return {
        "auroc": float(roc_auc_score(is_unknown, ranks)),
        "aupr_in": aupr(~is_unknown, -ranks),
        "aupr_out": aupr(is_unknown, ranks),
        "fpr95_ood_positive": fpr95(is_unknown, ranks),
        "fpr95_id_positive": fpr95(~is_unknown, -ranks),
    }


def _checked(scores: ArrayLike, kind: str) -> np.ndarray:
    values = np.asarray(scores, dtype=np.float64)
    if values.ndim != 1 or len(values) == 0:
        raise InputError(
            f"The metrics need one score for each of at least one {kind} input, "
            f"not an array of shape {values.shape}."
        )
    if len(bad := np.flatnonzero(np.isnan(values))):
        raise InputError(f"The score of {kind} row {bad[0] + 1} is NaN.")
    return values
