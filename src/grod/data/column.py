"""What one column holds, judged from a sample of its values."""

import re
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from statistics import fmean
from typing import Any

from grod.data import names, one_hot
from grod.data.cells import is_number
from grod.data.inputs import is_image_name, is_image_object, is_printed_vector, is_vector
from grod.data.label_lists import are_marks, listed
from grod.data.origins import origin_column, origin_of

# Dates, times, addresses and identifiers: long and varied, but not language.
_CODE = re.compile(r"[\d\s:./,+TZAPM-]+|https?://\S+|\S+@\S+|(?=\S*\d)[\w.#-]+", re.ASCII)
_DATE = re.compile(r"\d{1,4}[-/.]\d{1,2}[-/.]\d{2,4}([ T].*)?")


@dataclass(eq=False)
class Column:
    """A column's non-blank values in the sampled rows."""

    name: str
    values: list[Any]

    @cached_property
    def texts(self) -> list[str]:
        if self.holds_vectors:
            return []
        return [str(value)[:500].strip() for value in self.values if not is_image_object(value)]

    @cached_property
    def distinct(self) -> int:
        return len(set(self.texts))

    @cached_property
    def length(self) -> float:
        return fmean(map(len, self.texts)) if self.texts else 0.0

    def mostly(self, test: Callable[[Any], object]) -> bool:
        return 2 * sum(bool(test(value)) for value in self.values) > len(self.values)

    @cached_property
    def holds_images(self) -> bool:
        return self.mostly(
            lambda v: is_image_object(v) or (is_image_name(v) and str(v).count(" ") < 6)
        )

    @cached_property
    def holds_vectors(self) -> bool:
        """Lists of numbers under a name such as `labels` are several labels instead."""
        labels = names.rank(self.name, names.LABEL_NAMES) is not None
        if labels and names.rank(self.name, names.VECTOR_NAMES) is None:
            return False
        return self.mostly(lambda v: is_vector(v) or is_printed_vector(v))

    @property
    def is_heavy(self) -> bool:
        return self.holds_vectors or self.mostly(is_image_object)

    @cached_property
    def holds_origins(self) -> bool:
        return bool(origin_column([self.name])) and self.mostly(origin_of)

    @cached_property
    def holds_language(self) -> bool:
        return not (self.holds_images or self.holds_vectors) and self.mostly(
            lambda v: isinstance(v, bytes) or (isinstance(v, str) and not _CODE.fullmatch(v[:500]))
        )

    @cached_property
    def holds_marks(self) -> bool:
        """Whether it holds 0 and 1. A total or an `NA` among them spoils only its own row."""
        named = names.rank(self.name, names.LABEL_NAMES) is not None
        needed = (1 if named else 0.9) * len(self.values)
        return bool(self.texts) and sum(map(one_hot.is_mark, self.values)) >= needed

    @cached_property
    def holds_label_sets(self) -> bool:
        """Whether some cells are several short values that recur in other cells."""
        if self.holds_vectors and not names.is_set_name(self.name):
            return False
        cells = [
            re.split("[|;,]", str(value)) if (items := listed(value)) is None else items
            for value in self.values
            if not is_image_object(value)
        ]
        parts = [str(part).strip() for cell in cells for part in cell]
        recur = names.is_set_name(self.name) or len(set(parts)) <= 0.6 * len(parts)
        several = [cell for cell in cells if len(cell) > 1]
        # A tag for each word of a text repeats within the cell.
        sets = 2 * sum(len(set(map(str, cell))) == len(cell) for cell in several) > len(several)
        return recur and (sets or are_marks(cells))

    @property
    def could_be_ids(self) -> bool:
        return self.mostly(lambda v: (text := str(v).strip()).isascii() and " " not in text)

    @property
    def numeric(self) -> bool:
        return all(map(is_number, self.texts))

    @property
    def repeats(self) -> bool:
        return 0 < self.distinct <= 0.6 * len(self.texts)

    @property
    def is_filler(self) -> bool:
        if names.rank(self.name, names.LABEL_NAMES) is not None:
            return False
        return names.is_filler_name(self.name) or self.mostly(lambda v: _DATE.fullmatch(str(v)))

    @property
    def is_counter(self) -> bool:
        return self.numeric and self.distinct == len(self.texts) > 3
