"""A threshold for declared classes, until labelled rows can set one."""

from __future__ import annotations

import numpy as np

from grod.detector.bank import Bank
from grod.detector.decisions import Scorer, score_all

# From this many calibration rows on, they set the threshold, even if the rate asks for more.
FEWEST_TO_SET = 19
# The threshold lies this share of the way from unrelated texts' scores to the names' own.
SHARE_OF_THE_WAY = 0.1
# An input lies further from a name than from an example, so the votes are small and close.
NAMES_TEMPERATURE = 0.04


def provisional_threshold(scorer: Scorer, bank: Bank) -> float | None:
    """It rests on no input of the user's, so neither a guess nor skewed traffic can move it."""
    if not bank.unrelated:
        return None
    far, near = (
        np.median(score_all(scorer, views).ood_scores)
        for views in (bank.unrelated, bank.name_embeddings)
    )
    return float(far + SHARE_OF_THE_WAY * (near - far))
