import math
from dataclasses import replace
from decimal import Decimal, localcontext

import pytest

from grod.errors import InputError
from grod.theory import (
    Budget,
    Constants,
    learnability_bound,
    narrow_budget,
    parameter_count,
    wide_budget,
)

CONSTANTS = Constants(c0=0.3, c1=2, c2=5, alpha=2, beta=1.5, eta=1.1, lambda0=0.7, volume=3, k=4)
SIZES = {"key_size": 20, "hidden_size": 10**6, "tokens": 4, "classes": 2, "examples": 3}


def literal_log_bound(c, key_size, hidden_size, tokens, classes, examples, extra=0):
    c0, c1, c2, alpha, beta, eta, lambda0, volume, k = map(Decimal, vars(c).values())
    rate = c1 / key_size ** (2 * alpha - 1) + c2 / hidden_size**beta * (k * key_size) ** beta
    base = 1 - eta / (volume * lambda0) * tokens**2 * c0 * rate
    return ((classes + 1) ** (examples + 1) + extra) * base.ln()


def test_theorem_4s_budgets():
    assert narrow_budget(input_size=7) == Budget(7, 2, 1, 1, 4)
    assert wide_budget(input_size=2, classes=2) == Budget(30, 3, 3, 15, 30)
    # w = 3·(2·3·4 + 1) = 75, and K + 1 = 10.
    assert wide_budget(input_size=4, classes=9, tokens=3) == Budget(1500, 10, 10, 750, 1500)


def test_a_block_costs_what_berts_does_without_its_norms_and_attention_biases():
    budget = Budget(768, 12, 64, 64, 3072)
    one, none = (parameter_count(budget, depth, input_size=5, classes=2) for depth in (1, 0))
    assert one - none == 7_087_872 - 4 * 768 - 4 * 768


@pytest.mark.parametrize(("classifier", "extra"), [("maximum", 0), ("score", 1)])
@pytest.mark.parametrize(
    "change",
    [
        {},
        {"key_size": 2},  # ε is over a half.
        {"key_size": 10**9, "hidden_size": 10**30, "examples": 50},  # 1 − ε rounds to 1.
    ],
)
def test_the_bound_matches_long_arithmetic(classifier, extra, change):
    bound = learnability_bound(CONSTANTS, **SIZES | change, classifier=classifier)
    with localcontext(prec=80):
        expected = literal_log_bound(CONSTANTS, **SIZES | change, extra=extra)
    assert bound.log == pytest.approx(float(expected), rel=1e-11)
    assert bound.probability == pytest.approx(float(expected.exp()), rel=1e-9, abs=0)


def test_bounds_can_be_compared_where_even_their_logarithm_overflows():
    sizes = SIZES | {"examples": 5000}
    bound = learnability_bound(CONSTANTS, **sizes)
    assert (bound.probability, bound.log) == (0, -math.inf)
    assert bound.log_neg_log == pytest.approx(float((-literal_log_bound(CONSTANTS, **sizes)).ln()))


def test_too_small_a_budget_promises_nothing():
    bound = learnability_bound(CONSTANTS, **SIZES | {"hidden_size": 1})
    assert (bound.probability, bound.log_neg_log) == (0, math.inf)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: Budget(2, 0, 1, 1, 4), "heads must be a whole number"),
        (lambda: wide_budget(input_size=2.5, classes=2), "input_size must be a whole number"),
        (lambda: replace(CONSTANTS, alpha=0.5), "alpha must be a finite number above 0.5"),
        (lambda: replace(CONSTANTS, eta=1), "eta must be a finite number above 1"),
        (lambda: replace(CONSTANTS, c1=math.nan), "c1 must be a finite number"),
        (lambda: learnability_bound(CONSTANTS, **SIZES | {"tokens": 3}), "more than classes"),
        (lambda: learnability_bound(CONSTANTS, **SIZES, classifier="msp"), "'maximum' or"),
    ],
)
def test_values_outside_the_theorems_are_refused(call, message):
    with pytest.raises(InputError, match=message):
        call()
