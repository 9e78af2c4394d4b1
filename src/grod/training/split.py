"""Divide examples into training, validation and calibration rows."""

from __future__ import annotations

import logging
from collections import Counter, defaultdict
from dataclasses import dataclass, replace

import numpy as np

from grod.data import Examples
from grod.data.joining import UNKNOWN_LABEL, digests_of, join_examples
from grod.data.label_sets import names_in
from grod.detector.calibration import rows_needed

log = logging.getLogger(__name__)

CALIBRATION_SHARE, LARGEST_CALIBRATION_SHARE, MOST_CALIBRATION_ROWS = 0.1, 0.25, 1000
VALIDATION_SHARE, MOST_VALIDATION_ROWS = 0.1, 500
# From this many optional outliers on, every third is kept out of training to weigh the score.
FEWEST_OUTLIERS_TO_DIVIDE = 15


@dataclass(frozen=True)
class Split:
    train: Examples
    validation: Examples  # chooses the checkpoint
    calibration: Examples  # takes no part in training
    outliers: Examples  # real unknowns to train on
    withheld: Examples  # real unknowns that only the score sees
    named: bool = False  # whether the validation and calibration rows were given apart

    @classmethod
    def of(cls, train: Examples, validation: Examples, calibration: Examples, named: bool) -> Split:
        return cls(train, validation, calibration, train.subset([]), train.subset([]), named)

    def parts(self) -> dict[str, Examples]:
        """Those that have rows, by name."""
        return {k: part for k, part in vars(self).items() if isinstance(part, Examples) and part}

    def keeping_the_last_epoch(self) -> Split:
        held = join_examples([self.validation, self.calibration])
        return replace(self, validation=held.subset([]), calibration=held)

    def withholding_outliers(self) -> Split:
        count = len(self.outliers)
        if count < FEWEST_OUTLIERS_TO_DIVIDE or UNKNOWN_LABEL in self.calibration.labels:
            return self
        taught = self.outliers.subset(i for i in range(count) if i % 3)
        return replace(self, outliers=taught, withheld=self.outliers.subset(range(0, count, 3)))


def split_examples(
    data: Examples, given: Examples | None, reject_rate: float, seed: int, validate: bool = True
) -> Split:
    """Hold rows out of `data`, or divide the `given` validation rows between the two uses."""
    rng = np.random.default_rng(seed)
    needed = rows_needed(reject_rate) if reject_rate else 0
    if given is not None and np.isin(digests_of(given), digests_of(data)).all():
        log.warning(f"Every row of {given.source} is a training row, so others are held out.")
    elif given is not None:
        return _divide_given(data, given, needed, rng, validate)
    count = len(data)
    calibration_rows = min(round(CALIBRATION_SHARE * count), MOST_CALIBRATION_ROWS)
    calibration_rows = max(calibration_rows, min(needed, int(LARGEST_CALIBRATION_SHARE * count)))
    validation_rows = min(round(VALIDATION_SHARE * count), MOST_VALIDATION_ROWS) if validate else 0
    groups = _duplicates(data)
    calibration, rest = _draw(groups, data, calibration_rows, rng, leave_each_class=True)
    validation, rest = _draw(rest, data, validation_rows, rng, leave_each_class=True)
    train, held, calibrating = (data.subset(_rows(p)) for p in (rest, validation, calibration))
    return Split.of(train, held, calibrating, named=False)


def hold_out(
    examples: Examples, families: np.ndarray, rows: np.ndarray, count: int, seed: int
) -> np.ndarray:
    """Up to `count` of these `rows`, in whole `families` (N,) and from each class in proportion."""
    groups = defaultdict(list)
    for row in rows.tolist():
        groups[families[row]].append(row)
    rng = np.random.default_rng(seed)
    drawn, _ = _draw([*groups.values()], examples, count, rng, leave_each_class=False)
    return np.array(_rows(drawn), dtype=int)


def _divide_given(
    data: Examples, given: Examples, needed: int, rng: np.random.Generator, validate: bool
) -> Split:
    trained_on = set(digests_of(data).tolist())
    fresh: list[list[int]] = []
    repeated: list[list[int]] = []
    for group in _duplicates(given):
        (repeated if digests_of(given)[group[0]] in trained_on else fresh).append(group)
    if repeated:
        log.warning(
            f"{len(_rows(repeated))} rows of {given.source} are also training rows, so they take "
            "no part in setting the threshold."
        )
    count = len(_rows(fresh))
    wanted = max(count // 2, min(needed, count)) if validate else count
    calibration, rest = _draw(fresh, given, wanted, rng, leave_each_class=False)
    validation = given.subset(_rows(rest + repeated))
    return Split.of(data, validation, given.subset(_rows(calibration)), named=True)


def _duplicates(examples: Examples) -> list[list[int]]:
    groups = defaultdict(list)
    for i, digest in enumerate(digests_of(examples).tolist()):
        groups[digest].append(i)
    return list(groups.values())


def _draw(
    groups: list[list[int]],
    examples: Examples,
    wanted: int,
    rng: np.random.Generator,
    leave_each_class: bool,
) -> tuple[list[list[int]], list[list[int]]]:
    """Draw whole groups, up to `wanted` rows, from each class in proportion to its size."""
    labels, by_class = examples.labels, defaultdict(list)

    def classes_of(rows: list[int]) -> Counter[str]:
        if examples.multi_label:
            return Counter(name for row in rows for name in names_in(labels[row]))
        return Counter(labels[row] for row in rows)

    for i in rng.permutation(len(groups)):
        by_class[labels[groups[i][0]]].append(i)
    # Spread each class evenly over [0, 1): every prefix of that order is then in proportion.
    places = {}
    for members in by_class.values():
        offset = rng.random()
        places.update({i: (n + offset) / len(members) for n, i in enumerate(members)})
    remaining, drawn, rest = classes_of(_rows(groups)), [], []
    for i in sorted(places, key=places.__getitem__):
        own = classes_of(groups[i])
        empties_a_class = any(remaining[name] == count for name, count in own.items())
        if len(groups[i]) > wanted or (leave_each_class and empties_a_class):
            rest.append(groups[i])
            continue
        drawn.append(groups[i])
        wanted -= len(groups[i])
        remaining.subtract(own)
    return drawn, rest


def _rows(groups: list[list[int]]) -> list[int]:
    return sorted(row for group in groups for row in group)
