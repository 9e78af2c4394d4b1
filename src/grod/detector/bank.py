"""The embeddings of every labelled row."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np

from grod.data import match_labels
from grod.data.label_sets import match_label_sets
from grod.data.near_copies import near_copy_groups
from grod.embeddings import Embeddings

# The class of a real unknown. As an index it is the last column of the votes.
UNKNOWN = -1
# With several labels a row, the class of every known row, and the mark for a label that is newer.
KNOWN, UNASKED = 0, -1
# The mean of fewer rows leans toward each of them, which would raise their left-out scores.
FEWEST_FOR_MEAN = 2000


def no_digests() -> np.ndarray:
    return np.empty(0, np.int64)


def match_truth(
    given: Sequence[str], labels: Sequence[str], multi_label: bool
) -> tuple[np.ndarray, np.ndarray | None]:
    """The `classes` and `marks` of rows that were `given` these labels, or label sets."""
    if not multi_label:
        return np.array(match_labels(given, labels), dtype=np.int64), None
    known, marks = match_label_sets(given, labels)
    return np.where(known, KNOWN, UNKNOWN), marks.astype(np.int8)


@dataclass(frozen=True, eq=False)
class Bank:
    labels: list[str]  # the classes' names
    classes: np.ndarray  # (N,), an index into `labels`, or UNKNOWN
    embeddings: Embeddings
    digests: np.ndarray  # (N,), equal within a group of duplicates
    previews: list[dict[str, Any]]  # each row's number, file and origin, and any kept content
    # Every input that the encoder or the head learnt from, even if its row has since been removed.
    training_digests: np.ndarray
    view_weights: Mapping[str, float]  # each view's share of a squared distance
    # (N, W), which near-copies share. Zeros stand for a row whose input is not known any more.
    fingerprints: np.ndarray
    # The classes whose name counts as one more example, and those names' embeddings.
    names: list[str] = field(default_factory=list)
    name_embeddings: Embeddings = field(default_factory=Embeddings)
    # Classes that unlabelled rows were guessed for, and those rows' sums, which move the names.
    guessed: list[str] = field(default_factory=list)
    guesses: Embeddings = field(default_factory=Embeddings)
    # Texts on other subjects. They are kept while declared classes have hardly any rows, and then
    # show what texts are like in general, and how far away an unknown input lies.
    unrelated: Embeddings = field(default_factory=Embeddings)
    # The digests of the rows that a model without them would reject as unreadable.
    unreadable: np.ndarray = field(default_factory=no_digests)
    # (N, K) of 1, 0 or UNASKED, if a row may have several labels. `classes` then tell only KNOWN
    # from UNKNOWN.
    marks: np.ndarray | None = None
    of_images: bool = False

    def __len__(self) -> int:
        return len(self.classes)

    @property
    def origin_at_mean(self) -> bool:
        """An image of no class lies near the mean of all images. A text lies nearer to zero."""
        suits = self.of_images and self.marks is None
        return suits and len(np.unique(self.families)) >= FEWEST_FOR_MEAN

    @property
    def trained(self) -> np.ndarray:
        """(N,): whether the encoder trained on the row."""
        return np.isin(self.digests, self.training_digests)

    @property
    def class_sizes(self) -> np.ndarray:
        return self.sizes_among(slice(None))

    def sizes_among(self, rows: Any) -> np.ndarray:
        """(K,): how many of these rows have each class."""
        if self.marks is not None:
            return (self.marks[rows] == 1).sum(axis=0)
        classes = self.classes[rows]
        return np.bincount(classes[classes != UNKNOWN], minlength=len(self.labels))

    def having(self, index: int) -> np.ndarray:
        """(N,): whether each row has this class."""
        return self.classes == index if self.marks is None else self.marks[:, index] == 1

    def match(self, given: Sequence[str]) -> tuple[np.ndarray, np.ndarray | None]:
        return match_truth(given, self.labels, self.marks is not None)

    @property
    def named_classes(self) -> np.ndarray:
        index = {name: i for i, name in enumerate(self.labels)}
        return np.array([index[name] for name in self.names], dtype=int)

    @cached_property
    def groups(self) -> tuple[np.ndarray, np.ndarray]:
        """The first row (G,) of each group of duplicates, and each row's group (N,)."""
        return np.unique(self.digests, return_index=True, return_inverse=True)[1:]

    @cached_property
    def families(self) -> np.ndarray:
        """(N,): the first row that each is a near-copy or a duplicate of."""
        return near_copy_groups(self.fingerprints, self.digests)

    def families_with(self, fingerprints: np.ndarray, digests: np.ndarray) -> np.ndarray:
        """`families` of these rows followed by others. One below N has a row of the bank."""
        joined = np.vstack([self.fingerprints, fingerprints])
        return near_copy_groups(joined, np.append(self.digests, digests))

    def is_trained_on(self, families: np.ndarray, digests: np.ndarray) -> np.ndarray:
        """Whether the encoder saw each of the last rows of `families`, or a near-copy of it."""
        own, theirs = families[: len(self)], families[len(families) - len(digests) :]
        return np.isin(digests, self.training_digests) | np.isin(theirs, own[self.trained])

    @property
    def origins(self) -> list[str]:
        """Where each row's label came from."""
        return [preview.get("origin", "") for preview in self.previews]

    def find(self, digests: np.ndarray) -> np.ndarray:
        """For each digest, the first row that has it, or -1."""
        if not len(self):
            return np.full(len(digests), -1)
        first = self.groups[0]
        rows = first[np.searchsorted(self.digests[first], digests).clip(max=len(first) - 1)]
        return np.where(self.digests[rows] == digests, rows, -1)

    def take(self, rows: np.ndarray) -> Bank:
        return replace(
            self,
            classes=self.classes[rows],
            embeddings=self.embeddings.take(rows),
            digests=self.digests[rows],
            fingerprints=self.fingerprints[rows],
            previews=[self.previews[i] for i in rows],
            marks=None if self.marks is None else self.marks[rows],
        )

    def joined(self, other: Bank) -> Bank:
        """These rows and then the other's, whose labels begin with ours."""
        marks = self.with_labels(other.labels).marks
        return replace(
            self,
            marks=None if marks is None or other.marks is None else np.vstack([marks, other.marks]),
            labels=other.labels,
            classes=np.concatenate([self.classes, other.classes]),
            embeddings=Embeddings.join([self.embeddings, other.embeddings]),
            digests=np.concatenate([self.digests, other.digests]),
            fingerprints=np.vstack([self.fingerprints, other.fingerprints]),
            previews=self.previews + other.previews,
            unreadable=np.union1d(self.unreadable, other.unreadable),
        )

    def with_labels(self, labels: list[str]) -> Bank:
        """With more classes, in any order. No known row has been asked about the new ones."""
        places = np.array([*match_labels(self.labels, labels), UNKNOWN])
        if self.marks is None:
            return replace(self, labels=labels, classes=places[self.classes])
        marks = np.zeros((len(self), len(labels)), np.int8)
        marks[self.classes != UNKNOWN] = UNASKED
        marks[:, places[:-1]] = self.marks
        return replace(self, labels=labels, marks=marks)

    def only_having(self, chosen: np.ndarray) -> np.ndarray:
        """(N,): whether a row has one of the `chosen` classes (K,), and no other."""
        if self.marks is None:
            return np.append(chosen, False)[self.classes]
        given = self.marks == 1
        return given[:, chosen].any(axis=1) & ~given[:, ~chosen].any(axis=1)

    def relabelled(self, names: Sequence[str | None]) -> Bank:
        """Give each class a new name. Equal names merge, and None makes its rows unknowns."""
        labels = [name for name in dict.fromkeys(names) if name is not None]
        index = {name: i for i, name in enumerate(labels)}
        new = np.array([UNKNOWN if name is None else index[name] for name in names] + [UNKNOWN])
        unnamed = replace(self, names=[], name_embeddings=Embeddings())
        owners = new[[self.labels.index(name) for name in self.guessed]]
        guessed, guesses = (
            [labels[k] for k in owners if k != UNKNOWN],
            self.guesses.take(owners >= 0),
        )
        bank = replace(unnamed, labels=labels, guessed=guessed, guesses=guesses)
        if self.marks is None:
            return replace(bank, classes=new[self.classes])
        classes = np.where(self.only_having(new[:-1] == UNKNOWN), UNKNOWN, self.classes)
        marks = np.zeros((len(self), len(labels)), np.int8)
        for k in range(len(labels)):
            merged = self.marks[:, new[:-1] == k]
            marks[:, k] = np.where((merged == 1).any(axis=1), 1, merged.min(axis=1))
        marks[classes == UNKNOWN] = 0
        return replace(bank, classes=classes, marks=marks)
