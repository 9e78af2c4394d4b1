"""Frozen, `ce` and `grod` on validation rows. A seed draws the training rows too."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any
from unittest.mock import patch

import pyarrow.parquet as pq

from benchmarks.harness import Setup
from benchmarks.tuning.judging import SEEDS, fit, judge, read, sample
from grod._util.processes import ProcessGroup
from grod.data import Examples, examples_from_lists
from grod.options import FROZEN, Options
from grod.training import fitting
from grod.training.backbones import Candidate
from grod.training.choosing import choose_method

METHODS = (FROZEN, "ce", "grod")
# Ekman's six emotions, as GoEmotions' authors group their labels.
EKMAN = {
    "anger": "anger annoyance disapproval",
    "disgust": "disgust",
    "fear": "fear nervousness",
    "joy": "joy amusement approval excitement gratitude love optimism relief pride admiration "
    "desire caring",
    "sadness": "sadness disappointment embarrassment grief remorse",
    "surprise": "surprise realization confusion curiosity",
}
JUDGED_ROWS = 1000

Sets = tuple[Examples, Examples, Examples]  # to train on, known and unknown


def _intents(setup: Setup) -> Sets:
    train, known, unknown = (
        read(setup, f"banking77_oos/{part}") for part in ("train", "val", "id_oos_val")
    )
    return train, known, unknown


def _emotions(setup: Setup) -> Sets:
    """The comments that have one of the six emotions and no other label."""
    groups = {name: group for group, names in EKMAN.items() for name in names.split()}

    def with_one(part: str) -> Examples:
        rows = pq.read_table(setup.file(f"goemotions/{part}")).to_pylist()
        found = [(row["text"], {groups.get(name) for name in row["labels"]}) for row in rows]
        single = [(text, *own) for text, own in found if len(own) == 1 and None not in own]
        return examples_from_lists(*map(list, zip(*single, strict=True)))

    known = sample(with_one("val"), JUDGED_ROWS, seed=0)
    return with_one("train"), known, read(setup, "clinc_banking_oos/ood_oos_val")


def _objects(setup: Setup) -> Sets:
    """CIFAR-100 has no validation split, so the last of its shuffled training rows serve."""
    rows = read(setup, "cifar100/train")
    train, known = range(len(rows))[:-JUDGED_ROWS], range(len(rows))[-JUDGED_ROWS:]
    return rows.subset(train), rows.subset(known), read(setup, "cifar10/val")


@dataclass(frozen=True)
class Task:
    title: str
    sets: Callable[[Setup], Sets]
    sizes: tuple[int, ...]


TASKS = {
    "intents": Task("Intents", _intents, (500, 2000, 5894)),
    "emotions": Task("Emotions", _emotions, (500, 2000, 8000)),
    "images": Task("Images", _objects, (500, 2000, 4000)),
}


def run(setup: Setup, task: str, rows: int, method: str, seed: int) -> dict[str, Any]:
    """With what `auto` goes by: its first choice, and whether the held-out rows confirm tuning."""
    train, known, unknown = TASKS[task].sets(setup)
    train, gains, measure = sample(train, rows, seed), [], fitting.gain_over_frozen

    def noted(*arguments: Any) -> Any:
        gains.append(measure(*arguments))
        return gains[-1]

    with patch.object(fitting, "gain_over_frozen", noted):
        found = judge(fit(setup, train, method=method, seed=seed), known, unknown)
    if method != FROZEN:
        return found | {"pays": gains[0].pays}
    candidate = Candidate.load(train, Options(), ProcessGroup.join(None))
    return found | {"first_choice": choose_method(candidate, len(train))[0]}


RUNS = {
    f"grid:{name}:{rows}:{seed}:{method}": partial(
        run, task=name, rows=rows, method=method, seed=seed
    )
    for name, task in TASKS.items()
    for rows in task.sizes
    for seed in SEEDS
    for method in METHODS
}
