"""How much of a difference in AUROC the choice of test rows could explain."""

from collections.abc import Sequence

import numpy as np
from scipy.stats import mannwhitneyu

RESAMPLES = 1000

# The known rows' scores, then those of each set of unknowns.
Scores = Sequence[np.ndarray]


def resampled_aurocs(scores: Scores) -> np.ndarray:
    """The mean AUROC over the sets, for each bootstrap resample.

    The draws depend only on the sets' sizes, so two methods' results are paired.
    """
    rng = np.random.default_rng(0)
    known, *unknowns = (
        each[rng.integers(len(each), size=(RESAMPLES, len(each)))] for each in scores
    )
    return np.mean(
        [
            mannwhitneyu(unknown, known, axis=1, method="asymptotic").statistic
            / (unknown.shape[1] * known.shape[1])
            for unknown in unknowns
        ],
        axis=0,
    )


def interval(differences: np.ndarray) -> list[float]:
    return np.quantile(differences, [0.025, 0.975]).tolist()
