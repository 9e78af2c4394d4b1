"""Classes of 5 rows beside classes of 60, with the rare classes' boost and without it."""

from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path
from unittest.mock import patch

import numpy as np
from sklearn.metrics import roc_auc_score

from benchmarks.harness import Setup
from benchmarks.traffic.sets import Rows, Sets, as_seen_by, ranks_in_class
from grod.data import match_labels, read_examples
from grod.detector import gains
from grod.detector.bank import UNKNOWN
from grod.detector.decisions import Decisions
from grod.detector.detector import Detector
from grod.embedders.batches import embed_all

DESK = Path(__file__).parents[1] / "examples" / "support_desk"
FEW, MANY, HIDDEN_CLASSES, DESK_SHUFFLES = 5, 60, 12, 5
FIRST_SEED = 100  # The boost was chosen on draws with lower seeds.


def _draws(rows: Rows, folds: int, seed: int, hidden: int = 0) -> Iterator[np.ndarray]:
    """Which rows to train on. Every class that is not hidden is rare in one of the folds."""
    rng = np.random.default_rng(FIRST_SEED + seed)
    known = rng.permutation(np.unique(rows.labels))[hidden:]
    for rare in np.array_split(known, folds):
        most = np.where(np.isin(rows.labels, rare), FEW, MANY) * np.isin(rows.labels, known)
        yield ranks_in_class(rows.labels, rng) < most


def _figures(found: Decisions, classes: np.ndarray, sizes: np.ndarray) -> dict[str, float]:
    known = classes != UNKNOWN
    own, right = classes[known], (found.guesses == classes)[known]
    accepted, rare = found.accepted[known], sizes[own] <= FEW
    even = 1 / np.bincount(own)[own]
    skewed = even * sizes[own]  # Traffic in which each class has its share of the training rows.
    figures = {
        "rare right": np.average(right, weights=even * rare),
        "others right": np.average(right, weights=even * ~rare),
        "rare routed right": np.average(right & accepted, weights=even * rare),
        "skewed routed right": np.average(right & accepted, weights=skewed),
        "skewed rejected": np.average(~accepted, weights=skewed),
    }
    for name, of_known in {"even AUROC": even, "skewed AUROC": skewed}.items():
        if not known.all():
            weights = np.ones(len(known))
            weights[known] = of_known
            figures[name] = roc_auc_score(~known, found.ood_scores, sample_weight=weights)
    return figures


def _compared(sets: Sets, title: str, pairs: Iterator[tuple[Rows, Rows]]) -> str:
    found = defaultdict(list)
    for train, test in pairs:
        model = sets.frozen_model(train)
        bank, views = model.detector.bank, as_seen_by(model, test).embeddings
        with patch.object(gains, "BOOST_POWER", 0):
            without = Detector.fit(bank, model.calibration)
        classes = np.array(match_labels(test.examples.labels, bank.labels))
        sides = [
            _figures(detector.decide(views), classes, bank.class_sizes)
            for detector in (model.detector, without)
        ]
        for name in sides[0]:
            found[name].append([100 * side[name] for side in sides])
    means = (
        "{} {:.1f} / {:.1f}".format(name, *np.mean(each, axis=0)) for name, each in found.items()
    )
    return f"{title}: {'; '.join(means)}"


def shares(setup: Setup) -> Iterator[str]:
    sets = Sets(setup)
    files = (read_examples(DESK / f"{name}.csv") for name in ("train", "traffic"))
    desk, traffic = (Rows(each, embed_all(sets.embedder, each.inputs)) for each in files)
    draws = (kept for seed in range(DESK_SHUFFLES) for kept in _draws(desk, 4, seed))
    pairs = ((desk.take(kept), desk.take(~kept) + traffic) for kept in draws)
    yield _compared(sets, "Support desk", pairs)
    train, test = sets["banking77/train"], sets["banking77/test"]
    for title, hidden in {"BANKING77": 0, "With some classes hidden": HIDDEN_CLASSES}.items():
        pairs = ((train.take(kept), test) for kept in _draws(train, 5, 0, hidden))
        yield _compared(sets, title, pairs)
