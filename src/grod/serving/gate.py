"""Which of a served model's answers may stand, by the teacher's checks of that model."""

import math
from collections import deque

import numpy as np

from grod.data.origins import CHECK
from grod.detector.routing import error_bounds, routing_curve
from grod.model import Model, Prediction
from grod.model.prediction import routed_label
from grod.teacher import learning


class Gate:
    """It only ever adds to what the model itself rejects."""

    def __init__(self, model: Model, max_error: float) -> None:
        self._max_error, self._weight = max_error, learning.doubt_weight(model)
        self._checks: deque[tuple[float, bool]] = deque(maxlen=learning.most_checks(max_error))
        # Until there are enough checks, a threshold that labelled rows have set will do.
        self._threshold = math.inf if model.calibration.rows else -math.inf
        # A bound that rejected none of its rows has not found where unknown inputs begin.
        traffic = model.calibration.traffic
        is_open = traffic is not None and traffic.routed == traffic.rows
        self._least_p_value = model.calibration.reject_rate if is_open else -1.0
        if (found := model.detector.left_out) is not None:
            bank = model.detector.bank
            rows = np.flatnonzero((np.array(bank.origins) == CHECK) & ~bank.trained)
            found, truth = model.calibration.decide(found.take(rows)), bank.take(rows)
            risks = found.ood_scores + self._weight * model.calibration.doubts(found)
            self._checks.extend(zip(risks, found.wrong(truth.classes, truth.marks), strict=True))
            if len(rows):  # Most of such a model's rows were picked, and back no threshold.
                self._threshold = math.inf if model.calibration.bound else -math.inf
            self._set_threshold()

    @property
    def checked_share(self) -> float:
        return learning.CHECKED_SHARE if self._has_enough else 1.0

    @property
    def _has_enough(self) -> bool:
        return len(self._checks) >= learning.fewest_checks(self._max_error)

    def passes(self, prediction: Prediction) -> bool:
        if prediction.unknown or (prediction.p_value or 0) <= self._least_p_value:
            return False
        return self._risk(prediction) <= self._threshold

    def add_check(self, prediction: Prediction, label: str) -> None:
        """A rejected input has no label set to compare, and counts as a disagreement."""
        own = prediction.best_guess if prediction.labels is None else routed_label(prediction)
        self._checks.append((self._risk(prediction), label != own))
        self._set_threshold()

    def _risk(self, prediction: Prediction) -> float:
        assert prediction.ood_score is not None and prediction.confidence is not None
        doubt = 1 - prediction.confidence if prediction._doubt is None else prediction._doubt
        return prediction.ood_score + self._weight * doubt

    def _set_threshold(self) -> None:
        """The latest checks must keep the target too, or old ones would hide new traffic."""
        if self._has_enough:
            risks, wrong = map(np.array, zip(*self._checks, strict=True))
            latest = slice(-2 * learning.fewest_checks(self._max_error), None)
            both = (
                self._largest_risk(risks, wrong),
                self._largest_risk(risks[latest], wrong[latest]),
            )
            # An input's score differs from batch to batch by rounding.
            self._threshold = min(both) + 1e-4

    def _largest_risk(self, risks: np.ndarray, wrong: np.ndarray) -> float:
        routed, errors = routing_curve(risks, wrong)
        counts = routed[error_bounds(errors, routed, None) <= self._max_error]
        return np.sort(risks)[counts[-1] - 1] if len(counts) else -math.inf
