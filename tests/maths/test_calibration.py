import dataclasses
import math
from fractions import Fraction

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from grod.detector.calibration import Calibration, check_reject_rate, rows_needed
from grod.detector.decisions import Decisions
from grod.errors import InputError


def rejects(calibration, scores):
    scores = np.array(scores, dtype=float)
    return calibration.decide(Decisions.of(np.ones((len(scores), 1)), scores)).rejected


def test_rejects_strictly_above_the_jth_largest():
    calibration = Calibration(np.arange(39.0, 0, -1), 0.05)
    assert calibration.threshold == 38
    assert rejects(calibration, [37.9, 38, 38.1]).tolist() == [False, False, True]
    assert calibration.p_values([0, 38, 38.1, 99]).tolist() == [1, 3 / 40, 2 / 40, 1 / 40]


def test_rounding_never_moves_the_threshold():
    for percent in range(1, 100):
        for n in (99, 199, 299, 1000):
            j = math.floor(Fraction(percent, 100) * (n + 1))
            assert Calibration(np.arange(n), percent / 100).threshold == n - j


@pytest.mark.parametrize(("n", "rate"), [(5, 0.05), (19, 0.05), (30, 0.05), (100, 0.2)])
@pytest.mark.parametrize("tied", [False, True])
def test_known_inputs_are_rejected_at_no_more_than_the_promised_rate(n, rate, tied):
    draws = np.random.default_rng(n).exponential(size=(2000, n + 200))
    if tied:
        draws = draws.round()
    shares = [rejects(Calibration(row[:n], rate), row[n:]).mean() for row in draws]
    noise = 4 * np.std(shares) / math.sqrt(len(shares))
    assert 0 < np.mean(shares) <= Calibration(draws[0, :n], rate).promised_rate + noise
    if not tied:
        exact = max(1, math.floor(rate * (n + 1))) / (n + 1)
        assert np.mean(shares) == pytest.approx(exact, abs=noise)


@settings(derandomize=True, deadline=None)
@given(st.lists(st.integers(-5, 5), max_size=60), st.floats(0, 1, exclude_max=True))
def test_rejection_is_a_p_value_within_the_promised_rate(scores, rate):
    calibration = Calibration(np.array(scores), rate)
    probes = [*np.arange(-6, 6.5, 0.5), math.nan, math.inf, -math.inf]
    expected = calibration.p_values(probes) <= calibration.promised_rate
    assert rejects(calibration, probes).tolist() == expected.tolist()


def test_too_few_rows_still_reject_and_promise_what_they_can():
    calibration = Calibration(np.arange(9.0), 0.05)
    assert (calibration.promised_rate, calibration.threshold) == (0.1, 8)


@pytest.mark.parametrize(("scores", "rate"), [([1.0, 2.0], 0), ([], 0.05)])
def test_rate_zero_or_no_rows_reject_only_broken_rows(scores, rate):
    calibration = Calibration(np.array(scores), rate)
    assert calibration.promised_rate == 0
    assert rejects(calibration, [1e300, math.nan, math.inf]).tolist() == [False, True, True]


@pytest.mark.parametrize("rate", [0.05, 0.01, 0.03, 0.07, 1 / 3, 1 / 49, 0.001, 0.5, 0.9])
def test_rows_needed_is_the_fewest_that_promise_the_rate(rate):
    n = rows_needed(rate)
    assert Calibration(np.zeros(n), rate).promised_rate == rate
    assert Calibration(np.zeros(n - 1), rate).promised_rate != rate


def test_rows_needed_examples():
    assert [rows_needed(rate) for rate in (0.05, 0.01, 0)] == [19, 99, 0]


@pytest.mark.parametrize("rate", [-0.1, 1, 5, math.nan, math.inf, "0.05", None, False])
def test_impossible_rates_name_the_option(rate):
    with pytest.raises(InputError, match="reject_rate"):
        check_reject_rate(rate)


def test_broken_calibration_scores_are_refused():
    with pytest.raises(InputError, match="row 2"):
        Calibration(np.array([1, math.nan]), 0.05)
    with pytest.raises(InputError, match="shape"):
        Calibration(np.zeros((2, 2)), 0.05)


def test_it_keeps_its_own_copy_and_can_be_rebuilt_at_another_rate():
    scores = np.array([3.0, 1.0, 2.0])
    calibration = Calibration(scores, 0.25)
    assert scores.tolist() == [3, 1, 2]
    scores[:] = 0
    assert calibration.threshold == 3
    assert dataclasses.replace(calibration, reject_rate=0.5).threshold == 2
