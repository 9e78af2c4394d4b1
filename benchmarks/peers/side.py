"""python side.py TOOL TASK.json ANSWERS.json

Trains one tool and decides the task's test texts. A peer's environment has no grod, so each tool is
imported only when it runs. A peer's unknown score is minus its largest class probability.
"""

import json
import os
import resource
import sys
import tempfile
import time
from pathlib import Path

ENCODER = "sentence-transformers/all-MiniLM-L6-v2"


def grod_side(texts: list[str], classes: list[int], names: list[str], quality: str):
    import grod

    model = grod.Classifier(quality=quality, verbose=False).fit(texts, [names[k] for k in classes])
    return lambda test: [
        (names.index(each.best_guess), each.ood_score) for each in model.decide(test)
    ]


def setfit_side(texts: list[str], classes: list[int], names: list[str]):
    from datasets import Dataset
    from setfit import SetFitModel, Trainer, TrainingArguments

    model = SetFitModel.from_pretrained(ENCODER)
    arguments = TrainingArguments(
        batch_size=32, num_iterations=20, seed=0, save_strategy="no", report_to="none"
    )
    rows = Dataset.from_dict({"text": texts, "label": classes})
    Trainer(model=model, args=arguments, train_dataset=rows).train()
    return lambda test: _by_largest_probability(model.predict_proba(test, as_numpy=True))


def autointent_side(texts: list[str], classes: list[int], names: list[str]):
    from autointent import Dataset, Pipeline
    from autointent.configs import SentenceTransformerEmbeddingConfig
    from autointent.custom_types import NodeType

    rows = [{"utterance": text, "label": k} for text, k in zip(texts, classes, strict=True)]
    pipeline = Pipeline.from_preset("classic-light", seed=1)  # It refuses 0.
    pipeline.set_config(SentenceTransformerEmbeddingConfig(model_name=ENCODER))
    pipeline.fit(Dataset.from_dict({"train": rows}), refit_after=True)
    scoring = pipeline.nodes[NodeType.scoring].module
    return lambda test: _by_largest_probability(scoring.predict(test))


def _by_largest_probability(probabilities) -> list[tuple[int, float]]:
    return [(int(row.argmax()), -float(row.max())) for row in probabilities]


TOOLS = {
    "fast": lambda *rows: grod_side(*rows, "fast"),
    "best": lambda *rows: grod_side(*rows, "best"),
    "setfit": setfit_side,
    "autointent": autointent_side,
}


def main(tool: str, task_file: str, answers_file: str) -> None:
    task = json.loads(Path(task_file).read_text())
    with tempfile.TemporaryDirectory() as folder:
        os.chdir(folder)  # The peers leave files behind.
        decide = TOOLS[tool](task["texts"], task["classes"], task["names"])
        cost = {"cpu_seconds": time.process_time()}
        peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
        cost["peak_mb"] = peak / (2**20 if sys.platform == "darwin" else 2**10)
        answers = decide(task["test"])
    Path(answers_file).write_text(json.dumps({"cost": cost, "answers": answers}))


if __name__ == "__main__":
    main(*sys.argv[1:])
