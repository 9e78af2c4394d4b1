"""Tune a grod.Classifier with scikit-learn: python with_scikit_learn.py DATA.csv [BACKBONE]"""

import csv
import sys

from sklearn.metrics import f1_score, make_scorer
from sklearn.model_selection import GridSearchCV

import grod


def main(data: str, backbone: str | None = None) -> None:
    with open(data, newline="", encoding="utf-8") as file:
        rows = list(csv.DictReader(file))
    texts, labels = [row["text"] for row in rows], [row["label"] for row in rows]

    # A rejected row counts as a miss. Without `labels`, "unknown" would be averaged as a class.
    model = grod.Classifier(backbone, epochs=2, unknown_as="unknown", verbose=False)
    macro_f1 = make_scorer(f1_score, average="macro", labels=sorted(set(labels)))
    search = GridSearchCV(model, {"train_layers": [0, 2]}, scoring=macro_f1, cv=2)
    search.fit(texts, labels)
    print(f"best: {search.best_params_}, macro F1: {search.best_score_:.2f}")


if __name__ == "__main__":
    main(*sys.argv[1:])
