"""The review page's actions on 50,000 logged rows against 500."""

import json
import shutil
import time
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from statistics import median
from typing import Any

import numpy as np

from benchmarks.harness import MINILM, Setup, isolated
from grod.data.prepared import as_given
from grod.embedders import Embedder

EXAMPLE = Path(__file__).parents[1] / "examples" / "support_desk" / "train.csv"
HIDDEN_CLASSES = ("billing", "app_problem")
SIZES = (500, 50_000)
SAMPLED_ROWS, ROUNDS = 200, 30
NOISE = 0.2


class CachedEncoder(Embedder):
    """Encodes each message once. Its numbered copies get noise, so that all rows are distinct."""

    modality = "text"

    def __init__(self, model: Any, messages: list[str]) -> None:
        self._real, self._embeddings = model.embedder, model.embedder.embed(model.read(messages))
        self._index = {text: i for i, text in enumerate(messages)}
        self._rng = np.random.default_rng(0)

    def embed(self, inputs: Sequence[str]) -> Any:
        messages = (as_given(text).rpartition(" #")[0] for text in inputs)
        found = self._embeddings.take([self._index[message] for message in messages])
        for view in found.values():
            view += NOISE * view.std() * self._rng.standard_normal(view.shape, np.float32)
        return found

    @property
    def view_weights(self) -> Any:
        return self._real.view_weights

    save = load = None  # It is never stored.


def actions(setup: Setup) -> Iterator[str]:
    small, large = (isolated(_review, setup.work, rows) for rows in SIZES)
    for name, seconds in large.value.items():
        yield (
            f"{name}: {1000 * seconds:,.1f} ms of CPU on {SIZES[1]:,} rows against "
            f"{1000 * small.value[name]:,.1f} ms on {SIZES[0]}, {seconds / small.value[name]:.3g}×"
        )
    yield f"peak {large.peak_mb:,.0f} MB against {small.peak_mb:,.0f} MB"


def _prepare(folder: Path, rows: int) -> tuple[list[str], list[str]]:
    """A model of half the example's messages and a log of others, which are returned."""
    import grod
    from grod.data import read_examples

    example = read_examples(EXAMPLE)
    known = example.subset(
        i for i in range(0, len(example), 2) if example.labels[i] not in HIDDEN_CLASSES
    )
    known.labels[0] = next(
        label for label in known.labels if label != known.labels[0]
    )  # A suspect.
    classifier = grod.Classifier(
        MINILM, method="frozen", reject_rate=0.3, keep_examples=True, verbose=False
    )
    classifier.fit(known.inputs, known.labels).save(folder / "model")
    messages, labels = [str(text) for text in example.inputs[1::4]], example.labels[1::4]
    lines = (json.dumps({"text": f"{messages[i % len(messages)]} #{i}"}) for i in range(rows))
    (folder / "log.jsonl").write_text("\n".join(lines))
    return messages, labels


def _review(work: Path, rows: int) -> dict[str, float]:
    """The median CPU time of each kind of request, in the client and the server together."""
    from fastapi.testclient import TestClient

    from grod.data import read_examples
    from grod.review.app import create_app
    from grod.review.journal import open_journal
    from grod.review.labels import LabelFile
    from grod.review.session import Session
    from grod.review.versions import Versions

    folder, url = work / f"review-{rows}", "http://127.0.0.1"
    shutil.rmtree(folder, ignore_errors=True)
    messages, labels = _prepare(folder, rows)
    truth, file = dict(zip(messages, labels, strict=True)), LabelFile(folder / "labels.csv", "text")
    versions, times = Versions(folder / "model", file.folder / "models", None), defaultdict(list)
    model = versions.open()
    model = replace(model, embedder=CachedEncoder(model, messages))

    def act(name: str, action: str, view: str, **body: Any) -> Any:
        body |= {"revision": session.revision, "place": {"view": view, "at": 0}}
        started = time.process_time()
        answer = client.post(f"/api/{action}", json=body).raise_for_status().json()
        times[name].append(time.process_time() - started)
        return answer.get("content")

    with open_journal(file) as journal:
        started = time.process_time()
        examples = read_examples(folder / "log.jsonl", labelled=False)
        session = Session(model, examples, journal, versions)
        times["start, without encoding"].append(time.process_time() - started)
        grouped = sum(group.rows for group in session.groups.groups)
        print(f"{grouped:,} of {rows:,} rows are in {len(session.groups.groups)} groups")
        with TestClient(create_app(session), url, headers={"Origin": url}) as client:
            content = client.get("/api/state?view=sample").json()["content"]
            for _ in range(SAMPLED_ROWS):
                label = truth[content["question"]["input"]["text"].rpartition(" #")[0]]
                content = act("label a sampled row", "label", "sample", label=label)
            stray = client.get("/api/state?at=0").json()["content"]["group"]["members"][0]["id"]
            for _ in range(ROUNDS):
                act("take a stray out", "stray", "groups", id=stray)
                act("label a group", "label", "groups", label="new")
                act("settle a suspect", "label", "suspects", label="new")
                for _ in range(3):
                    act("undo", "undo", "groups")
            act("preview", "preview", "apply")
            act("apply", "apply", "apply")
    return {name: median(each) for name, each in times.items()}
