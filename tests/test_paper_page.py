import json
from pathlib import Path

import numpy as np
import pytest
from scipy.stats import norm

from benchmarks.paper.intervals import interval, resampled_aurocs
from benchmarks.paper.tables import tables

ROOT = Path(__file__).resolve().parents[1]


def test_the_page_shows_the_recorded_results():
    results = json.loads((ROOT / "benchmarks/paper/results.json").read_text(encoding="utf-8"))
    page = (ROOT / "docs/research/paper.md").read_text(encoding="utf-8")
    assert (found := tables(results))
    assert [name for name, table in found.items() if table not in page] == []


def test_resampling_gives_the_known_spread_of_an_auroc_by_chance():
    rng = np.random.default_rng(0)
    low, high = interval(resampled_aurocs([rng.normal(size=400), rng.normal(size=300)]))
    mann_whitney_deviation = np.sqrt((400 + 300 + 1) / (12 * 400 * 300))
    assert high - low == pytest.approx(2 * 1.96 * mann_whitney_deviation, rel=0.1)


def test_resamples_average_the_sets_and_are_paired_between_methods():
    rng = np.random.default_rng(0)
    scores = [rng.normal(shift, size=500) for shift in (0, 1, 2)]
    aurocs = resampled_aurocs(scores)
    assert aurocs.mean() == pytest.approx(norm.cdf(np.array([1, 2]) / 2**0.5).mean(), abs=0.02)
    assert interval(aurocs - resampled_aurocs([np.exp(each) for each in scores])) == [0, 0]
