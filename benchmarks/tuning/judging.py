"""Reading, training and judging, as every group of runs does them."""

from dataclasses import replace
from typing import Any

import numpy as np

from benchmarks.frozen_cache import share_frozen_blocks
from benchmarks.harness import Setup
from grod._util.processes import ProcessGroup
from grod.data import Examples, match_labels, read_examples
from grod.data.joining import UNKNOWN_LABEL
from grod.metrics import ood_metrics
from grod.model import Model
from grod.options import Options
from grod.training.fitting import fit_model

SEEDS = range(3)


def read(setup: Setup, name: str) -> Examples:
    column = "image" if name.startswith("cifar") else "text"
    return read_examples(setup.file(name), text_column=column, label_column="label")


def as_unknowns(examples: Examples) -> Examples:
    return replace(examples, labels=[UNKNOWN_LABEL] * len(examples))


def sample(examples: Examples, rows: int, seed: int) -> Examples:
    return examples.subset(np.sort(np.random.default_rng(seed).permutation(len(examples))[:rows]))


def fit(setup: Setup, data: Examples, outliers: Examples | None = None, **options: Any) -> Model:
    share_frozen_blocks(setup.work / "frozen")
    return fit_model(data, None, outliers, Options(**options), ProcessGroup.join(None))


def judge(model: Model, known: Examples, unknown: Examples) -> dict[str, float]:
    first, second = model.run(known.inputs), model.run(unknown.inputs)
    return {
        "accuracy": float(np.mean(first.guesses == match_labels(known.labels, model.labels))),
        "auroc": ood_metrics(first.ood_scores, second.ood_scores)["auroc"],
    }
