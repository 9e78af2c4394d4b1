"""The input whose label would teach a new model most.

It is the greedy step of facility location: the input that would bring the most others nearer to a
labelled one, where each of those counts by how unsure the model is of it.
"""

from __future__ import annotations

import numpy as np

from grod._util.arrays import chunks, nearest_neighbours, unit_length
from grod.detector.votes import USUAL_TEMPERATURE
from grod.embeddings import Embeddings
from grod.model import Model

# An input speaks for this many neighbours at most.
NEIGHBOURS = 100
# An input's weight falls by a factor of e with each 1 / this of lead, in votes, for its best class.
SURENESS = 3


class Chooser:
    """Among candidates (N, d) of unit length, each of which stands for `repeats` (N,) rows."""

    def __init__(self, points: np.ndarray, repeats: np.ndarray) -> None:
        self._centre = points.mean(axis=0)
        self._points, self._weights = self._centred(points), np.sqrt(repeats)
        self._neighbours = nearest_neighbours(self._points, NEIGHBOURS)
        self._likeness = (
            np.stack(
                [self._points[j] @ x for x, j in zip(self._points, self._neighbours, strict=True)]
            ).clip(min=0)
            ** 2
        )

    def _centred(self, points: np.ndarray) -> np.ndarray:
        return unit_length(points - self._centre)

    def ranked(self, labelled: np.ndarray, doubt: np.ndarray | float) -> np.ndarray:
        """The candidates, the best first, given the labelled points (M, d) and each one's doubt."""
        covered = np.zeros(len(self._points), np.float32)
        for part in chunks(len(labelled)):
            cosines = self._points @ self._centred(labelled[part]).T
            covered = np.maximum(covered, cosines.max(axis=1).clip(min=0) ** 2)
        gains = (self._likeness - covered[self._neighbours]).clip(min=0)
        totals = np.vecdot(gains, (self._weights * doubt)[self._neighbours])
        return np.argsort(-totals, kind="stable")


def doubt_of(model: Model, candidates: Embeddings) -> np.ndarray:
    """(N,), largest where two classes tie, or several labels are in doubt."""
    decisions = model.detector.decide(candidates)
    if model.multi_label:
        return model.calibration.doubts(decisions)
    second, best = np.log(np.sort(decisions.probabilities, axis=1)[:, -2:].clip(min=1e-300)).T
    temperature = model.detector.scorer.settings.get("temperature", USUAL_TEMPERATURE)
    return np.exp(-SURENESS * temperature * (best - second))
