"""Choose the label column, or the one-hot columns that stand for it."""

import string
from collections.abc import Iterable
from contextlib import suppress
from functools import cached_property
from typing import Any

from grod.data import names, one_hot
from grod.data.cells import quoted
from grod.data.column import Column
from grod.data.decided import OnlyDecisions, answer_columns, carried
from grod.data.labels import fold, label_key, match_labels, one_label
from grod.data.picking import Picker, best_named, named_column
from grod.data.separators import possible_names
from grod.data.table import Request
from grod.errors import InputError, option


def are_true_labels(column: str | None, values: Iterable[Any], request: Request) -> bool:
    """Whether labels that nobody asked for are in the training column, or name a known class."""
    if request.multi_label:
        separators = request.label_separator, request.known.separator
        values = (name for value in values for name in possible_names(value, separators) or [""])
    matches = match_labels(list(map(one_label, values)), request.classes)
    name = request.trained_label
    trained = column is not None and name is not None and column in (name, *carried([column], name))
    return bool(matches) and (trained or max(matches) >= 0)


class LabelPicker(Picker):
    @cached_property
    def answers(self) -> dict[str, str]:
        return answer_columns(self.table.columns)

    def choose(self, columns: list[Column]) -> tuple[Column | None, dict[str, str] | None]:
        """The label column, or else the classes of one-hot columns."""
        request, columns = (
            self.request,
            [c for c in columns if not (c.holds_origins or c.name in self.answers.values())],
        )
        later = [other for c in columns for other in self.numbered_after(c)]
        with suppress(*(() if request.labelled else (InputError,))):
            classes = self._one_hot(columns)
            label = None if classes else self._label([c for c in columns if c not in later])
            values = label.values if label else (classes or {}).values()
            name = label.name if label else None
            if request.labelled or are_true_labels(name, values, request):
                return label, classes
        return None, None

    def numbered_after(self, first: Column) -> list[Column]:
        """`tag_2` and `tag_3` after `tag_1`, where a row may have several labels."""
        if not self.request.multi_label or first.holds_marks:
            return []
        stem = first.name.rstrip(string.digits)
        if names.rank(stem, names.LABEL_NAMES) is None:
            return []
        later = self.columns[self.columns.index(first) + 1 :]
        return [c for c in later if c.name.rstrip(string.digits) == stem != first.name]

    def _one_hot(self, columns: list[Column]) -> dict[str, str] | None:
        """The classes, if the labels are columns of 0 and 1 and no one column is the label."""
        marks = [c for c in columns if c.holds_marks]
        others = [c for c in columns if c.texts and c not in marks]
        trained = self.request.trained_label
        multi_label, known = self.request.multi_label, self.request.known.names
        # Beside a model's named labels, even a lone column of 0 and 1 is no pair of classes.
        named = multi_label and bool(known) and max(match_labels([0, 1, True], known)) < 0
        if (
            len(marks) < (1 if named and not any(c.holds_label_sets for c in others) else 2)
            or self.answers
            or (trained and not trained.isdecimal() and named_column(columns, trained))
            or any(c.name in self.table.class_columns for c in columns)
            or any(names.rank(c.name, names.LABEL_NAMES) is not None for c in others)
            or any(fold(c.name) in ("label", "target", "class", "y") for c in marks)
        ):
            return None
        counts = [sum(one_hot.is_set(row.cells.get(c.name)) for c in marks) for row in self.sample]
        exclusive = set(counts) == {1}
        # In a large file sorted by class, the sample may mark a single column.
        varied = sum(0 < sum(map(one_hot.is_set, c.values)) < len(counts) for c in marks) > 1
        rivals = any(c.repeats and c.distinct > 1 and not c.is_filler for c in others)
        classes = one_hot.class_names([c.name for c in marks], "_." if multi_label else "_")
        if multi_label:
            familiar = max(match_labels([*classes.values()], known), default=-1) >= 0
            plural = any(c.holds_label_sets and names.is_set_name(c.name) for c in others)
            found = not plural and (familiar or varied or (not rivals and (named or exclusive)))
        else:
            found = (exclusive and varied) if rivals else (exclusive or varied)
        return classes if found else None

    def _label(self, columns: list[Column]) -> Column:
        trained, answers = self.request.trained_label, self.answers
        own = [trained] if trained and not trained.isdecimal() else []
        if answers:
            names_here = [c.name for c in columns]
            own = [
                x for name in (*own, "label", "labels") for x in (name, *carried(names_here, name))
            ]
        if found := next(filter(None, (named_column(columns, name) for name in own)), None):
            return found
        # In a file that grod wrote, other columns repeat too, but no person chose them.
        if answers or any(c.holds_origins for c in self.columns):
            usual = [c for c in columns if names.rank(c.name, names.LABEL_NAMES) is not None]
            if answers and not usual:
                raise OnlyDecisions(self._only_decisions())
            if len(usual) == 1:
                return usual[0]
            columns = usual or columns
        filled = [c for c in columns if c.texts and not c.holds_images]
        typed = [c for c in columns if c.name in self.table.class_columns]
        named = [c for c in filled if names.rank(c.name, names.LABEL_NAMES) is not None]
        likely = [c for c in filled if c.repeats and c.distinct > 1 and not c.is_filler]
        full = [c for c in likely if 2 * len(c.values) > len(self.sample)]
        # In a large file sorted by class, the sample may hold a single class.
        uniform = [
            c for c in filled if c.distinct == 1 and len(c.values) >= self.request.sample_rows
        ]
        # A column called `type` with one value throughout does not outrank a real one.
        plausible = [
            c
            for c in named
            if c in (full or likely) + uniform or names.rank(c.name, names.LABEL_NAMES) in (0, 1)
        ]
        sets = [c for c in columns if self.request.multi_label and c.holds_label_sets]
        usual_sets = [c for c in sets if c in named or names.is_set_name(c.name)]
        candidates = (
            best_named(typed or usual_sets or plausible, names.LABEL_NAMES)
            or [c for c in sets if not c.is_filler and not c.holds_vectors]
            or full + [c for c in uniform if not c.is_filler]
            or likely
            or best_named(named, names.LABEL_NAMES)
            or [c for c in filled if not c.is_filler and not c.is_counter]
        )
        if not candidates:
            raise InputError(
                f"{self.table.source} has no label column. Its columns are "
                f"{self._describe(self.columns)}. "
                f"Add one, or name it with {option('label_column')}."
            )
        first = candidates[0]
        if first.distinct > 1 and all(self._same_classes(first, other) for other in candidates):
            twins = [c for c in candidates + named if self._same_classes(first, c)]
            candidates = [next((c for c in twins if not c.numeric), first)]
        chosen = self._only(candidates, "label", "label_column", trained)
        rivals = [c for c in plausible if not self._same_classes(chosen, c)]
        self._mention(rivals, chosen, "label", "label_column")
        return chosen

    def _only_decisions(self) -> str:
        advice = f"Add a column 'label', or name one with {option('label_column')}."
        if answer := self.answers.get("labels", self.answers.get("label")):
            advice = (
                f"Its column {quoted(answer)} is the model's own answer. If a person has checked "
                f"every row of it, say so with {option('label_column', answer)}."
            )
        return f"{self.table.source} holds a model's decisions, and no labels. {advice}"

    def _same_classes(self, first: Column, second: Column) -> bool:
        """Whether two columns are one labelling, such as class numbers and class names."""
        if first is second:
            return True
        pairs = {
            (label_key(row.cells.get(first.name)), label_key(row.cells.get(second.name)))
            for row in self.sample
        }
        return len(pairs) == len({a for a, _ in pairs}) == len({b for _, b in pairs})
