"""What a teacher is asked, and what the rest of the package may expect of one."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any, Literal, NamedTuple, Protocol

import numpy as np

from grod.data import MODALITIES, label_name, match_labels
from grod.data.joining import UNKNOWN_LABEL
from grod.data.label_sets import label_set, names_in
from grod.data.origins import by_person
from grod.detector.bank import UNASKED
from grod.errors import GrodError, InputError
from grod.model import Model
from grod.model.bank_rows import nearest_rows

NEARBY_EXAMPLES = 5

Fault = Literal["timeout", "rate_limited", "down", "misconfigured", "bad_request"]


class TeacherError(GrodError):
    """The teacher gave no answer."""

    def __init__(self, message: str, fault: Fault) -> None:
        super().__init__(message)
        self.fault = fault


class Question(NamedTuple):
    text: str
    classes: Mapping[str, str | None]  # with their descriptions
    examples: Sequence[tuple[str, str]] = ()  # texts with their labels, the nearest last
    multi_label: bool = False


class Answer(NamedTuple):
    label: str | None  # a class or UNKNOWN_LABEL. None is a refusal, or anything else.
    tokens: int = 0


class Teacher(Protocol):
    @property
    def name(self) -> str:
        """Answers that were kept under one name are not taken for another's."""

    @property
    def at_once(self) -> int:
        """How many questions of a file it may be asked at the same time."""

    def ask(self, question: Question) -> Answer: ...


@dataclass(frozen=True)
class FunctionTeacher:
    """It is called in the caller's own thread, and what it raises is passed on."""

    function: Callable[[str], Any]
    name: str = "a function"
    at_once: int = 1

    def ask(self, question: Question) -> Answer:
        given = self.function(question.text)
        return Answer(UNKNOWN_LABEL if given is None else as_answer(given, question))


def as_answer(given: Any, question: Question) -> str | None:
    return (as_label_set if question.multi_label else as_label)(given, question.classes)


def as_label_set(given: Any, classes: Mapping[str, Any] | Sequence[str]) -> str | None:
    """From a list or a single label. One name that is no class spoils the whole answer."""
    if isinstance(given, str):
        given = names_in(given) if given else [None]
    items = given if isinstance(given, list | tuple | set | frozenset | np.ndarray) else [given]
    names = {as_label(item, classes) for item in items}
    return None if None in names else label_set(map(str, names - {UNKNOWN_LABEL} or names))


def as_label(given: Any, classes: Mapping[str, Any] | Sequence[str]) -> str | None:
    """The class or UNKNOWN_LABEL that this spells, in any letter case."""
    names = [*classes, UNKNOWN_LABEL]
    if isinstance(given, str) and given in names:
        return given
    return names[i] if (i := match_labels([label_name(given)], names)[0]) >= 0 else None


def check_teachable(model: Model) -> None:
    if not (kind := MODALITIES[model.modality]).has_words:
        raise InputError(f"A teacher reads texts, and this model classifies {kind.plural}.")


def classes_of(model: Model) -> dict[str, str | None]:
    return {name: model.info.descriptions.get(name) for name in model.labels}


class Questions:
    """Only examples that a person labelled are shown, so that a teacher never echoes itself."""

    def __init__(self, model: Model) -> None:
        self.classes, bank = classes_of(model), model.detector.bank
        self._ask = partial(Question, classes=self.classes, multi_label=model.multi_label)
        self.key = hash(frozenset(self.classes.items()))  # An answer is good while this is equal.
        if bank.marks is not None:  # A row that may lack labels would teach leaving them out.
            bank = bank.take(np.flatnonzero((bank.marks != UNASKED).all(axis=1)))
        kept = zip(bank.previews, bank.origins, strict=True)
        self._shown = bank.take(np.flatnonzero(["text" in x and by_person(by) for x, by in kept]))

    @property
    def show_examples(self) -> bool:
        return bool(len(self._shown))

    def about(self, texts: Sequence[str], features: np.ndarray | None = None) -> list[Question]:
        """Examples come only with the texts' `top` views (N, d)."""
        if features is None:
            return [self._ask(text) for text in texts]
        nearest = nearest_rows(self._shown, features, NEARBY_EXAMPLES)
        return [
            self._ask(text, examples=[(row["text"], row["label"]) for row in reversed(rows)])
            for text, rows in zip(texts, nearest, strict=True)
        ]
