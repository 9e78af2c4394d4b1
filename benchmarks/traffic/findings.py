"""What audit finds among flipped labels, and discover among hidden classes."""

import importlib.util
import sys
import time
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from benchmarks.harness import MINILM, Setup, isolated
from benchmarks.traffic.sets import Sets, as_seen_by, ranks_in_class
from grod import operations
from grod._util.arrays import unit_length
from grod.data import examples_from_lists, match_labels, read_examples
from grod.detector.bank import Bank
from grod.detector.calibration import Calibration
from grod.embedders import Access, Embedder
from grod.embeddings import Embeddings
from grod.model.bank_rows import label_of
from grod.options import Options
from grod.traffic.audit import audit
from grod.traffic.discovery import discover
from grod.traffic.routed import measure_alternatives

FLIPPED_SHARE, HIDDEN_CLASSES, MANY_ROWS = 0.05, 19, 100_000
# Of each view's length. Two copies of one row then have a cosine of about 0.9.
NOISE = 0.3
SET_DRAWS = 5


def flipped_labels(sets: Sets, seed: int) -> dict:
    """The share of the flipped rows that is among as many top suspects."""
    rng, bank = np.random.default_rng(seed), sets.bank(sets["banking77/train"])
    flipped = rng.permutation(len(bank))[: round(FLIPPED_SHARE * len(bank))]
    classes, count = bank.classes.copy(), len(bank.labels)
    classes[flipped] = (classes[flipped] + rng.integers(1, count, len(flipped))) % count
    suspects = [each["index"] for each in audit(replace(bank, classes=classes))["suspects"]]
    rankings = {"grod": suspects, **_cleanlab(sets.setup, bank.embeddings["top"], classes)}
    return {
        "flipped": len(flipped),
        "listed": len(suspects),
        "flipped_and_listed": int(np.isin(flipped, suspects).sum()),
        "found": {
            k: float(np.isin(flipped, v[: len(flipped)]).mean()) for k, v in rankings.items()
        },
    }


def changed_sets(sets: Sets) -> dict:
    """Rows of NLU++'s last ten folds lose or gain one label. The first ten fixed the constants."""
    path = sets.setup.file("nlupp_banking/all")
    rows = read_examples(path, multi_label=True)
    rows = rows.subset(np.flatnonzero(np.array(rows.other_columns["fold"]) >= 10))
    options = Options(backbone=MINILM, method="frozen", multi_label=True)
    bank = operations.train((rows, None, None), options, Access()).detector.bank
    draws = [_changed_sets(sets.setup, bank, seed) for seed in range(SET_DRAWS)]
    means = {key: float(np.mean([each[key] for each in draws])) for key in draws[0]}
    return means | {"rows": len(bank), "listed_unchanged": len(audit(bank)["suspects"])}


def _changed_sets(setup: Setup, bank: Bank, seed: int) -> dict[str, float]:
    rng, marks = np.random.default_rng(seed), bank.marks.copy()
    changed = rng.permutation(np.flatnonzero(marks.any(axis=1)))[: round(FLIPPED_SHARE * len(bank))]
    for i, row in enumerate(changed):
        odds = marks[row] if i % 2 else (1 - marks[row]) * bank.class_sizes
        marks[row, rng.choice(len(odds), p=odds / odds.sum())] ^= 1
    suspects = audit(replace(bank, marks=marks))["suspects"]
    listed = [each["index"] for each in suspects]
    mended = [x["index"] for x in suspects if x["suggested"] == label_of(bank, x["index"])]
    _find_cleanlab(setup)
    from cleanlab.multilabel_classification import get_label_quality_scores
    from sklearn.linear_model import LogisticRegression
    from sklearn.model_selection import KFold, cross_val_predict
    from sklearn.multiclass import OneVsRestClassifier

    # C did best among 10, 100 and 1,000 on the first ten folds.
    probe = OneVsRestClassifier(LogisticRegression(C=10, max_iter=200))
    features, folds = unit_length(bank.embeddings["top"]), KFold(5, shuffle=True, random_state=0)
    found = cross_val_predict(probe, features, marks, cv=folds, method="predict_proba")
    theirs = get_label_quality_scores([np.flatnonzero(x).tolist() for x in marks], found).argsort()
    return {
        "changed": len(changed),
        "grod": np.isin(changed, listed[: len(changed)]).mean(),
        "cleanlab": np.isin(changed, theirs[: len(changed)]).mean(),
        "listed": len(listed),
        "changed_and_listed": np.isin(changed, listed).sum(),
        "mended": np.isin(changed, mended).sum(),
    }


def _find_cleanlab(setup: Setup) -> None:
    sys.path.append(str(setup.work / "cleanlab"))
    if importlib.util.find_spec("cleanlab") is None:
        raise SystemExit(f"Run: pip install --no-deps --target {sys.path[-1]} cleanlab termcolor")


def _cleanlab(setup: Setup, features: np.ndarray, classes: np.ndarray) -> dict[str, np.ndarray]:
    """Its default ranking, from the cross-validated logistic regression that its guide uses."""
    _find_cleanlab(setup)
    from cleanlab.rank import get_label_quality_scores
    from sklearn.linear_model import LogisticRegression
    from sklearn.model_selection import cross_val_predict

    # C did best among 10 and 100 on the validation split.
    probe = LogisticRegression(C=10, max_iter=200)
    probabilities = cross_val_predict(probe, unit_length(features), classes, method="predict_proba")
    return {"cleanlab": get_label_quality_scores(classes, probabilities).argsort()}


def hidden_classes(sets: Sets, seed: int) -> dict:
    train, test = sets["banking77/train"], sets["banking77/test"]
    hidden = np.random.default_rng(seed).permutation(np.unique(train.labels))[:HIDDEN_CLASSES]
    model = sets.frozen_model(train.take(~np.isin(train.labels, hidden)))
    views = as_seen_by(model, test).embeddings
    outputs = model.detector.decide(views)
    found, labels = discover(model, test.examples, views), test.labels
    groups = [labels[np.array(group["rows"]) - 1] for group in found["groups"]]
    leaders = [Counter(group.tolist()).most_common(1)[0] for group in groups]
    grouped, classes = np.concatenate(groups), np.array(match_labels(labels, model.labels))
    known = classes >= 0
    return {
        "rejected": found["rejected"],
        "grouped": len(grouped),
        "groups": len(groups),
        "leading": len({label for label, _ in leaders} & set(hidden)),
        "purity": sum(rows for _, rows in leaders) / len(grouped),
        "hidden_rows_grouped": float(np.isin(grouped, hidden).sum() / (~known).sum()),
        "accuracy": float(np.mean(outputs.guesses[known] == classes[known])),
        "alternatives": measure_alternatives(outputs.probabilities[known], classes[known]),
    }


@dataclass(eq=False)
class Perturbing(Embedder):
    """Stands in for the encoder: a text that ends in N gets row N's real embeddings, with noise."""

    real: Embeddings
    rng: np.random.Generator
    modality = "text"
    save = load = None  # It is never stored.

    def embed(self, inputs: Sequence[str]) -> Embeddings:
        rows = [int(text.split()[-1]) % len(self.real["top"]) for text in inputs]
        views = {}
        for name, view in self.real.take(rows).items():
            noise = unit_length(self.rng.standard_normal(view.shape, np.float32))
            views[name] = view + NOISE * np.linalg.norm(view, axis=1, keepdims=True) * noise
        return Embeddings(views)


def many_rows(sets: Sets) -> dict:
    measured = isolated(_discover_many, sets.setup)
    encoding = MANY_ROWS / sets.rows_per_cpu_second("banking77/train")
    return {**measured.value, "peak_mb": measured.peak_mb, "encoding_cpu_seconds": encoding}


def _discover_many(setup: Setup) -> dict:
    """The encoder is loaded, so that it counts in the memory. The time includes scoring."""
    sets = Sets(setup)
    train = sets["banking77/train"]
    few = ranks_in_class(train.labels, np.random.default_rng(0)) < 20
    model = sets.frozen_model(train.take(few))
    real = as_seen_by(model, train.take(~few) + sets["clinc150/val"])
    texts = [f"{real.examples.inputs[i % len(real)]} {i}" for i in range(MANY_ROWS)]
    rejecting_all = replace(model.detector, calibration=Calibration(np.full(100, -1e9), 0.05))
    embedder = Perturbing(real.embeddings, np.random.default_rng(0))
    examples, started = examples_from_lists(texts), time.process_time()
    found = discover(replace(model, embedder=embedder, detector=rejecting_all), examples)
    return {
        "cpu_seconds": time.process_time() - started,
        "real_rows": len(real),
        "rejected": found["rejected"],
        "groups": len(found["groups"]),
        "ungrouped": len(found["ungrouped"]),
    }
