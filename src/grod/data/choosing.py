"""Choose the input and label columns, from their names and from what they hold."""

import logging
import os
from collections.abc import Sequence
from functools import cached_property
from typing import NamedTuple

from grod.data import names
from grod.data.cells import is_blank, quoted
from grod.data.column import Column
from grod.data.decided import OTHER_FIELDS, answer_columns
from grod.data.examples import Modality
from grod.data.inputs import is_image_object
from grod.data.label_column import LabelPicker
from grod.data.locating import ImageSearch, locate
from grod.data.modalities import MODALITIES
from grod.data.picking import Picker, best_named, named_column
from grod.data.table import Request, Row, Table
from grod.errors import InputError, option

log = logging.getLogger(__name__)

_TRIED_NAMES = 50


class Choice(NamedTuple):
    input: str
    label: str | None
    modality: Modality
    # Further columns whose texts follow the input's.
    joined: tuple[str, ...] = ()
    # In place of `label`: the class that each column of 0 and 1 stands for.
    one_hot: dict[str, str] | None = None
    # For images that do not lie where their names lead.
    search: ImageSearch | None = None
    # The other columns that are worth keeping.
    others: tuple[str, ...] = ()
    # Further columns that hold one label each, as `tag_2` does beside `tag_1`.
    more_labels: tuple[str, ...] = ()


def choose_columns(table: Table, sample: Sequence[Row], request: Request) -> Choice:
    """Raises InputError, with the candidates and the option, where the choice is really open."""
    rows = [row for row in sample if row.error is None]
    columns = [
        Column(name, [v for row in rows if not is_blank(v := row.cells.get(name))])
        for name in table.columns
    ]
    chooser = _Chooser(table, rows, request, columns)
    choice = Choice(*table.fixed) if table.fixed else chooser.choose()
    if request.modality and request.modality != choice.modality:
        held, needed = MODALITIES[choice.modality].plural, MODALITIES[request.modality].plural
        raise InputError(f"{table.source} holds {held}, but the model needs {needed}.")
    return choice


class _Chooser(Picker):
    @cached_property
    def search(self) -> ImageSearch | None:
        return ImageSearch(self.table.path) if self.table.path else None

    def choose(self) -> Choice:
        request = self.request
        vectors = self._given(self.table.vector_column or request.vector_column, "vector_column")
        given = [vectors, *(self._given(name, "text_column") for name in request.text_columns)]
        sources = list(dict.fromkeys(filter(None, given))) or self._trained_join()
        label = self._given(request.label_column, "label_column") if request.labelled else None
        if label in sources:
            setting = option("vector_column" if vectors else "text_column")
            raise InputError(f"{setting} and {option('label_column')} name the same column.")
        sources = sources or self._inputs([c for c in self.columns if c is not label])
        first, *joined = sources
        search = self.search if not joined and self._search_finds(first) else None
        modality = "vector" if vectors else "image" if search else self._modality(first)
        if joined and any(self._modality(column) != "text" for column in sources):
            raise InputError(f"Only texts can be joined. Give {option('text_column')} one column.")
        classes, more = None, []
        others = [c for c in self.columns if c not in sources]
        if request.takes_labels and label is None:
            picker = LabelPicker(self.table, self.sample, request, self.columns)
            label, classes = picker.choose(others)
            more = [c.name for c in picker.numbered_after(label)] if label else []
        self._warn_of_answers(label)
        if classes:
            self.table.layout["one_hot"] = list(classes)
        if search:
            self.table.layout["images"] = search.folders(first.texts[:_TRIED_NAMES])
        rest = tuple(column.name for column in joined)
        others = [c for c in others if c is not label and c.name not in (classes or more)]
        kept = tuple(c.name for c in others if not c.is_heavy)
        name = label.name if label else None
        return Choice(first.name, name, modality, rest, classes, search, kept, tuple(more))

    def _warn_of_answers(self, label: Column | None) -> None:
        answers, source = answer_columns(self.table.columns), self.table.source
        if label and label.name in answers.values():
            log.warning(
                f"{source}: a model wrote the column {quoted(label.name)}. It is taken as the "
                "truth because it was named, which is right only if a person checked every row."
            )
        elif label and (own := answers.get("labels", answers.get("label"))):
            log.info(
                f"{source}: {quoted(own)} is a model's own answer, so {quoted(label.name)} is "
                f"used. If a person has corrected {quoted(own)}, say so with "
                f"{option('label_column', own)}."
            )

    def _trained_join(self) -> list[Column]:
        """The columns that a model's texts were joined from, if all of them are here."""
        found = [
            c for name in self.request.trained_texts if (c := named_column(self.columns, name))
        ]
        trained = self.request.trained_texts
        if 0 < len(found) < len(trained):
            log.warning(
                f"{self.table.source} has only {self._describe(found)}, and the model was trained "
                f"on {' + '.join(map(quoted, trained))}."
            )
        return found if len(found) == len(trained) > 1 else []

    def _given(self, name: str | None, setting: str) -> Column | None:
        if name is None:
            return None
        if found := named_column(self.columns, name):
            return found
        if name.isdecimal() and int(name) < len(self.columns):
            return self.columns[int(name)]
        raise InputError(
            f"{self.table.source} has no column {quoted(name)} ({option(setting)}). "
            f"Its columns are {self._describe(self.columns)}."
        )

    def _modality(self, column: Column) -> Modality:
        if column.mostly(is_image_object):
            return "image"
        wanted = self.request.modality
        # A text model that is given plain lines takes "[1, 2]" as it takes any other.
        if column.holds_vectors and not (wanted == "text" and self.table.columns == ["text"]):
            return "vector"
        if column.holds_images:
            return "text" if wanted == "text" and not self._on_disk(column) else "image"
        if wanted == "image" and (not column.values or self._on_disk(column)):
            return "image"
        if wanted == "vector" and all(str(value).startswith("[") for value in column.values):
            return "vector"  # Even faulty ones, so that each row gets its own message.
        return "text"

    def _on_disk(self, column: Column) -> bool:
        """Whether a column's images are really there, or only named."""
        return any(
            is_image_object(value) or os.path.isfile(locate(str(value), self.table.folder))
            for value in column.values[:_TRIED_NAMES]
        )

    def _search_finds(self, column: Column) -> bool:
        """Whether a column names images in a folder beside the table, perhaps by their ids."""
        if not self.search or not column.texts or self._on_disk(column):
            return False
        tried = column.texts[:_TRIED_NAMES]
        if column.holds_images:
            return any(map(self.search.matches, tried))
        text = self.request.modality == "text" or names.rank(column.name, names.TEXT_NAMES) in (
            0,
            1,
        )
        if text or column.repeats or not column.could_be_ids:
            return False
        return 2 * sum(bool(self.search.matches(name)) for name in tried) > len(tried)

    def _inputs(self, columns: list[Column]) -> list[Column]:
        trained = next(iter(self.request.trained_texts), None)
        # A position in another file says little about this one, so it only settles ties.
        if trained and not trained.isdecimal() and (found := named_column(columns, trained)):
            return [found]
        chosen = self._input(columns, trained)
        if not chosen.holds_language:
            return [chosen]
        # Language that repeats may be the label, as a school's `subject` is.
        others = [c for c in columns if c is not chosen and c.holds_language and not c.repeats]
        if pair := self._subject_and_body(chosen, others):
            return pair
        named = [c for c in others if names.rank(c.name, names.TEXT_NAMES) is not None]
        self._mention(named, chosen, "text", "text_column")
        return [chosen]

    def _subject_and_body(self, chosen: Column, others: list[Column]) -> list[Column]:
        """Both, unless the model learnt from one column, or from one that this table has."""
        trained = self.request.trained_texts
        if len(trained) == 1 or any(named_column(self.columns, name) for name in trained):
            return []
        if self.request.modality not in (None, "text") or self._search_finds(chosen):
            return []
        if names.is_subject(chosen.name):
            return next(([chosen, c] for c in others if names.is_body(c.name)), [])
        return next(([c, chosen] for c in others if names.is_subject(c.name)), [])

    def _input(self, columns: list[Column], trained: str | None) -> Column:
        wanted = self.request.modality
        if answers := answer_columns(self.table.columns).values():
            columns = [c for c in columns if c.name not in answers]
            if {c.name for c in columns} <= OTHER_FIELDS:
                raise InputError(
                    f"{self.table.source} holds a model's decisions, without their inputs. Only "
                    "the CSV output of predict carries the inputs along."
                )
        if vectors := self._vectors(columns):
            return self._only(
                best_named(vectors, names.VECTOR_NAMES), "input", "vector_column", trained
            )
        columns = [c for c in columns if not c.holds_vectors]
        images = [c for c in columns if c.holds_images]
        texts = self._text_candidates([c for c in columns if not c.holds_images])
        usual = [c for c in texts if names.rank(c.name, names.TEXT_NAMES) is not None]
        real = [c for c in images if self._on_disk(c)]
        if not real and (wanted == "image" or not usual):
            # Small whole numbers name some image by chance, so ids count only if no text is here.
            wordy = any(c.holds_language and not c.repeats and not c.could_be_ids for c in texts)
            possible = images if wordy and wanted != "image" else columns
            real = [c for c in possible if self._search_finds(c)]
        if wanted == "text" and (usual or not real):
            candidates = texts or images
        elif real:
            rivals = [] if wanted == "image" else usual
            embedded = [c for c in real if c.mostly(is_image_object)]
            candidates = best_named(embedded or real, names.IMAGE_NAMES) + rivals
        else:
            prose = [c for c in texts if not c.repeats and c.mostly(lambda v: " " in str(v))]
            candidates = texts if wanted != "image" and (usual or prose) else images or texts
        if not real and self._lacks_text(candidates, columns):
            beside = ", and no images that it names were found beside it" if self.search else ""
            raise InputError(
                f"{self.table.source} has no text column{beside}. Its columns are "
                f"{self._describe(self.columns)}. To use one, name it with {option('text_column')}."
            )
        return self._only(candidates or columns, "input", "text_column", trained)

    def _vectors(self, columns: list[Column]) -> list[Column]:
        """The columns of vectors, if vectors are wanted or no other column could be the input."""

        def is_input(column: Column) -> bool:
            if column.holds_images:
                return self._on_disk(column) or self._search_finds(column)
            if not column.holds_language or names.rank(column.name, names.LABEL_NAMES) is not None:
                return False
            if column.name.startswith("input_") and answer_columns(self.table.columns):
                return False  # An earlier model's answer, which `predict` carried along.
            named = names.rank(column.name, names.TEXT_NAMES) is not None
            return named or not (column.repeats or column.could_be_ids or column.is_filler)

        vectors = [c for c in columns if c.holds_vectors]
        wanted = self.request.modality == "vector"
        return vectors if wanted or not (vectors and any(map(is_input, columns))) else []

    def _lacks_text(self, candidates: list[Column], columns: list[Column]) -> bool:
        """Whether the best that a table offers as texts are really its labels, ids or paths."""

        def is_no_text(column: Column) -> bool:
            if column.holds_images or names.rank(column.name, names.TEXT_NAMES) is not None:
                return False
            pointer = names.rank(column.name, names.IMAGE_NAMES) is not None
            if (pointer or names.words(column.name)[-1:] == ["id"]) and column.could_be_ids:
                return True
            label = names.rank(column.name, names.LABEL_NAMES)
            if label == 0 or (label is not None and column.repeats and column.could_be_ids):
                return True
            only_repeating = [c for c in columns if c.repeats] == [column]
            return self.request.labelled and only_repeating and len(columns) > 1

        return (
            len(self.columns) > 1
            and all(map(is_no_text, candidates))
            and (bool(candidates) or self.request.labelled)
        )

    def _text_candidates(self, columns: list[Column]) -> list[Column]:
        language = [c for c in columns if c.holds_language]
        # A column of occasional comments is not the text, whatever it is called.
        fullest = max((len(c.values) for c in language), default=0)
        language = [c for c in language if 2 * len(c.values) >= fullest]
        varied = [c for c in language if not c.repeats] or language or columns
        named = [
            c
            for c in columns
            if (position := names.rank(c.name, names.TEXT_NAMES)) is not None
            and (position == 0 or (c in varied and names.rank(c.name, names.LABEL_NAMES) is None))
        ]
        if named:
            return best_named(named, names.TEXT_NAMES)
        unlabelled = [c for c in language if names.rank(c.name, names.LABEL_NAMES) is None]
        pool = [c for c in unlabelled if not names.is_filler_name(c.name)] or unlabelled or language
        most = max((c.distinct for c in pool), default=0)
        pool = [c for c in pool if c.distinct > 0.6 * most]
        longest = max((c.length * len(c.values) for c in pool), default=0)
        pool = [c for c in pool if c.length * len(c.values) > 0.5 * longest]
        return [c for c in pool if c.mostly(lambda v: " " in str(v).strip())] or pool
