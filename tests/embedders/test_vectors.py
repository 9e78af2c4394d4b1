import json
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
from sklearn.model_selection import cross_val_score

import grod
from tests import tiny
from tests.embedders.servers import bag_of_words

TEXTS, LABELS = tiny.texts(20)
X, ODD = bag_of_words(TEXTS), bag_of_words(tiny.off_topic(20))


@pytest.fixture
def files(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    np.save("train.npy", X)
    (tmp_path / "train.labels.txt").write_text("\n".join(LABELS))
    texts, labels = tiny.texts(20, seed=1)
    traffic = {"text": texts + tiny.off_topic(20), "label": labels + ["(unknown)"] * 20}
    traffic["embedding"] = bag_of_words(traffic["text"]).tolist()
    pd.DataFrame(traffic).to_csv("traffic.csv", index=False)
    return tmp_path


def test_every_command_runs_without_torch(files):
    commands = [
        "train train.npy -o old",
        "train traffic.csv --vector-column embedding -o other",
        "discover old traffic.csv -o groups.csv",
        "update old groups.csv -o new",
        "calibrate old traffic.csv --max-error 0.1",
        "evaluate old traffic.csv --report report.html",
        "audit train.npy",
        "audit new",
        "predict new train.npy --explain",
        "diff old new traffic.csv --json",
    ]
    script = f"""
import contextlib, sys, grod.cli
for command in {commands!r}:
    try:
        grod.cli.main(command.split())
    except SystemExit as stop:
        assert not stop.code, command
assert not {{"torch", "transformers"}} & set(sys.modules)
"""
    done = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    changed = json.loads(done.stdout[done.stdout.index('{\n  "rows"') :])["changed"]
    assert sum(each["old"] is None and each["new"] is not None for each in changed) >= 10


@pytest.mark.parametrize(
    ("rows", "named"),
    [
        (X[:3, :40], "vectors of 48 values, but was given one of 40"),
        (np.vstack([X[:2], np.full(48, np.nan)]), "row 3"),
        (np.vstack([X[:2], np.zeros(48)]), "all zeros"),
        ([*X[:2].tolist(), [1.0, 2.0]], "has 2 values"),
    ],
)
def test_bad_vectors_get_one_message_and_change_nothing(rows, named):
    model = grod.Classifier(verbose=False).fit(X, LABELS)
    before = model.decide(ODD)
    with pytest.raises(grod.InputError, match=named):
        model.update(rows, LABELS[:3])
    assert model.decide(ODD) == before


@pytest.mark.parametrize(
    "options",
    [
        {"method": "grod"},
        {"epochs": 2},
        {"score": "knn"},
        {"backbone": "bert"},
        {"quality": "best"},
    ],
)
def test_options_for_a_transformer_are_refused_by_name(options):
    with pytest.raises(
        grod.InputError, match=f"^{next(iter(options))}.* does not apply to vectors"
    ):
        grod.Classifier(**options).fit(X, LABELS)


def test_there_is_nothing_to_export(tmp_path):
    with pytest.raises(grod.InputError, match="needs no PyTorch as it is"):
        grod.Classifier(verbose=False).fit(X, LABELS).export(tmp_path / "out")


def test_scikit_learn_can_cross_validate_it():
    assert cross_val_score(grod.Classifier(verbose=False), X, LABELS, cv=2).min() > 0.9
