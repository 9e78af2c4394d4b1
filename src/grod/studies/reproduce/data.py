"""A protocol's rows: the same ones for every method and seed."""

from __future__ import annotations

import logging
from collections import Counter
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from grod.data import Examples, check_trainable
from grod.studies.reproduce.protocols import Protocol
from grod.studies.reproduce.public_sets import PublicSet
from grod.studies.run import Benchmark
from grod.traffic.evaluation import sort_test_rows
from grod.training.split import Split

log = logging.getLogger(__name__)

# Held out of the training rows of a data set that has no validation split.
MOST_HELD_OUT_ROWS, LARGEST_HELD_OUT_SHARE = 1000, 0.1


@dataclass(frozen=True)
class TaskData:
    split: Split
    test: Benchmark
    # Where a full-scale run was given other data than the published sets.
    shortfalls: list[str]


def load(protocol: Protocol, root: Path | None) -> TaskData:
    known, sizes, shortfalls = protocol.known, protocol.sizes, []

    def read(public_set: PublicSet, split: str, labelled: bool = True) -> Examples:
        examples = public_set.read(split, root, labelled)
        expected = public_set.rows.get(split, len(examples))
        if protocol.scale == "paper" and len(examples) != expected:
            shortfalls.append(
                f"The {split} split of {public_set.title} has {len(examples):,} rows here, and "
                f"{expected:,} as published."
            )
            log.warning(shortfalls[-1])
        return examples

    pool = read(known, "train")
    if protocol.test_split != "val" and known.has("val", root):
        validation = sample(read(known, "val"), sizes.validation)
    else:
        most = sizes.validation or MOST_HELD_OUT_ROWS
        validation, pool = _draw(pool, min(most, max(1, int(LARGEST_HELD_OUT_SHARE * len(pool)))))
    train = sample(pool, sizes.train)
    check_trainable(train)

    labels = sorted(set(train.labels))
    validation = sort_test_rows(validation, labels, None)[0]
    test = sample(read(known, protocol.test_split), sizes.test)
    tested, classes, _, unseen = sort_test_rows(test, labels, None)
    ood = {
        each.name: sample(read(each.public_set, each.split, labelled=False), sizes.unknown)
        for each in protocol.unknowns
    }
    # The paper's metrics need no threshold, so no row is spent on one.
    split = Split.of(train, validation, validation.subset([]), named=True)
    return TaskData(split, Benchmark(tested, classes, ood, unseen), shortfalls)


def sample(examples: Examples, count: int | None) -> Examples:
    """At most `count` rows, as evenly over the classes as their sizes allow."""
    return examples if count is None else _draw(examples, count)[0]


def _draw(examples: Examples, count: int) -> tuple[Examples, Examples]:
    """The drawn rows and the others, each in its original order."""
    seen: Counter[str] = Counter()
    turns = {}
    for row in np.random.default_rng(0).permutation(len(examples)).tolist():
        turns[row] = seen[examples.labels[row]]
        seen[examples.labels[row]] += 1
    order = sorted(turns, key=turns.__getitem__)
    return examples.subset(sorted(order[:count])), examples.subset(sorted(order[count:]))
