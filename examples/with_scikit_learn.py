"""Tune a grod.Classifier with scikit-learn: python with_scikit_learn.py DATA.csv [BACKBONE]"""

import csv
import sys

from sklearn.model_selection import GridSearchCV

import grod


def main(data: str, backbone: str | None = None) -> None:
    with open(data, newline="", encoding="utf-8") as file:
        rows = list(csv.DictReader(file))
    texts, labels = [row["text"] for row in rows], [row["label"] for row in rows]

    model = grod.Classifier(backbone, epochs=2, verbose=False)
    search = GridSearchCV(model, {"train_layers": [0, 2]}, cv=2).fit(texts, labels)
    print(f"best: {search.best_params_}, accuracy: {search.best_score_:.2f}")


if __name__ == "__main__":
    main(*sys.argv[1:])
