from collections import Counter

import numpy as np
import pytest

from grod.data import examples_from_lists
from grod.training.split import split_examples


def parts(split):
    return split.train, split.validation, split.calibration


def numbered(sizes, start=0):
    labels = [f"class {k}" for k, size in enumerate(sizes) for _ in range(size)]
    return examples_from_lists([f"text {start + i}" for i in range(len(labels))], labels)


@pytest.mark.parametrize("seed", range(30))
def test_every_row_has_one_use_and_duplicates_stay_together(seed):
    rng = np.random.default_rng(seed)
    count = rng.integers(2, 300)
    texts = [rng.choice([f"text {n}", f" TEXT  {n}"]) for n in rng.integers(0, count, count)]
    data = examples_from_lists(texts, rng.integers(0, rng.integers(2, 40), count))
    split = split_examples(data, None, 0.05, seed)
    assert sorted(row for part in parts(split) for row in part.rows) == data.rows
    distinct = [{text.split()[1] for text in part.inputs} for part in parts(split)]
    assert sum(map(len, distinct)) == len(set.union(*distinct))
    assert set(split.train.labels) == set(data.labels)


def test_classes_are_held_out_in_proportion():
    split = split_examples(numbered([700, 200, 100]), None, 0.05, 0)
    for part in (split.validation, split.calibration):
        counts = Counter(part.labels)
        assert [counts[f"class {k}"] for k in range(3)] == pytest.approx([70, 20, 10], abs=1)


@pytest.mark.parametrize(
    ("rows", "rate", "held"),
    [(100, 0.05, 19), (600, 0.01, 99), (40, 0.05, 10), (20000, 0.05, 1000)],
)
def test_enough_rows_calibrate_for_the_rate_if_they_can_be_spared(rows, rate, held):
    assert len(split_examples(numbered([rows // 2] * 2), None, rate, 0).calibration) == held


def test_given_validation_rows_that_were_trained_on_never_calibrate(caplog):
    data, given = numbered([50, 50]), numbered([50, 50], start=80)
    split = split_examples(data, given, 0.05, 0)
    assert split.train is data
    assert len(split.calibration) == 40
    assert not set(split.calibration.inputs) & {*data.inputs, *split.validation.inputs}
    assert "20 rows" in caplog.text
