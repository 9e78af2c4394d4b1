import math

import numpy as np
import pytest

from grod.errors import InputError
from grod.metrics import ood_metrics


def test_worked_example():
    metrics = ood_metrics(np.arange(1, 11) / 10, [0.35, 0.85, 1.1, 1.2, 1.3])
    expected = {
        "auroc": 0.82,
        "aupr_in": 0.8820,
        "aupr_out": 0.8047,
        "fpr95_ood_positive": 0.70,
        "fpr95_id_positive": 0.40,
    }
    assert metrics == pytest.approx(expected, abs=5e-5)


def test_matches_openood_on_its_own_scores(shared):
    with np.load(shared / "reference" / "openood_scores.npz") as reference:
        unknown = reference["test_labels"] < 0
        names = [key.removeprefix("metrics_") for key in reference if key.startswith("metrics_")]
        assert len(names) == 13
        for name in names:
            scores = -reference[f"score_{name}"]
            metrics = ood_metrics(scores[~unknown], scores[unknown])
            ours = [metrics[key] for key in ("fpr95_ood_positive", "auroc", "aupr_in", "aupr_out")]
            assert ours == pytest.approx(reference[f"metrics_{name}"][:4], abs=1e-9), name


@pytest.mark.parametrize("seed", range(20))
def test_matches_the_definitions_with_ties(seed):
    rng = np.random.default_rng(seed)
    known, unknown = (rng.integers(low, 30, size=rng.integers(1, 80)) for low in (0, 8))
    pairs = unknown[:, None] - known
    catches = max(t for t in unknown if (unknown >= t).mean() >= 0.95)
    accepts = min(t for t in known if (known <= t).mean() >= 0.95)
    metrics = ood_metrics(known, unknown)
    assert metrics["auroc"] == pytest.approx((pairs > 0).mean() + (pairs == 0).mean() / 2)
    assert metrics["fpr95_ood_positive"] == pytest.approx((known >= catches).mean())
    assert metrics["fpr95_id_positive"] == pytest.approx((unknown <= accepts).mean())


def test_the_first_point_at_95_percent_counts_even_on_a_straight_stretch():
    metrics = ood_metrics(np.arange(100), np.arange(100))
    assert metrics["fpr95_ood_positive"] == metrics["fpr95_id_positive"] == 0.95


def test_an_infinite_score_is_the_strangest():
    assert ood_metrics([1, 3], [2, math.inf]) == ood_metrics([1, 3], [2, 4])


@pytest.mark.parametrize(
    ("known", "unknown", "message"),
    [([], [1], "one known"), ([1], [[1]], "one unknown"), ([1], [2, math.nan], "unknown row 2")],
)
def test_bad_scores_are_refused(known, unknown, message):
    with pytest.raises(InputError, match=message):
        ood_metrics(known, unknown)
