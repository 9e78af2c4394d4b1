"""Self-training: move each class's name toward the unlabelled rows that seem to belong to it.

No labelled row has a say in a guess. If it had, it would vouch for itself when it is left out, and
the accuracy and the threshold would look better than they are.
"""

from __future__ import annotations

import math

import numpy as np

from grod._util.arrays import chunks, nearest_neighbours, unit_length
from grod.detector.bank import Bank
from grod.detector.confidence import softmax
from grod.detector.votes import joined_views
from grod.embeddings import Embeddings

# Beside its views, a guess has this column: the weight of its rows, where the name has 1.
WEIGHT = "weight"
ROUNDS, NEIGHBOURS, TEMPERATURE = 6, 10, 0.02
# A row counts by its squared cosine with the name, and as one row at this cosine, so that a topic
# of no class hardly draws a name away.
USUAL_COSINE = 0.4
# In skewed traffic, the rare classes' names drift into the common classes. So between these
# degrees of evenness, a name counts as ever fewer rows, and the classes' shares are balanced more.
EVENNESS, NAME_ROWS, BALANCE = (0.8, 0.86), (30, 0.5), (0, 0.8)
BALANCING_STEPS = 5
# A name always keeps a share: one while guessing, and one afterwards.
NAME_SHARE_IN_ROUNDS, NAME_SHARE = 0.3, 0.1
# A class's guess fades as it gets labelled rows, and is gone with this many.
GONE_WITH_ROWS = 10


def guess_classes(names: Embeddings, pool: Embeddings, weights: dict[str, float]) -> Embeddings:
    """For each name, the weighted sums of the unit-length views of the rows guessed for it."""
    units = {view: unit_length(pool[view]) for view in weights}
    means = {f"{view}/mean": rows.mean(axis=0) for view, rows in units.items()}
    rows, anchors = (joined_views(views, weights, means, np) for views in (pool, names))
    centre = np.vstack([rows, anchors]).mean(axis=0)
    rows, anchors = unit_length(rows - centre), unit_length(anchors - centre)
    nearest, smooth = nearest_neighbours(rows, NEIGHBOURS), np.empty_like(rows)
    for part in chunks(len(rows)):
        smooth[part] = (rows[part] + rows[nearest[part]].mean(axis=1)) / 2
    evenness, centres = _evenness((smooth @ anchors.T).argmax(axis=1), len(anchors)), anchors
    name_rows = math.exp(np.interp(evenness, EVENNESS, np.log(NAME_ROWS)))
    counts = ((rows @ anchors.T).clip(min=0) / USUAL_COSINE) ** 2 / name_rows
    balance = float(np.interp(evenness, EVENNESS, BALANCE))
    for _ in range(ROUNDS):
        shares = _balanced(softmax(smooth @ centres.T, TEMPERATURE), balance) * counts
        totals = shares.sum(axis=0)[:, None]
        pull = _pull(totals, NAME_SHARE_IN_ROUNDS)
        centres = unit_length(pull * unit_length(shares.T @ rows) + (1 - pull) * anchors)
    return Embeddings({WEIGHT: totals} | {view: shares.T @ each for view, each in units.items()})


def with_guesses(names: list[str], found: Embeddings, bank: Bank, sizes: np.ndarray) -> Embeddings:
    """The names' embeddings, moved toward the bank's guesses. `sizes` count their labelled rows."""
    if not (names and bank.guessed):
        return found
    owners = np.equal.outer(names, bank.guessed).astype(np.float32)  # Merged classes have several.
    totals = owners @ bank.guesses[WEIGHT]
    pull = _pull(totals, NAME_SHARE) * (1 - sizes[:, None] / GONE_WITH_ROWS).clip(min=0)
    per_row = pull / totals.clip(min=1e-6)
    moved = {
        view: (1 - pull) * unit_length(own) + per_row * (owners @ bank.guesses[view])
        for view, own in found.only(*bank.guesses).items()  # A view tuned since then has none.
    }
    return found.adding(**{view: each.astype(np.float32) for view, each in moved.items()})


def _evenness(guesses: np.ndarray, classes: int) -> float:
    """The perplexity of the guesses over the number of classes. It is 1 for equal shares."""
    shares = np.unique_counts(guesses).counts / len(guesses)
    return float(np.exp(-shares @ np.log(shares))) / classes


def _balanced(probabilities: np.ndarray, strength: float) -> np.ndarray:
    """Unbalanced Sinkhorn steps (N, K). A strength of 1 would make the classes equally common."""
    (rows, classes), shares, factors = probabilities.shape, probabilities, np.ones(1)
    for _ in range(BALANCING_STEPS):
        factors = (factors * rows / classes / (shares.sum(axis=0) + 1e-3)) ** strength
        shares = probabilities * factors
        shares /= shares.sum(axis=1, keepdims=True)
    return shares.astype(np.float32)


def _pull(weights: np.ndarray, name_share: float) -> np.ndarray:
    return (1 - name_share) * weights / (weights + 1)
