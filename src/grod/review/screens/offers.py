"""The classes to offer for an input: the model's likeliest, and the person's own new ones."""

from __future__ import annotations

from collections.abc import Iterable, Sequence

import numpy as np

from grod.model import Model
from grod.review.desk import Desk
from grod.review.judging import decide
from grod.review.remembering import untuned

OFFERED, OFFERED_NEW, OFFERED_FOR_SETS = 4, 2, 8


def offered(
    desk: Desk, digests: Sequence[int], model: Model | None, is_draft: bool = False
) -> list[str]:
    """For one input, or for a group as a whole. A draft has the classes' present names."""
    plan, pool = desk.plan, desk.pool
    places = [pool.place_of[key] for key in digests if key in pool.place_of]
    if not places:
        return []
    most, known, likely = OFFERED_FOR_SETS if desk.multi_label else OFFERED, set[str](), []
    point, nearest_known = pool.likeness.points[places].mean(axis=0), -1.0
    if model is not None:
        names = model.labels if is_draft else [plan.planned(name) for name in model.labels]
        probabilities = decide(model, [pool.inputs[i] for i in places])[1].probabilities
        ranked = (names[k] for k in np.argsort(-probabilities.mean(axis=0), kind="stable"))
        known, likely = set(names), [name for name in dict.fromkeys(ranked) if plan.find(name)]
    own = {name: cosine for name, cosine in _nearest_labelled(desk, point) if name not in known}
    new = [*own][: max(OFFERED_NEW, most + OFFERED_NEW - len(likely))]
    if new and model is not None and len(bank := model.detector.bank):
        nearest_known = (desk.memo("bank points", lambda: untuned(bank), model) @ point).max()
    nearer = [name for name in new if own[name] > nearest_known]
    return [*dict.fromkeys([*nearer, *likely[:most], *new])]


def _nearest_labelled(desk: Desk, point: np.ndarray) -> Iterable[tuple[str, float]]:
    """The classes that only the labels have, the nearest first, each by its nearest input."""

    def labelled() -> tuple[np.ndarray, list[str]]:
        plan, place_of = desk.plan, desk.pool.place_of
        wanted = set(plan.classes if desk.founding else plan.new)
        pairs = [
            (place_of[key], name)
            for key, label in (desk.journal.label_of.items() if wanted else ())
            for name in plan.split(label)
            if name in wanted and key in place_of
        ]
        return desk.pool.likeness.points[[i for i, _ in pairs]], [name for _, name in pairs]

    points, names = desk.memo("new classes", labelled)
    cosines, found = points @ point, dict[str, float]()
    for i in np.argsort(-cosines, kind="stable"):
        found.setdefault(names[i], cosines[i])
    return found.items()
