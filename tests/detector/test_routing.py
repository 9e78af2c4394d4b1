import numpy as np
import pytest
from scipy.stats import beta

from grod.detector.routing import error_bounds, safest_threshold
from grod.errors import InputError


def traffic(seed, rows=300):
    """The chance of being wrong is half the risk, so routing up to t is wrong in t / 4."""
    rng = np.random.default_rng(seed)
    risk = rng.random(rows)
    return risk, rng.random(rows) < risk / 2


@pytest.mark.parametrize("seed", range(10))
def test_on_average_it_routes_the_most_rows_that_the_formula_allows(seed):
    risk, wrong = traffic(seed)
    risk = risk.round(2)  # with ties
    allowed = [t for t in risk if (wrong[risk <= t].sum() + 1) / ((risk <= t).sum() + 1) <= 0.15]
    assert safest_threshold(risk, wrong, 0.15, None) == max(allowed)


def test_the_upper_limit_is_clopper_and_pearsons():
    found = error_bounds(np.array([0, 3, 5]), np.array([22, 80, 5]), 0.9)
    assert found == pytest.approx([1 - 0.1 ** (1 / 22), beta.ppf(0.9, 4, 77), 1])


def test_the_bounds_hold_over_many_samples():
    def true_errors(confidence):
        for seed in range(300):
            try:
                yield safest_threshold(*traffic(seed), 0.15, confidence) / 4
            except InputError:
                yield 0.0

    assert np.mean(list(true_errors(None))) == pytest.approx(0.15, abs=0.01)
    strict = np.array(list(true_errors(0.9)))
    assert np.mean(strict > 0.15) <= 0.1
    assert np.median(strict) > 0.08


@pytest.mark.parametrize(
    ("wrong", "confidence", "said"),
    [
        ([False] * 4, None, r"can reach is 0\.2\. About 5 more"),
        ([False] * 10, 0.9, r"can reach is 0\.21\. About 12 more"),
        ([True, False] * 30, None, "would not help"),
    ],
)
def test_a_bound_out_of_reach_says_what_can_be_had(wrong, confidence, said):
    with pytest.raises(InputError, match=said):
        safest_threshold(np.arange(len(wrong), dtype=float), np.array(wrong), 0.1, confidence)
