"""MiniLM's vectors, as sentence-transformers gives them, beside the model that reads the texts."""

import json
from collections.abc import Iterator
from pathlib import Path

import numpy as np

from benchmarks.detection.tasks import TASKS, Task
from benchmarks.harness import MINILM, Setup

TEXT_MODELS = Path(__file__).with_name("detection") / "test.json"


def encoded(setup: Setup, task: Task, name: str, labelled: bool = True) -> tuple[np.ndarray, list]:
    """A file's vectors, which are encoded once and kept, and its labels."""
    examples = task.read(setup, name, labelled)
    path = setup.work / f"vectors-{name.replace('/', '-')}.npy"
    if not path.exists():
        from sentence_transformers import SentenceTransformer

        np.save(path, SentenceTransformer(MINILM).encode(examples.inputs, batch_size=64))
    return np.load(path), examples.labels


def quality(setup: Setup) -> Iterator[str]:
    import grod

    recorded = json.loads(TEXT_MODELS.read_text())
    for name in ("small", "banking77"):
        task, text = TASKS[name], recorded[f"{name}:frozen:0"]
        train, val, test = (
            encoded(setup, task, f"{task.folder}/{part}") for part in ("train", "val", "test")
        )
        unknown = encoded(setup, task, task.unknown, labelled=False)[0]
        model = grod.Classifier(verbose=False).fit(*train, val=val)
        found = model.evaluate(*test, ood={"unknown": unknown})
        yield (
            f"{task.title}: accuracy {found['accuracy']:.1%} against {text['accuracy']:.1%} for "
            f"the texts, AUROC {found['ood']['unknown']['auroc']:.1%} against {text['auroc']:.1%}"
        )
