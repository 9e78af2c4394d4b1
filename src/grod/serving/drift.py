"""Notice when far more inputs are unknown than were at calibration."""

import logging
from collections import deque
from collections.abc import Sequence

import numpy as np

log = logging.getLogger(__name__)

WINDOW = 500
FEWEST_INPUTS = 30
FALSE_ALARM = 0.001


class DriftMonitor:
    """Compares the last `WINDOW` decisions with a share of unknowns that rests on `rows` rows."""

    def __init__(self, expected_share: float | None, rows: int) -> None:
        self.expected_share = expected_share
        self.drifting = False
        self._rows = rows
        self._recent: deque[bool] = deque(maxlen=WINDOW)
        self._quiet_for = 0

    @property
    def recent_inputs(self) -> int:
        return len(self._recent)

    @property
    def unknown_share(self) -> float:
        return sum(self._recent) / max(1, len(self._recent))

    def observe(self, unknown: Sequence[bool]) -> None:
        self._recent.extend(unknown)
        if (expected := self.expected_share) is None:
            return
        self.drifting = self._is_well_above(expected) and self._chance(expected) < FALSE_ALARM
        self._quiet_for -= len(unknown)
        if self.drifting and self._quiet_for <= 0:
            self._quiet_for = WINDOW
            log.warning(
                f"Drift: {self.unknown_share:.0%} of the last {self.recent_inputs} inputs were "
                f"unknown, against an expected {expected:.1%}."
            )

    def _is_well_above(self, expected: float) -> bool:
        if self.recent_inputs < FEWEST_INPUTS or not any(self._recent):
            return False
        return self.unknown_share >= min(2 * expected, (1 + expected) / 2)

    def _chance(self, expected: float) -> float:
        """How often traffic like the calibration rows would give this many unknowns.

        A threshold that rejects j of n rows has a true rate of at most Beta(j + 1, n − j). A plain
        binomial test would ignore that spread, and cry wolf for small calibration sets.
        """
        j = round(expected * self._rows)
        if j == self._rows:
            return 1.0
        return beta_binomial_tail(sum(self._recent), self.recent_inputs, j + 1, self._rows - j)


def beta_binomial_tail(least: int, trials: int, a: int, b: int) -> float:
    """The chance of at least `least` successes. SciPy would add a third to a server's size."""
    k = np.arange(trials)
    ratios = (trials - k) / (k + 1) * (k + a) / (trials - k - 1 + b)  # P(k + 1) / P(k)
    logs = np.append(0, np.log(ratios).cumsum())
    masses = np.exp(logs - logs.max())
    return float(masses[least:].sum() / masses.sum())
