"""NLU++ and GoEmotions. F1 ignores rejection, as the peers reject nothing."""

import copy
import json
import os
import subprocess
import tempfile
import time
import warnings
from pathlib import Path

import numpy as np
import pandas as pd
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.metrics import f1_score
from sklearn.multiclass import OneVsRestClassifier
from sklearn.pipeline import make_pipeline, make_union
from sklearn.preprocessing import MultiLabelBinarizer
from sklearn.svm import LinearSVC

import grod
from benchmarks.frozen_cache import share_frozen_blocks
from benchmarks.harness import MINILM, Setup
from benchmarks.peers.runs import python_of
from grod.embedders.batches import embed_all

# How many of the 20 folds make a block, and whether the block trains or tests.
PROTOCOLS = {"20-fold": (1, True), "10-fold": (2, True), "large": (2, False)}
SPLITS = {"setfit": 1, "tuned": 2}  # The others run them all.
DRAWS = 20


def _rows(setup: Setup, name: str = "nlupp_banking/all") -> pd.DataFrame:
    rows = pd.read_parquet(setup.file(name))
    return rows.assign(labels=rows.labels.map(list))


def _fitted(rows: pd.DataFrame, **options) -> grod.Classifier:
    model = grod.Classifier(multi_label=True, verbose=False, **options)
    return model.fit(list(rows.text), list(rows.labels))


def _given(model: grod.Classifier, rows: pd.DataFrame) -> list[list[str]]:
    return copy.copy(model).calibrate(reject_rate=0).predict(list(rows.text))


def _f1(true, given) -> dict[str, float]:
    marks = MultiLabelBinarizer().fit([*true, *given]).transform
    pair = marks(true), marks(given)
    return {kind: f1_score(*pair, average=kind) for kind in ("micro", "macro")}


def _tfidf(setup: Setup, train: pd.DataFrame, test: pd.DataFrame) -> list:
    words = TfidfVectorizer(ngram_range=(1, 2), sublinear_tf=True)
    letters = TfidfVectorizer(analyzer="char_wb", ngram_range=(2, 5), sublinear_tf=True, min_df=2)
    heads = OneVsRestClassifier(LinearSVC(C=0.3, class_weight="balanced"))
    marks = MultiLabelBinarizer()
    model = make_pipeline(make_union(words, letters), heads)
    with warnings.catch_warnings(action="ignore"):
        model.fit(train.text, marks.fit_transform(train.labels))
    return marks.inverse_transform(model.predict(test.text))


def _setfit(setup: Setup, train: pd.DataFrame, test: pd.DataFrame) -> list:
    marks = MultiLabelBinarizer()
    true = marks.fit_transform(train.labels)
    task = {"texts": list(train.text), "marks": true.tolist(), "test": list(test.text)}
    with tempfile.TemporaryDirectory() as folder:
        question, answer = Path(folder, "task.json"), Path(folder, "answers.json")
        question.write_text(json.dumps(task))
        side = Path(__file__).with_name("setfit_side.py")
        command = [python_of(setup, "setfit"), side, question, answer]
        subprocess.run(command, check=True, env=os.environ | {"OMP_NUM_THREADS": "1"})
        own, tested = map(np.array, json.loads(answer.read_text()))
    cut = max(np.arange(0.02, 0.6, 0.01), key=lambda x: f1_score(true, own >= x, average="micro"))
    return marks.inverse_transform(tested >= cut)


def _kept(setup: Setup, train: pd.DataFrame, test: pd.DataFrame) -> list:
    """With the defaults. The model is kept, since it takes long to train."""
    if not (folder := setup.work / f"tagger-{len(train)}").exists():
        _fitted(train).save(folder)
    return _given(grod.load(folder), test)


TOOLS = {
    "frozen": lambda _, train, test: _given(_fitted(train, method="frozen"), test),
    "tuned": lambda _, train, test: _given(_fitted(train, method="grod"), test),
    "default": _kept,
    "tfidf": _tfidf,
    "setfit": _setfit,
}


def nlupp(setup: Setup, tool: str, protocol: str) -> list[float]:
    """The micro-F1 of each split."""
    share_frozen_blocks(setup.work / "frozen")
    rows, (size, trains) = _rows(setup), PROTOCOLS[protocol]
    found = []
    for block in range(SPLITS.get(tool, 20 // size)):
        is_training = (rows.fold // size == block) == trains
        train, test = rows[is_training], rows[~is_training]
        found.append(_f1(test.labels, TOOLS[tool](setup, train, test))["micro"])
    return found


def emotions(setup: Setup, tool: str) -> dict[str, float]:
    train, test = (_rows(setup, f"goemotions/{part}") for part in ("train", "test"))
    return _f1(test.labels, TOOLS[tool](setup, train, test))


def bound(setup: Setup) -> list[dict[str, float]]:
    """Half of the rows train. Of the others, 300 calibrate and the rest are judged."""
    share_frozen_blocks(setup.work / "frozen")
    rows, found = _rows(setup), []
    model, rest = _fitted(rows[rows.fold < 10]), rows[rows.fold >= 10]

    def judged(model: grod.Classifier, test: pd.DataFrame, when: str) -> dict[str, float]:
        given = model.evaluate(list(test.text), list(test.labels))["given_labels"]
        return {f"wrong {when}": given["wrong_among_given"], f"recall {when}": given["recall"]}

    before = judged(model, rest, "before")
    for draw in range(DRAWS):
        sample = rest.sample(300, random_state=draw)
        labels = list(sample.labels)
        bounded = copy.copy(model).calibrate(list(sample.text), labels=labels, max_error=0.05)
        found.append(before | judged(bounded, rest.drop(sample.index), "after"))
    return found


def unknowns(setup: Setup) -> dict[str, float]:
    """The first split of the large protocol, against CLINC150's out-of-scope test rows."""
    share_frozen_blocks(setup.work / "frozen")
    rows, far = _rows(setup), {"far": setup.file("clinc150/oos_test")}
    test = rows[rows.fold < 2]
    found = _fitted(rows[rows.fold >= 2]).evaluate(list(test.text), list(test.labels), ood=far)
    return {key: found["ood"]["far"][key] for key in ("auroc", "caught")} | {
        "rejected": found["known_rejected"]
    }


def new_label(setup: Setup) -> list[dict[str, float]]:
    """A label is hidden in 10 folds, and then comes with the next two. The other 8 are judged."""
    share_frozen_blocks(setup.work / "frozen")
    rows, found = _rows(setup), []
    old, new, test = (rows[rows.fold.between(*ends)] for ends in ((0, 9), (10, 11), (12, 19)))
    for name in old.labels.explode().value_counts().index[:16:2]:
        hidden = old.assign(labels=[[x for x in own if x != name] for own in old.labels])
        models = {
            "updated": _fitted(hidden).update(list(new.text), list(new.labels)),
            "absent": _fitted(pd.concat([hidden, new])),
        }
        true = [name in own for own in test.labels]
        given = {key: [name in own for own in _given(each, test)] for key, each in models.items()}
        found.append({key: f1_score(true, each) for key, each in given.items()})
    return found


def fitting_time(setup: Setup) -> dict[str, float]:
    """CPU seconds for all of NLU++, with nothing cached. Run it alone: the others leave a cache."""
    rows = _rows(setup)
    _fitted(rows[:100], backbone=MINILM)  # Imports and files are warm from here on.
    started = time.process_time()
    model = _fitted(rows)
    fitted = time.process_time()
    embed_all(model._fitted().embedder, list(rows.text))
    return {"fit": fitted - started, "encoding": time.process_time() - fitted}
