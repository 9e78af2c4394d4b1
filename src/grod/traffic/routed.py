"""How much of a mixed sample is routed, and how much of that wrongly."""

from __future__ import annotations

import warnings
from dataclasses import dataclass
from typing import Any

import numpy as np

from grod.data import Examples
from grod.detector.bank import UNKNOWN
from grod.detector.decisions import Decisions
from grod.detector.routing import error_interval
from grod.model.model import offered_classes


@dataclass(frozen=True)
class Share:
    count: int
    total: int

    @property
    def value(self) -> float | None:
        return self.count / self.total if self.total else None

    @property
    def interval(self) -> list[float] | None:
        """Wilson's 95% interval."""
        return [*map(float, error_interval(self.count, self.total))] if self.total else None


@dataclass(frozen=True, eq=False)
class Evaluated:
    """Labelled examples, and a model's decisions on them."""

    examples: Examples
    decisions: Decisions
    classes: np.ndarray  # (N,), the true index in the model's labels, or UNKNOWN
    features: np.ndarray  # (N, d), the `top` view
    marks: np.ndarray | None = None  # (N, K) of bool, the true labels for a multi-label model

    def take(self, rows: np.ndarray) -> Evaluated:
        parts = self.examples.subset(rows), self.decisions.take(rows)
        marks = None if self.marks is None else self.marks[rows]
        return Evaluated(*parts, self.classes[rows], self.features[rows], marks)

    @property
    def wrong(self) -> np.ndarray:
        """Whether each row is wrong, were it routed."""
        return self.decisions.wrong(self.classes, self.marks)

    @property
    def shares(self) -> dict[str, Share]:
        accepted = self.decisions.accepted
        routed, right = int(accepted.sum()), int((accepted & ~self.wrong).sum())
        return {
            "routed": Share(routed, len(accepted)),
            "wrong_among_routed": Share(routed - right, routed),
            "known_routed_right": Share(right, int((self.classes != UNKNOWN).sum())),
        }

    @property
    def label_shares(self) -> dict[str, Share]:
        """After rejection. Every label that an unknown row is given is wrong."""
        assert self.marks is not None
        given = self.decisions.given
        count, right = int(given.sum()), int((given & self.marks).sum())
        return {
            "wrong_among_given": Share(count - right, count),
            "recall": Share(right, int(self.marks.sum())),
        }

    def summary(self) -> dict[str, Any]:
        """The `traffic` of `grod evaluate --json`."""
        routed, unknown = self.decisions.accepted, self.classes == UNKNOWN
        return {
            "rows": len(self.classes),
            **{name: share.value for name, share in self.shares.items()},
            "accuracy": float(np.mean(np.where(routed, ~self.wrong, unknown))),
            **(self._class_figures() if self.marks is None else {}),
            "intervals": {name: share.interval for name, share in self.shares.items()},
            "unknown_rows": int(unknown.sum()),
            "unknown_routed": int((routed & unknown).sum()),
            "misrouted": int((routed & self.wrong & ~unknown).sum()),
        }

    def _class_figures(self) -> dict[str, float]:
        from sklearn.metrics import f1_score, matthews_corrcoef

        pair = self.classes, self.decisions.classes
        with warnings.catch_warnings(action="ignore"):  # about having few rows for each class
            macro_f1, mcc = f1_score(*pair, average="macro"), matthews_corrcoef(*pair)
        return {"macro_f1": float(macro_f1), "mcc": float(mcc)}


def measure_alternatives(probabilities: np.ndarray, classes: np.ndarray) -> dict[str, Any]:
    """How often "did you mean" is offered for known rows, and how often it holds their class."""
    offers = [offered_classes(row) for row in probabilities]
    covered = np.array([k in offer for k, offer in zip(classes.tolist(), offers, strict=True)])
    missed = probabilities.argmax(axis=1) != classes
    return {
        "coverage": float(covered.mean()),
        "offered": float(np.mean([len(offer) > 1 for offer in offers])),
        "recovered": Share(int(covered[missed].sum()), int(missed.sum())).value,
    }
