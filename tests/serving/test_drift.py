import numpy as np
import pytest
from scipy.stats import betabinom

from grod.serving.drift import WINDOW, DriftMonitor, beta_binomial_tail


@pytest.mark.parametrize("rows", [10, 40, 1000])
def test_known_traffic_rarely_raises_the_signal_however_few_rows_calibrated(rows):
    rng = np.random.default_rng(0)
    rate = max(0.05, 1 / (rows + 1))
    alarms = 0
    for _ in range(1000):
        threshold = np.sort(rng.normal(size=rows))[-max(1, int(rate * (rows + 1)))]
        monitor = DriftMonitor(rate, rows)
        monitor.observe((rng.normal(size=WINDOW) > threshold).tolist())
        alarms += monitor.drifting
    assert alarms <= 4


@pytest.mark.parametrize(("share", "rows"), [(0.02, 30), (0.3, 20), (0.6, 30), (0.95, 20)])
def test_traffic_like_the_calibration_traffic_rarely_raises_the_signal(share, rows):
    rng = np.random.default_rng(0)
    alarms = 0
    for _ in range(1000):
        monitor = DriftMonitor(rng.binomial(rows, share) / rows, rows)
        monitor.observe((rng.random(WINDOW) < share).tolist())
        alarms += monitor.drifting
    assert alarms <= 4


def test_the_signal_needs_enough_inputs_and_clears_when_traffic_recovers():
    monitor = DriftMonitor(0.05, 1000)
    monitor.observe([True] * 29)
    assert not monitor.drifting
    monitor.observe([True])
    assert monitor.drifting
    monitor.observe([False] * WINDOW)
    assert not monitor.drifting and monitor.unknown_share == 0


@pytest.mark.parametrize(
    ("expected", "unknowns", "drifting"),
    [(0.2, 190, False), (0.2, 200, True), (0.6, 450, True), (0, 0, False), (0, 50, True)],
)
def test_the_share_must_be_well_above_the_expected_one(expected, unknowns, drifting):
    monitor = DriftMonitor(expected, 10_000)
    monitor.observe([True] * unknowns + [False] * (WINDOW - unknowns))
    assert monitor.drifting == drifting


@pytest.mark.parametrize(("a", "b"), [(1, 1), (1, 19), (151, 2847), (40, 1), (5001, 95_000)])
@pytest.mark.parametrize(("least", "trials"), [(0, 30), (3, 30), (30, 30), (60, 500)])
def test_the_tail_is_scipys(least, trials, a, b):
    expected = betabinom.pmf(range(least, trials + 1), trials, a, b).sum()
    assert beta_binomial_tail(least, trials, a, b) == pytest.approx(expected, rel=1e-6, abs=0)
