"""The data of a comparison, and the classes held out when it has no unknown inputs."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from grod.data import Examples, match_labels
from grod.data.cells import counted
from grod.errors import InputError, option
from grod.preparation import Preparation
from grod.training.sets import read_with

HELD_OUT = "held-out classes"
HELD_OUT_SHARE = 0.25
FEWEST_CLASSES = 3


@dataclass(frozen=True)
class StudyData:
    train: Examples
    test: Examples
    ood: Mapping[str, Examples] = field(default_factory=dict)
    validation: Examples | None = None
    outliers: Examples | None = None

    def labels(self, unknown_label: str | None) -> list[str]:
        """The known classes, in the order that training gives them."""
        names = sorted(set(self.train.labels))
        marks = match_labels(names, [] if unknown_label is None else [unknown_label])
        return [name for name, mark in zip(names, marks, strict=True) if mark < 0]

    def has_unknowns(self, unknown_label: str | None) -> bool:
        marked = unknown_label is not None and 0 in match_labels(self.test.labels, [unknown_label])
        return bool(self.ood) or marked

    def classes_to_hold_out(self, unknown_label: str | None) -> list[str]:
        """A quarter of the classes that have test rows: the same ones for every run."""
        labels = self.labels(unknown_label)
        tested = sorted(set(match_labels(self.test.labels, labels)) - {-1})
        if len(tested) < FEWEST_CLASSES:
            raise InputError(
                f"Without {option('ood')}, some classes are held out as unknowns. That takes at "
                f"least {FEWEST_CLASSES} classes, and {self.train.source} and {self.test.source} "
                f"share {counted(len(tested), 'class')}. Pass unknown inputs with "
                f"{option('ood', 'NAME=DATA')}."
            )
        count = round(HELD_OUT_SHARE * len(tested))
        return sorted(labels[i] for i in np.random.default_rng(0).permutation(tested)[:count])

    def holding_out(self, classes: Sequence[str]) -> StudyData:
        """No run sees these classes, and their test rows become a set of unknowns."""
        if not classes:
            return self

        def part(examples: Examples, held: bool) -> Examples:
            matches = match_labels(examples.labels, classes)
            return examples.subset(i for i, match in enumerate(matches) if (match >= 0) == held)

        return replace(
            self,
            train=part(self.train, False),
            test=part(self.test, False),
            validation=None if self.validation is None else part(self.validation, False),
        ).with_unknowns(HELD_OUT, part(self.test, True))

    def read_with(self, preparation: Preparation) -> StudyData:
        read = preparation.read_examples
        ood = {name: read(examples) for name, examples in self.ood.items()}
        others = read_with(preparation, self.validation, self.outliers)
        return StudyData(read(self.train), read(self.test), ood, *others)

    def with_unknowns(self, name: str, examples: Examples) -> StudyData:
        while name in self.ood:
            name += " (test)"
        return replace(self, ood={**self.ood, name: examples})
