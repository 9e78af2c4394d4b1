"""The review page's actions on 50,000 logged rows against 500, and a model from nothing."""

import json
import shutil
import time
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from statistics import median
from typing import Any

import numpy as np

from benchmarks.harness import MINILM, Setup, isolated

EXAMPLE = Path(__file__).parents[1] / "examples" / "support_desk" / "train.csv"
HIDDEN_CLASSES = ("billing", "app_problem")
SIZES = (500, 50_000)
SAMPLED_ROWS, ROUNDS, APPLIES = 200, 30, 3
NOISE = 0.2
COMMON_WORDS = ("the", "my", "i", "to", "a")
URL = "http://127.0.0.1"
POOL_ROWS, GIVEN_LABELS = 3000, 231


class CachedEncoder:
    """Encodes each message once. Its numbered copies get noise, so that all rows are distinct.

    Any other text is encoded in earnest: a search, or an opened message with a word left out.
    """

    def __init__(self, real: Any, messages: list[str]) -> None:
        self._real, self._embeddings = real, real.embed(messages)
        self._messages, self._rng = len(messages), np.random.default_rng(0)

    def __getattr__(self, name: str) -> Any:
        return getattr(self._real, name)

    def with_symbols(self, inputs: Sequence[str]) -> Any:
        return self

    def embed(self, inputs: Sequence[str]) -> Any:
        numbers = [text.rpartition(" #")[2] for text in inputs]
        if not all(map(str.isdecimal, numbers)):
            return self._real.embed(inputs)
        found = self._embeddings.take([int(number) % self._messages for number in numbers])
        for view in found.values():
            view += NOISE * view.std() * self._rng.standard_normal(view.shape, np.float32)
        return found


def actions(setup: Setup) -> Iterator[str]:
    small, large = (isolated(_review, setup.work, rows) for rows in SIZES)
    for name, seconds in large.value.items():
        yield (
            f"{name}: {1000 * seconds:,.1f} ms of CPU on {SIZES[1]:,} rows against "
            f"{1000 * small.value[name]:,.1f} ms on {SIZES[0]}, {seconds / small.value[name]:.3g}×"
        )
    yield f"peak {large.peak_mb:,.0f} MB against {small.peak_mb:,.0f} MB"


def _prepare(folder: Path, rows: int) -> tuple[list[str], list[str]]:
    """A model of half the example's messages and a server's log of others, which are returned."""
    import grod
    from grod.data import read_examples

    example = read_examples(EXAMPLE)
    known = example.subset(
        i for i in range(0, len(example), 2) if example.labels[i] not in HIDDEN_CLASSES
    )
    known.labels[0] = next(x for x in known.labels if x != known.labels[0])  # A suspect.
    classifier = grod.Classifier(
        MINILM, method="frozen", reject_rate=0.3, keep_examples=True, verbose=False
    )
    classifier.fit(known.inputs, known.labels).save(folder / "model")
    messages, labels = [str(text) for text in example.inputs[1::4]], example.labels[1::4]
    answers = [
        {"decision": x.label, "best_guess": x.best_guess} for x in classifier.decide(messages)
    ]
    with (folder / "log.jsonl").open("w") as log:
        for i in range(rows):
            line = {"time": "2026-01-05T09:00:00.000Z", "id": f"run-{i}", "model": "m"}
            line |= {"text": f"{messages[i % len(messages)]} #{i}", **answers[i % len(messages)]}
            print(json.dumps(line), file=log)
    return messages, labels


class Page:
    """Sends what the page does, and keeps the CPU time of each request by a name."""

    def __init__(self, session: Any) -> None:
        from fastapi.testclient import TestClient

        from grod.review.app import create_app

        self.session, self.times = session, defaultdict(list)
        self.client = TestClient(create_app(session), URL, headers={"Origin": URL})

    def get(self, name: str, path: str = "state", **place: Any) -> Any:
        return self._timed(name, lambda: self.client.get(f"/api/{path}", params=place))

    def act(self, name: str, action: str, view: str, **body: Any) -> Any:
        body |= {"revision": self.session.desk.revision, "place": {"view": view, "at": 0}}
        return self._timed(name, lambda: self.client.post(f"/api/{action}", json=body))

    def _timed(self, name: str, request: Callable[[], Any]) -> Any:
        started = time.process_time()
        answer = request().raise_for_status().json()
        self.times[name].append(time.process_time() - started)
        return answer.get("content", answer)


def _review(work: Path, rows: int) -> dict[str, float]:
    """The median CPU time of each kind of request, in the client and the server together."""
    from grod.review.journal import open_journal
    from grod.review.labels import LabelFile
    from grod.review.session import Session
    from grod.review.sources import open_source
    from grod.review.versions import Versions

    folder = work / f"review-{rows}"
    shutil.rmtree(folder, ignore_errors=True)
    messages, labels = _prepare(folder, rows)
    file, log = LabelFile(folder / "labels.csv", "text"), str(folder / "log.jsonl")
    versions = Versions(folder / "model", file.folder / "models", None)
    model = versions.open()[0]
    model = replace(model, embedder=CachedEncoder(model.embedder, messages))
    with open_journal(file) as journal:
        started = time.process_time()
        session = Session(model, lambda _: open_source(log), journal, versions)
        start, page = time.process_time() - started, Page(session)
        with page.client:
            _label(page, dict(zip(messages, labels, strict=True)))
            _look(page, messages, model.labels)
            _apply(page)
    times = page.times | {"start, without encoding": [start]}
    return {name: median(each) for name, each in times.items() if name}


def _label(page: Page, truth: dict[str, str]) -> None:
    content = page.get("", view="sample")
    for _ in range(SAMPLED_ROWS):
        label = truth[content["question"]["input"]["text"].rpartition(" #")[0]]
        content = page.act("label a sampled row", "label", "sample", label=label)
    page.get("the first look at the groups", view="groups")
    for _ in range(ROUNDS):
        page.act("label a group", "label", "groups", label="new")
        page.act("undo", "undo", "groups")


def _look(page: Page, messages: list[str], classes: list[str]) -> None:
    """Each search is a new one. A common word fills a page at either size, and so does a class."""
    for i, message in enumerate(messages[:ROUNDS]):
        listed = {"view": "messages"}
        page.get("search for a common word", words=COMMON_WORDS[i % len(COMMON_WORDS)], **listed)
        page.get("search for a message's words", words=message, **listed)
        page.get("search by meaning", meaning=message, **listed)
        page.get("filter by class", label=classes[i % len(classes)], **listed)
        rows = page.get("filter by decision and decider", decision="unknown", by="model", **listed)
        page.get("find the like of a message", like=(key := rows["rows"][i]["id"]), **listed)
        page.get("open a message", f"inputs/{key}")


def _apply(page: Page) -> None:
    """Apply is timed with no preview before it, so it fits the model too."""
    for row in page.get("", view="messages", by="model")["rows"][:APPLIES]:
        page.act("", "give", "messages", ids=[row["id"]], label="new")
        page.act("preview", "preview", "apply", max_error=0.1)
        page.act("", "give", "messages", ids=[row["id"]], label="billing")
        page.act("apply", "apply", "apply", max_error=0.1)
        page.get("the first filter after that", view="messages", decision="unknown")


def from_nothing(setup: Setup) -> Iterator[str]:
    """The true labels answer whatever the Teach screen asks. The model is then saved and tested."""
    import pandas as pd

    from grod.data import examples_from_lists
    from grod.embedders import Access
    from grod.options import FROZEN, Options
    from grod.review.opening import open_founding
    from grod.training.starting import frozen_embedder

    train, test = (pd.read_parquet(setup.file(f"banking77/{x}")) for x in ("train", "test"))
    rows, folder = train.sample(POOL_ROWS, random_state=1), setup.work / "review-from-nothing"
    shutil.rmtree(folder, ignore_errors=True)
    folder.mkdir()
    rows[["text"]].to_parquet(data := folder / "data.parquet", index=False)
    truth = dict(zip(rows.text, rows.label, strict=True))
    embedder_for = partial(frozen_embedder, options=Options(method=FROZEN), access=Access())
    with (
        open_founding(folder / "model", str(data), folder / "labels.csv", embedder_for) as session,
        (page := Page(session)).client,
    ):
        content = page.get("", view="teach")
        for _ in range(GIVEN_LABELS):
            asked = content["question"]["input"]
            answer = {"label": truth[asked["text"]], "seen": [asked["id"]]}
            content = page.act("answer", "label", "teach", **answer)
        page.act("", "apply", "apply")

    # These share the saved model's embeddings, so the test rows are encoded once.
    random = examples_from_lists(rows.text[:GIVEN_LABELS], rows.label[:GIVEN_LABELS])
    desk, estimate = session.desk, content["history"][-1]
    models = {
        "the page's rows": desk.model,
        "random rows": desk.founding.fit(random, {}, None),
        "random rows and the unlabelled": desk.founding.fit(
            random, {}, desk.pool.examples(range(len(desk.pool.rows)))
        ),
    }
    for name, model in models.items():
        guesses = np.array(model.labels)[model.run(list(test.text)).guesses]
        yield f"{name}: accuracy {np.mean(guesses == test.label):.1%}"
    yield (
        f"the page estimated {estimate['accuracy']:.0%} ({estimate['low']:.0%} to "
        f"{estimate['high']:.0%}), and an answer took {1000 * median(page.times['answer']):.0f} ms"
    )
