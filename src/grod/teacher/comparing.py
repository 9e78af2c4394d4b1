"""Judge a model and its teacher alike, by labels that people gave."""

from __future__ import annotations

from dataclasses import replace
from typing import Any

import numpy as np

from grod._util.progress import progress
from grod.data import Examples
from grod.data.origins import by_person
from grod.detector.decisions import Decisions
from grod.errors import InputError
from grod.model import Model
from grod.model.bank_rows import label_of
from grod.teacher.asking import Asker
from grod.teacher.questions import Questions, Teacher, check_teachable


def _labelled_by_people(examples: Examples) -> Examples:
    rows = examples.subset(i for i, origin in enumerate(examples.origins) if by_person(origin))
    if not len(rows):
        raise InputError(
            f"No label in {examples.source} is a person's, and a teacher's own labels cannot show "
            "its errors. Have a random sample labelled."
        )
    return rows


def _spelled(labels: list[str], model: Model) -> np.ndarray:
    """As the model and its teacher would give them."""
    classes, marks = model.detector.bank.match(labels)
    rows = replace(model.detector.bank, classes=classes, marks=marks)
    return np.array([label_of(rows, i) for i in range(len(labels))], object)


def compare_with_teacher(model: Model, test: Examples, teacher: Teacher) -> dict[str, Any]:
    """Shares of the rows that people labelled. A label that is no class marks an unknown."""
    check_teachable(model)
    sample = _labelled_by_people(test)
    parts = [(views["top"], found) for views, found in model.measure(sample, "Predicting")]
    decisions, asker = Decisions.join(found for _, found in parts), Asker(teacher)
    texts: list[Any] = sample.inputs
    questions = Questions(model).about(texts, np.concatenate([top for top, _ in parts]))
    with progress("Asking the teacher", len(questions)) as advance:
        answers = list(asker.ask(questions, advance).values())
    truth = _spelled(sample.labels, model)
    theirs = np.array(answers, object)  # None, for no answer, is never right.
    ours, routed = np.array(model.best_labels(decisions), object), decisions.accepted

    def among_routed(wrong: np.ndarray) -> float | None:
        return float(wrong[routed].mean()) if routed.any() else None

    return {
        "rows": len(sample),
        "routed": float(routed.mean()),
        "model_error": float(np.mean(ours != truth)),
        "teacher_error": float(np.mean(theirs != truth)),
        "joint_error": float(np.mean(np.where(routed, ours, theirs) != truth)),
        "model_error_among_routed": among_routed(ours != truth),
        "teacher_error_among_routed": among_routed(theirs != truth),
        "disagreement": among_routed(ours != theirs),
        "calls": asker.calls,
        "tokens": asker.tokens,
    }
