"""What the model makes of the sampled rows that may calibrate, each with itself left out."""

from __future__ import annotations

from dataclasses import dataclass, replace

import numpy as np

from grod.data.joining import UNKNOWN_LABEL
from grod.detector.decisions import Decisions
from grod.detector.routing import routing_curve
from grod.model import Model
from grod.review.desk import Desk
from grod.review.labels import SAMPLE


@dataclass(frozen=True)
class Checked:
    """A *case* is a class that a row could be given. A bound on the error counts these."""

    digests: list[int]  # (N,)
    routed: int  # how many of the rows the model answers now
    row_risks: np.ndarray  # (N,): the least threshold that routes each row
    names: np.ndarray  # (C,), each case's class
    risks: np.ndarray  # (C,), as a bound would rank them
    wrong: np.ndarray  # (C,)
    now: np.ndarray  # (C,): whether the model gives it now

    def curve(self, cases: np.ndarray | slice = slice(None)) -> tuple[np.ndarray, np.ndarray]:
        risks, wrong = self.risks[cases], self.wrong[cases]
        return routing_curve(risks, wrong) if len(risks) else (np.arange(0), np.arange(0))


def checked(desk: Desk) -> Checked | None:
    return desk.memo("checked", lambda: _check(desk))


def _check(desk: Desk) -> Checked | None:
    if (judged := desk.judged) is None:
        return None
    model, plan = judged.model, desk.plan
    labels = [x for x in desk.journal.of_origin(SAMPLE) if x.digest in desk.pool.place_of]
    trained = np.isin([x.digest for x in labels], model.detector.bank.training_digests)
    if not (labels := [each for each, skip in zip(labels, trained, strict=True) if not skip]):
        return None
    decisions = judged.fair(keys := [each.digest for each in labels])
    rows, classes, risks, now, row_risks = _cases(model, decisions)
    names = np.array([*map(plan.planned, model.labels)], dtype=object)[classes]
    truth = {x: plan.split(plan.teachable(x) or UNKNOWN_LABEL) for x in desk.journal.names}
    wrong = [name not in truth[labels[i].label] for i, name in zip(rows, names, strict=True)]
    routed = int(decisions.accepted.sum())
    return Checked(keys, routed, row_risks, names, risks, np.array(wrong, bool), now)


def _cases(model: Model, decisions: Decisions) -> tuple[np.ndarray, ...]:
    """Each case's row, class and risk, and whether it is given now. Then each row's risk."""
    if not model.multi_label:
        risks = model.calibration.error_risks(decisions)
        return np.arange(len(risks)), decisions.guesses, risks, decisions.accepted, risks
    free = replace(model.calibration, bound=None).decide(decisions)
    rows, classes = np.nonzero(possible := free.given | decisions.given)
    risks = np.where(possible, 1 - decisions.probabilities, np.inf)
    has_none = free.accepted & ~possible.any(axis=1)
    row_risks = np.where(has_none, -np.inf, risks.min(axis=1))
    return rows, classes, risks[possible], decisions.given[possible], row_risks
