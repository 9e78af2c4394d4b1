"""The other cells of an input's row, which a person reads in place of a vector."""

from __future__ import annotations

import os
from contextlib import suppress

from grod.data import Examples, read_examples
from grod.data.cells import is_blank
from grod.data.joining import digests_of
from grod.errors import InputError
from grod.model import ModelInfo

# A label would sway the person, and a log's `model` is a digest.
ANSWERS, LOG_ANSWERS = {"label", "origin"}, {"model", "decision", "best_guess"}
JUDGED_ROWS = 200

Caption = tuple[str, dict[str, str]]


class Table:
    def __init__(self, examples: Examples, label_column: str | None) -> None:
        hidden = ANSWERS | (LOG_ANSWERS if "best_guess" in examples.other_columns else set())
        self.columns = {
            name: cells
            for name, cells in examples.other_columns.items()
            if name != label_column and name.lower() not in hidden
        }
        spaces = {
            name: sum(cell.count(" ") for cell in cells[:JUDGED_ROWS] if isinstance(cell, str))
            for name, cells in self.columns.items()
            if examples.modality == "vector"
        }
        # The column with the most words is most likely what was embedded.
        self.prose = max(filter(spaces.get, spaces), key=spaces.__getitem__, default="")

    def caption(self, index: int) -> Caption:
        """A vector's text, if it has one, and the remaining cells by their columns."""
        cells = {k: str(v[index]) for k, v in self.columns.items() if not is_blank(v[index])}
        return cells.pop(self.prose, ""), cells


def own_captions(info: ModelInfo) -> dict[int, Caption]:
    """Those of a model's own vectors, by digest, from the files that they came from."""
    found: dict[int, Caption] = {}
    for location in info.locations:
        if os.path.isabs(path := location["path"]) and os.path.isfile(path):
            with suppress(InputError):
                columns = (location["column"], None)
                examples = read_examples(path, labelled=False, modality="vector", prefer=columns)
                table = Table(examples, info.label_column)
                keys = digests_of(examples).tolist()
                found = {key: table.caption(i) for i, key in enumerate(keys)} | {
                    key: caption for key, caption in found.items() if caption[0] or not table.prose
                }
    return found
