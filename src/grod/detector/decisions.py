"""One batch of answers, and the scorers that give them."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from typing import Any, Protocol

import numpy as np

from grod._util.arrays import chunks
from grod.detector.bank import UNASKED, UNKNOWN
from grod.embeddings import Embeddings


@dataclass(frozen=True, eq=False)
class Decisions:
    """The answers for N inputs. A scorer accepts every input, and a threshold then rejects some."""

    guesses: np.ndarray  # (N,), the likeliest known class
    confidences: np.ndarray  # (N,), its probability
    ood_scores: np.ndarray  # (N,), larger for inputs that are likelier to be unknown
    accepted: np.ndarray  # (N,)
    probabilities: np.ndarray  # (N, K) over the known classes, or (N, 0) where they are not kept
    marks: np.ndarray  # (N, K): a multi-label model's labels if it accepts, and otherwise (N, 0)

    @classmethod
    def of(
        cls, probabilities: np.ndarray, ood_scores: np.ndarray, multi_label: bool = False
    ) -> Decisions:
        best = cls.from_best(probabilities.argmax(axis=1), probabilities.max(axis=1), ood_scores)
        marks = probabilities >= 0.5 if multi_label else best.marks
        return replace(best, probabilities=probabilities, marks=marks)

    @classmethod
    def from_best(
        cls, guesses: np.ndarray, confidences: np.ndarray, ood_scores: np.ndarray
    ) -> Decisions:
        accepted, none = np.ones(len(guesses), bool), np.empty((len(guesses), 0))
        return cls(guesses, confidences, ood_scores, accepted, none, none.astype(bool))

    @classmethod
    def join(cls, parts: Iterable[Decisions]) -> Decisions:
        listed = list(parts) or [cls.from_best(np.empty(0, int), np.empty(0), np.empty(0))]
        listed = [part for part in listed if len(part)] or listed[:1]
        columns = zip(*(vars(part).values() for part in listed), strict=True)
        return cls(*map(np.concatenate, columns))

    def __len__(self) -> int:
        return len(self.guesses)

    def take(self, rows: Any) -> Decisions:
        return Decisions(*(array[rows] for array in vars(self).values()))

    def replacing(self, rows: np.ndarray, others: Decisions) -> Decisions:
        """With the others in the places of these rows."""
        order = np.arange(len(self))
        order[rows] = len(self) + np.arange(len(others))
        return Decisions.join([self, others]).take(order)

    def best_only(self) -> Decisions:
        """Without the other classes' probabilities, which many rows of many classes make large."""
        return self if self.multi_label else replace(self, probabilities=np.empty((len(self), 0)))

    @property
    def multi_label(self) -> bool:
        return bool(self.marks.shape[1])

    @property
    def given(self) -> np.ndarray:
        """(N, K): the labels that a multi-label model gives, which are none to an unknown input."""
        return self.marks & self.accepted[:, None]

    def wrong(self, classes: np.ndarray, marks: np.ndarray | None = None) -> np.ndarray:
        """(N,): whether each answer would be wrong if accepted. The truth is as in a `Bank`."""
        if marks is None:
            return self.guesses != classes
        return (classes == UNKNOWN) | ((self.marks != marks) & (marks != UNASKED)).any(axis=1)

    @property
    def classes(self) -> np.ndarray:
        """(N,): the class that each input is routed to, or UNKNOWN."""
        return np.where(self.accepted, self.guesses, UNKNOWN)

    @property
    def rejected(self) -> np.ndarray:
        return ~self.accepted

    @property
    def finite(self) -> np.ndarray:
        return np.isfinite(self.ood_scores + self.confidences)


class Scorer(Protocol):
    @property
    def name(self) -> str: ...

    @property
    def settings(self) -> dict[str, Any]:
        """As JSON. With `tensors`, it is all that a saved model keeps."""

    @property
    def tensors(self) -> Mapping[str, np.ndarray]: ...

    def score(self, embeddings: Embeddings) -> Decisions: ...


def score_all(scorer: Scorer, embeddings: Embeddings, best_only: bool = False) -> Decisions:
    """Any number of rows, a chunk at a time."""
    rows = len(embeddings["top"]) if embeddings else 0
    parts = (scorer.score(embeddings.take(each)) for each in chunks(rows))
    return Decisions.join(map(Decisions.best_only, parts) if best_only else parts)
