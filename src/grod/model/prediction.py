"""The decision on one input."""

from __future__ import annotations

from dataclasses import dataclass, field, replace
from typing import Any

from grod.data.label_sets import label_set


@dataclass(frozen=True)
class Prediction:
    """The decision on one input. An unusable input is `unknown`, and `error` says why."""

    row: int
    label: Any = None
    unknown: bool = True
    best_guess: Any = None
    confidence: float | None = None
    ood_score: float | None = None
    p_value: float | None = None
    error: str | None = None
    top_classes: list[dict[str, Any]] | None = None
    nearest: list[dict[str, Any]] | None = None
    alternatives: list[Any] = field(default_factory=list, hash=False)
    truncated: bool = False
    words: list[dict[str, Any]] | None = None
    unreadable: bool = False
    read_as: str | None = None  # with explanations, if the text was changed in preparation
    also: list[Any] = field(default_factory=list, hash=False)  # what separate clauses ask for
    margin: float | None = None  # with explanations: how far inside the threshold it is
    labels: list[Any] | None = field(default=None, hash=False)  # only of a multi-label model
    _doubt: float | None = field(default=None, repr=False, compare=False)  # its `doubts`

    def with_values(self, values: dict[str, Any]) -> Prediction:
        """With labels as the values that stood for them in training, such as integers."""

        def value(name: Any) -> Any:
            return values.get(name, name)

        def relabel(entries: list[dict[str, Any]] | None) -> list[dict[str, Any]] | None:
            return entries and [{**each, "label": value(each["label"])} for each in entries]

        return replace(
            self,
            label=value(self.label),
            labels=self.labels and list(map(value, self.labels)),
            best_guess=value(self.best_guess),
            alternatives=list(map(value, self.alternatives)),
            also=list(map(value, self.also)),
            top_classes=relabel(self.top_classes),
            nearest=relabel(self.nearest),
        )

    def to_dict(self) -> dict[str, Any]:
        """The JSON form. `error`, `also`, the flags and the explanations appear only when set."""
        optional = (
            "error",
            "top_classes",
            "nearest",
            "truncated",
            "words",
            "unreadable",
            "read_as",
            "margin",
            "labels",
        )
        return {
            name: value
            for name, value in vars(self).items()
            if (name not in optional or not (value is None or value is False))
            and (name != "also" or value)
            and name != "_doubt"
        }


def routed_label(prediction: Prediction) -> str | None:
    """Its class or its label set, or None for unknown."""
    if prediction.unknown or prediction.labels is None:
        return prediction.label
    return label_set(prediction.labels)
