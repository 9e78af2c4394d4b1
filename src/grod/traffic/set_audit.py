"""The audit of rows that may have several labels: which are missing, and which are spurious."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

import numpy as np

from grod.data.joining import UNKNOWN_LABEL
from grod.data.label_sets import label_set
from grod.data.origins import GROUP
from grod.detector.bank import UNASKED, UNKNOWN, Bank
from grod.detector.cuts import with_cuts
from grod.detector.label_targets import group_marks
from grod.detector.votes import VoteScorer

SUSPECT_FROM = 0.7
# A row whose other labels fit badly too is likelier to be unusual than mislabelled.
OTHERS_WEIGHT = 0.25
# A label's usual vote leans toward that of all labels, as if by so many rows.
PRIOR_ROWS = 3
# With fewer distinct rows, a label gets few votes even where it is right.
FEWEST_TO_DOUBT = 4


def left_out_labels(bank: Bank, scorer: VoteScorer, votes: np.ndarray) -> np.ndarray:
    """(N, K): the labels that each row gets from its group's left-out `votes`."""
    first, group = bank.groups
    known = bank.classes[first] != UNKNOWN
    scorer, cuts = with_cuts(scorer, votes[known, :UNKNOWN], group_marks(bank)[known])
    return (scorer.decisions(votes, np.zeros(len(votes))).probabilities >= cuts)[group]


def doubted_sets(
    bank: Bank, votes: np.ndarray, given: np.ndarray, rejected: np.ndarray, distinct: np.ndarray
) -> Iterator[tuple[int, dict[str, Any]]]:
    """Each suspect row with what is wrong in it, the most suspect first. `votes` are by row."""
    has, unknown = np.asarray(bank.marks) == 1, bank.classes == UNKNOWN
    doubts = _doubts(votes[:, :UNKNOWN], has, distinct) * (given != has)
    # Whoever named a group did not mean to list the other labels of its rows.
    doubts[(np.array(bank.origins, str) == GROUP)[:, None] & (bank.marks == UNASKED)] = 0
    # Unknowns need not resemble each other, so one is suspect only if it would be given a label.
    doubts[unknown & rejected] = 0
    as_unknown = votes[:, UNKNOWN] * (~unknown & (votes.argmax(axis=1) == len(bank.labels)))
    scores, names = np.maximum(doubts.max(axis=1), as_unknown), np.array(bank.labels, object)
    for i in np.argsort(-scores, kind="stable")[: (scores >= SUSPECT_FROM).sum()].tolist():
        is_unknown = as_unknown[i] >= SUSPECT_FROM
        wrong = has[i] if is_unknown else doubts[i] >= SUSPECT_FROM
        yield (
            i,
            {
                "suggested": UNKNOWN_LABEL if is_unknown else label_set(names[has[i] ^ wrong]),
                "missing": names[wrong & ~has[i]].tolist(),
                "spurious": names[wrong & has[i]].tolist(),
                "score": min(float(scores[i]), 1.0),
            },
        )


def _doubts(votes: np.ndarray, has: np.ndarray, distinct: np.ndarray) -> np.ndarray:
    """(N, K): an absent label's vote, or how far a present one's falls short."""
    sizes, totals = has[distinct].sum(axis=0), (votes * has)[distinct].sum(axis=0)
    usual = (totals + PRIOR_ROWS * totals.sum() / max(sizes.sum(), 1)) / (sizes + PRIOR_ROWS)
    squares = np.square(votes - has)
    others = np.sqrt((squares.sum(axis=1, keepdims=True) - squares).clip(min=0))
    doubts = np.where(has, (1 + usual) / 2 - votes, votes)
    doubts -= OTHERS_WEIGHT * (others - np.median(others))
    return np.where(has & (sizes < FEWEST_TO_DOUBT), 0, doubts)


def swapped_labels(has: np.ndarray, given: np.ndarray) -> np.ndarray:
    """(P, 2): a pair for each time that a row lost one label and got another in its place."""
    lost, gained = has & ~given, given & ~has
    rows = (lost.sum(axis=1) == 1) & (gained.sum(axis=1) == 1)
    return np.stack([lost[rows].argmax(axis=1), gained[rows].argmax(axis=1)], axis=1)


def torn_families(bank: Bank, given: np.ndarray) -> np.ndarray:
    """(N,): whether some of a row's family have a label that others were asked about and lack.

    A near-copy may earn a label by its "thanks" or its "yes", so the votes must dispute one side.
    """
    family, marks = bank.families, np.asarray(bank.marks)
    cases = marks == 1, marks == 0, (marks != UNASKED) & (marks != given)
    found = np.zeros((len(cases), *marks.shape), bool)
    for anywhere, case in zip(found, cases, strict=True):
        np.logical_or.at(anywhere, family, case)
    return np.asarray((found[0] & found[1] & found[2]).any(axis=1))[family]
