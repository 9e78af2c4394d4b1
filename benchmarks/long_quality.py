"""Frozen models of long texts: with the defaults, with the first window alone, and TF-IDF."""

from collections.abc import Iterator
from unittest.mock import patch

import numpy as np
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.metrics import f1_score, roc_auc_score
from sklearn.pipeline import make_pipeline
from sklearn.svm import LinearSVC

import grod
from benchmarks.detection.tasks import TASKS
from benchmarks.frozen_cache import share_frozen_blocks
from benchmarks.harness import MINILM, Setup
from grod.data import Examples, read_examples
from grod.training import weighing

WINDOW = 256
REVIEWS, OTHER_REVIEWS = 400, 200


def cfpb(setup: Setup) -> Iterator[str]:
    train, test = (read_examples(setup.file(f"cfpb/{part}")) for part in ("train", "test"))
    yield from _detection(setup, "CFPB", train, test.inputs, test.labels)


def imdb(setup: Setup) -> Iterator[str]:
    task = TASKS["imdb-400"]
    train, test = (task.read(setup, f"imdb/{part}") for part in ("train", "test"))
    others = task.read(setup, task.unknown, labelled=False).inputs[:OTHER_REVIEWS]
    texts, labels = test.inputs[:REVIEWS] + others, test.labels[:REVIEWS] + [""] * len(others)
    yield from _detection(setup, "IMDB → Yelp", train, texts, labels)


def nlbse(setup: Setup) -> Iterator[str]:
    """One model for each repository, and the mean of their macro-F1."""
    train, test = (read_examples(setup.file(f"nlbse_issues/{part}")) for part in ("train", "test"))
    scores: dict[str, list[float]] = {}
    for repo in dict.fromkeys(train.other_columns["repo"]):
        own, new = (
            each.subset(np.flatnonzero(np.array(each.other_columns["repo"]) == repo))
            for each in (train, test)
        )
        guesses = {
            name: [each.best_guess for each in model.decide(new.inputs)]
            for name, model in _models(setup, own)
        }
        for name, found in (guesses | {"TF-IDF": _tf_idf(own, new.inputs)}).items():
            scores.setdefault(name, []).append(f1_score(new.labels, found, average="macro"))
    for name, each in scores.items():
        yield f"NLBSE, {name}: macro-F1 {100 * np.mean(each):.1f}"


def _detection(
    setup: Setup, title: str, train: Examples, texts: list, labels: list[str]
) -> Iterator[str]:
    known = np.isin(labels, train.labels)

    def accuracy(guesses: list) -> str:
        return f"accuracy {100 * np.mean((np.array(guesses) == labels)[known]):.1f}"

    for name, model in _models(setup, train):
        found = model.decide(texts)
        auroc = roc_auc_score(~known, [each.ood_score for each in found])
        rejected = np.array([each.unknown for each in found])[known].mean()
        yield (
            f"{title}, {name}: {accuracy([each.best_guess for each in found])}, "
            f"AUROC {100 * auroc:.1f}, {rejected:.1%} of known rows rejected"
        )
    yield f"{title}, TF-IDF: {accuracy(_tf_idf(train, texts))}"


def _models(setup: Setup, train: Examples) -> Iterator[tuple[str, grod.Classifier]]:
    def fitted(max_length: int | None) -> grod.Classifier:
        model = grod.Classifier(MINILM, method="frozen", max_length=max_length, verbose=False)
        return model.fit(train.inputs, train.labels)

    share_frozen_blocks(setup.work / "frozen")
    yield "the defaults", fitted(None)
    with patch.object(weighing, "LONG_SHARE", 2):
        yield "the first window, without words", fitted(WINDOW)


def _tf_idf(train: Examples, texts: list) -> list[str]:
    model = make_pipeline(TfidfVectorizer(ngram_range=(1, 2), sublinear_tf=True), LinearSVC())
    return model.fit(train.inputs, train.labels).predict(texts).tolist()
