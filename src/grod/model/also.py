"""The other classes that a text asks for, in sentences or clauses of their own."""

from __future__ import annotations

import re
from collections.abc import Callable, Sequence

import numpy as np

from grod.data import MODALITIES, Input
from grod.detector.calibration import Calibration
from grod.detector.decisions import Decisions

# These bound the cost: what is searched for clauses, and what is read again of cuts in two.
MOST_CHARACTERS, MOST_CLAUSES, MOST_IN_CUTS = 1500, 16, 750
SHORTEST_CLAUSE = 8  # characters
# A text that asks two things fits no one class well, so one above both of these is left whole.
SURE_CONFIDENCE, FAMILIAR_P_VALUE = 0.999, 0.2
# A part counts if it is this sure of its class, and no stranger than the whole text by more than
# so many standard deviations. The background to a single request seldom is.
LEAST_CONFIDENCE, MOST_STRANGER = 0.5, 0.75

_LINKS = r"(?i:and|but|also|plus|additionally|besides|btw|by the way)\b"
_OPENERS = (
    r"(?:How|What|Why|When|Where|Which|Who|Can|Could|Is|Are|Do|Does|Will|Would|Please|My|The|There)"
)
_BREAK = re.compile(
    rf"(?:(?<=[.?!;…؟।])\s+|(?<=[。？！；])|\n\s*|,\s+(?=(?i:{_OPENERS}|I)\b)"
    rf"|,? (?={_OPENERS}\b|{_LINKS}))(?:{_LINKS}[,\s]+)*"
)

Division = list[str]


def other_classes(
    inputs: Sequence[Input],
    wholes: Decisions,
    calibration: Calibration,
    decide: Callable[[list[str]], Decisions],
    sparing: bool = False,
) -> dict[int, list[int]]:
    """By input, in the text's order, and without the class that the whole is routed to.

    With `sparing`, no word is given to `decide` twice.
    """
    every = {i: divisions(text, sparing) for i, text in enumerate(map(str, inputs))}
    if not any(every.values()):
        return {}
    familiar = calibration.p_values(wholes.ood_scores) > FAMILIAR_P_VALUE
    settled = wholes.accepted & familiar & (wholes.confidences > SURE_CONFIDENCE)
    divided = {i: every[i] for i in np.flatnonzero(wholes.finite & ~settled).tolist()}
    parts = list(dict.fromkeys(part for ways in divided.values() for way in ways for part in way))
    if not parts:
        return {}
    step = MODALITIES["text"].batch_rows
    batches = (parts[start : start + step] for start in range(0, len(parts), step))
    decided = Decisions.join(decide(batch).best_only() for batch in batches)
    clear = {
        parts[row]: (float(decided.ood_scores[row]), int(decided.guesses[row]))
        for row in np.flatnonzero(decided.accepted & (decided.confidences >= LEAST_CONFIDENCE))
    }
    limits, routed = wholes.ood_scores + MOST_STRANGER * calibration.spread, wholes.classes
    found = {}
    for i, ways in divided.items():
        answers = [[x for x in map(clear.get, way) if x and x[0] <= limits[i]] for way in ways]
        found[i] = [k for k in _clearest(answers) if k != routed[i]]
    return found


def divisions(text: str, sparing: bool = False) -> list[Division]:
    """The ways to read a text as several requests: each clause alone, and each cut in two.

    A cut keeps together a request that takes several clauses.
    """
    spans = _clauses(text := text[:MOST_CHARACTERS])
    if len(spans) < 2:
        return []
    ways = [[text[start:end] for start, end in spans]]
    if not sparing and (len(spans) - 1) * len(text) <= MOST_IN_CUTS:
        ways += [[text[: spans[i - 1][1]], text[spans[i][0] :]] for i in range(1, len(spans))]
    return ways


def _clauses(text: str) -> list[tuple[int, int]]:
    """Where each starts and ends. One that is too short stays with a neighbour."""
    spans, start = [], 0
    for gap in _BREAK.finditer(text):
        if _is_clause(text[start : gap.start()]) and _is_clause(text[gap.end() :]):
            spans.append((start, gap.start()))
            start = gap.end()
    return [*spans, (start, len(text))][:MOST_CLAUSES]


def _is_clause(text: str) -> bool:
    text = text.strip()
    return len(text) >= SHORTEST_CLAUSE and (" " in text or not text.isascii())


def _clearest(answers: list[list[tuple[float, int]]]) -> list[int]:
    """The classes of the division whose two most familiar ones have the lowest OOD scores."""
    lowest, classes = np.inf, []
    for parts in answers:
        scores = {k: min(score for score, own in parts if own == k) for _, k in parts}
        if len(scores) > 1 and (total := sum(sorted(scores.values())[:2])) < lowest:
            lowest, classes = total, list(scores)
    return classes
