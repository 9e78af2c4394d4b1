"""Words and tables that can be shown as HTML, as Markdown or in a terminal."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import Literal

METRIC_TITLES = {
    "auroc": "AUROC",
    "aupr_in": "AUPR-In",
    "aupr_out": "AUPR-Out",
    "fpr95_ood_positive": "FPR95 OOD+",
    "fpr95_id_positive": "FPR95 ID+",
}
METRIC_KEY = (
    "AUROC is the chance that an unknown input scores stranger than a known one: 50% is guessing. "
    "Higher AUROC and AUPR are better, and lower FPR95. FPR95 OOD+ is the share of known inputs "
    "rejected when 95% of unknowns are caught; FPR95 ID+ is the share of unknowns accepted when "
    "95% of known inputs are."
)


@dataclass(frozen=True)
class Cell:
    text: str
    # Only adds colour: the text must say the same.
    tone: Literal["", "better", "worse", "best"] = ""


@dataclass(frozen=True)
class Table:
    header: list[str]
    rows: list[list[Cell]]
    name_columns: int = 1  # The columns after these hold numbers.


@dataclass(frozen=True)
class Section:
    title: str
    paragraphs: list[str] = field(default_factory=list)
    table: Table | None = None
