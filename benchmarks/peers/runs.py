"""Hand each tool the same small task, and judge its answers."""

import json
import os
import subprocess
import sys
import tempfile
from functools import partial
from pathlib import Path

import numpy as np

from benchmarks.harness import Setup
from benchmarks.markdown import markdown_table
from benchmarks.recorded import Results
from grod.data import match_labels, read_examples
from grod.metrics import ood_metrics

TOOLS = {
    "fast": "grod `fast`",
    "best": "grod `best`",
    "setfit": "SetFit",
    "autointent": "AutoIntent",
}
REQUIREMENTS = {
    "setfit": ["setfit==1.2.0"],
    "autointent": ["autointent[sentence-transformers]==0.4.0"],
}
# The training file, and the files to judge on. A label that training lacks is an unknown.
TASKS = {
    "sofmattress": ("hint3/sofmattress_v2_train", ["hint3/sofmattress_v2_test"]),
    "curekart": ("hint3/curekart_v2_train", ["hint3/curekart_v2_test"]),
    "banking": (
        "clinc_banking_oos/train",
        ["clinc_banking_oos/test", "clinc_banking_oos/id_oos_test"],
    ),
}
TITLES = {"banking": "CLINC banking"}


def run(setup: Setup, tool: str, task: str) -> dict:
    train, *tests = (
        read_examples(setup.file(name), text_column="text", label_column="label")
        for name in (TASKS[task][0], *TASKS[task][1])
    )
    names = sorted(set(train.labels))
    given = {"texts": train.inputs, "classes": match_labels(train.labels, names), "names": names}
    given["test"] = [text for part in tests for text in part.inputs]
    with tempfile.TemporaryDirectory() as folder:
        question, answer = Path(folder, "task.json"), Path(folder, "answers.json")
        question.write_text(json.dumps(given))
        command = [
            python_of(setup, tool),
            Path(__file__).with_name("side.py"),
            tool,
            question,
            answer,
        ]
        # On one thread, CPU time compares the tools even on a busy machine.
        subprocess.run(command, check=True, env=os.environ | {"OMP_NUM_THREADS": "1"})
        found = json.loads(answer.read_text())
    guesses, scores = np.array(found["answers"]).T
    truth = np.array(match_labels([label for part in tests for label in part.labels], names))
    known = truth >= 0
    auroc = ood_metrics(scores[known], scores[~known])["auroc"]
    return {"accuracy": np.mean(guesses[known] == truth[known]), "auroc": auroc, **found["cost"]}


def python_of(setup: Setup, tool: str) -> Path | str:
    if tool not in REQUIREMENTS:
        return sys.executable
    folder, uv = (setup.work / f"{tool}-env").absolute(), [sys.executable, "-m", "uv"]
    subprocess.run([*uv, "venv", "--allow-existing", "-p", sys.executable, folder], check=True)
    subprocess.run([*uv, "pip", "install", "-p", folder, *REQUIREMENTS[tool]], check=True)
    return folder / "bin/python"


def table(results: Results) -> str:
    rows = [["Task", "Tool", "Accuracy", "AUROC", "Training, CPU seconds", "Peak memory, MB"]]
    for task in TASKS:
        for tool, name in TOOLS.items():
            if found := results.get(f"{tool}:{task}"):
                shares = (f"{100 * found[key]:.1f}" for key in ("accuracy", "auroc"))
                costs = (f"{found[key]:,.0f}" for key in ("cpu_seconds", "peak_mb"))
                rows.append([TITLES.get(task, task), name, *shares, *costs])
    return markdown_table(rows)


RUNS = {f"{tool}:{task}": partial(run, tool=tool, task=task) for tool in TOOLS for task in TASKS}
