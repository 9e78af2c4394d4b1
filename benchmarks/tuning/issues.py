"""NLBSE's protocol: the defaults train one model on each project's issue reports."""

from functools import partial
from typing import Any

import numpy as np
from sklearn.metrics import f1_score

from benchmarks.harness import Setup
from benchmarks.tuning.judging import fit
from grod.data import Examples, read_examples

PROJECTS = ("react", "tensorflow", "vscode", "bitcoin", "opencv")
VARIANTS = {"frozen": {"method": "frozen"}, "fast": {}, "best": {"quality": "best"}}


def _of_project(setup: Setup, part: str, project: str) -> Examples:
    found = read_examples(setup.file(f"nlbse_issues/{part}"))
    return found.subset(np.flatnonzero([x.endswith(project) for x in found.other_columns["repo"]]))


def run(setup: Setup, variant: str, project: str) -> dict[str, Any]:
    model = fit(setup, _of_project(setup, "train", project), **VARIANTS[variant])
    test = _of_project(setup, "test", project)
    guesses = model.best_labels(model.run(test.inputs))
    macro_f1 = f1_score(test.labels, guesses, average="macro")
    return {"macro_f1": macro_f1, "method": model.info.options.method}


RUNS = {
    f"issues:{variant}:{project}": partial(run, variant=variant, project=project)
    for variant in VARIANTS
    for project in PROJECTS
}
