"""One input in full: where it went, and why the model decides on it as it does."""

from __future__ import annotations

import math
from typing import Any

import numpy as np

from grod._util.arrays import unit_length
from grod.detector.decisions import Decisions
from grod.errors import InputError
from grod.model import Model
from grod.review.desk import Desk
from grod.review.judging import Judged, answers, decide, guesses
from grod.review.lesson import standing
from grod.review.remembering import stand_in, unwrapped
from grod.review.screens.offers import offered
from grod.review.showing import show_cells, show_text

NEAREST_EXAMPLES, TOP_CLASSES = 4, 3
MOST_CHARACTERS, MOST_CELLS = 50_000, 20
# The gauge ends this many standard deviations of known inputs' scores from the threshold.
GAUGE_DEVIATIONS = 3


def reasons(desk: Desk, digest: int, index: int | None) -> dict[str, Any]:
    """`index` picks one of its rows, and is otherwise the newest."""
    pool, plan = desk.pool, desk.plan
    desk.adopt([digest])
    if digest not in pool.place_of and digest not in desk.journal.label_of:
        raise InputError(f"That {desk.noun} is not here any more.")
    if index is None or not 0 <= index < len(pool.rows) or pool.rows[index].digest != digest:
        index = pool.newest.get(digest)
    shown, row = desk.shown(digest), None if index is None else pool.rows[index]
    if isinstance(text := desk.input_of(digest), str):
        shown |= show_text(text, most=MOST_CHARACTERS)
    return {
        "input": shown,
        "row": row
        and {
            "number": row.number,
            "id": row.id,
            "time": row.time,
            "went": row.went and plan.planned(row.went),
            "cells": [] if "cells" in shown else show_cells(row.cells)[:MOST_CELLS],
        },
        "given": [{"by": x.by, "label": plan.planned(x.label)} for x in standing(desk, digest)],
        "classes": offered(desk, [digest], desk.model),
        "why": _why(desk, desk.judged, digest) if desk.judged and digest in pool.place_of else None,
    }


def _why(desk: Desk, judged: Judged, digest: int) -> dict[str, Any]:
    model, planned = judged.model, desk.plan.planned
    item, bank = desk.pool.inputs[desk.pool.place_of[digest]], model.detector.bank
    embeddings, decisions = decide(model, [item])
    probabilities = decisions.probabilities[0]
    cosines = judged.bank_points @ unit_length(embeddings["top"])[0] if len(bank) else np.empty(0)
    # Duplicates in the bank are shown once.
    order = np.argsort(-cosines, kind="stable")[: 10 * NEAREST_EXAMPLES].tolist()
    nearest = {int(bank.digests[i]): i for i in reversed(order)}
    own = nearest.pop(digest, None)
    return {
        "decision": planned(answers(model, decisions)[0]),
        "guess": planned(guesses(model, decisions)[0]),
        "margin": _margin(model, decisions),
        "classes": [
            {"label": planned(model.labels[k]), "probability": float(probabilities[k])}
            for k in np.argsort(-probabilities, kind="stable")[:TOP_CLASSES]
        ],
        "learnt_as": None if own is None else planned(judged.bank_labels[own]),
        "nearest": [
            desk.shown(key) | {"learnt_as": planned(judged.bank_labels[i]), "likeness": cosine}
            for key, i in sorted(nearest.items(), key=lambda pair: order.index(pair[1]))
            if math.isfinite(cosine := min(float(cosines[i]), 1.0))
        ][:NEAREST_EXAMPLES],
        **(_words(model, item) if isinstance(item, str) else {}),
    }


def _margin(model: Model, decisions: Decisions) -> float | None:
    """From -1, far on the unknown side of the threshold, to 1. None if nothing is rejected."""
    if (margin := model.calibration.margins(decisions)[0]) is None:
        return None
    # With several labels, a familiar input is unknown if a bound withholds them all.
    margin = margin if decisions.accepted[0] else min(margin, 0)
    return float(np.clip(margin / GAUGE_DEVIATIONS, -1, 1))


def _words(model: Model, text: str) -> dict[str, Any]:
    """The text with each word left out is encoded, and is not worth remembering."""
    with stand_in(model.embedder).memory.lock:
        (found,) = unwrapped(model).decide([text], explain=True)
    return {"words": found.words, "read_as": found.read_as, "unreadable": found.unreadable}
