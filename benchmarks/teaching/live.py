"""A server with a teacher: its disagreement on a stream that changes, and its speed under load."""

import json
import random
import shutil
import tempfile
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor, wait
from contextlib import closing
from http.client import HTTPConnection
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import psutil

import grod
from benchmarks.harness import Setup, isolated
from benchmarks.serve_load import HOST, read_metrics, serve_command, start_server
from benchmarks.teaching.replay import chat_server
from benchmarks.teaching.runs import DRAWS, as_checks, from_names, shuffled
from grod.serving.gate import Gate
from grod.teacher.learning import Lesson, as_examples, taught

ENDINGS = ("", " Thanks.", " Any news?")  # which make enough distinct texts
BATCH, CLIENTS, FIRST_ANSWERS = 200, 64, 1_000
REQUESTS, PLAIN_REQUESTS, READINGS = 20_000, 2_000, 10


def stream(setup: Setup, max_error: float, are_named: bool) -> list[dict[str, float]]:
    """A quarter of the classes appear only in the second half. The model may lack their names.

    The server's gate and its update are run in turn, a batch at a time, without HTTP.
    """
    runs = []
    for seed in DRAWS:
        rows, draws = shuffled(setup, seed), random.Random(seed)
        late = rows.label.isin(draws.sample(sorted(set(rows.label)), 19))
        first = rows[~late][: len(rows) // 2]
        classes = set(rows.label if are_named else first.label)
        rows = pd.concat([first, rows.drop(first.index)], ignore_index=True)
        rows["teacher"] = rows.teacher.where(rows.teacher.isin(classes), "(unknown)")
        model, seen = from_names(classes)._model, []
        for start in range(0, len(rows), BATCH):
            batch, gate, lessons = rows[start : start + BATCH], Gate(model, max_error), []
            for row, answer in zip(batch.itertuples(), model.decide(list(batch.text)), strict=True):
                is_local, is_check = gate.passes(answer), draws.random() < gate.checked_share
                if is_check:
                    gate.add_check(answer, row.teacher)
                if is_asked := is_check or not is_local:
                    lessons.append(
                        Lesson(row.text, row.teacher, "check" if is_check else "teacher")
                    )
                seen.append((is_asked, is_local, answer.label != row.teacher))
            model = taught(model, as_examples(lessons, "the stream"), max_error)
        asked, local, differs = np.array(seen).T
        after = np.arange(len(rows)) >= len(first)
        shares = {"disagreement": differs[local].mean(), "after": differs[local & after].mean()}
        runs.append({"asked": asked.mean(), "asked_last": asked[-1000:].mean(), **shares})
    return runs


def load(setup: Setup) -> dict[str, Any]:
    """An int8 export that has learnt some answers is sent training texts."""
    export = setup.work / "teaching" / "int8"
    if not export.exists():
        isolated(_export, setup, export)  # Its parity check must not meet remembered embeddings.
    rows = pd.read_parquet(setup.file("banking77/train")).sample(frac=1, random_state=0)
    # No answer was recorded for these, so the teacher gives the true label.
    truth = {f"{row.text}{end}": row.label for end in ENDINGS for row in rows.itertuples()}
    texts = list(truth)[:REQUESTS]
    with chat_server(lambda text: time.sleep(1) or truth.get(text, "(unknown)")) as chat:
        teacher = ["--teacher", chat.url, "--teacher-model", "slow", "--max-error", 0.1, "--learn"]
        return {
            "before": _serve(export, texts[:PLAIN_REQUESTS]),
            "teacher": _serve(export, texts, *teacher),
            "after": _serve(export, texts[-PLAIN_REQUESTS:]),
        }


def _export(setup: Setup, folder: Path) -> None:
    rows = shuffled(setup, 0)
    model = grod.Classifier(verbose=False).fit(classes=sorted(set(rows.label)))
    model.update(as_checks(rows[:FIRST_ANSWERS])).calibrate(max_error=0.1).export(folder, int8=True)


def _serve(export: Path, texts: list[str], *options: Any) -> dict[str, Any]:
    outcomes: list[str] = []

    def send(port: int, waiting: Any) -> None:
        with closing(HTTPConnection(HOST, port, timeout=120)) as connection:
            for text in waiting:
                connection.request("POST", "/predict", json.dumps({"inputs": [text]}))
                (answer,) = json.load(connection.getresponse()).get("predictions", [{"error": 1}])
                outcomes.append("error" if "error" in answer else answer.get("decided_by", "model"))

    with tempfile.TemporaryDirectory() as folder:
        served = shutil.copytree(export, Path(folder, "served"))
        command = serve_command(served, "--log", Path(folder, "log.jsonl"), *options)
        with start_server(command) as (server, port), ThreadPoolExecutor(CLIENTS) as pool:
            process, waiting, memory = psutil.Process(server.pid), iter(texts), {}
            started, used = time.perf_counter(), sum(process.cpu_times()[:2])
            clients = [pool.submit(send, port, waiting) for _ in range(CLIENTS)]
            while wait(clients, 0.2).not_done:
                part = min(READINGS * len(outcomes) // len(texts), READINGS - 1)
                memory.setdefault(part, []).append(process.memory_info().rss / 2**20)
            seconds, used = time.perf_counter() - started, sum(process.cpu_times()[:2]) - used
            metrics = read_metrics(port)
    counts = Counter(outcomes)
    return {
        "requests": len(texts),
        "errors": len(texts) - counts["model"] - counts["teacher"],
        "local": counts["model"],
        "seconds": seconds,
        "cpu_seconds": used,
        "updates": metrics.get(("grod_updates_total", "saved")),
        "answered": metrics.get(("grod_teacher_calls_total", "answered")),
        "median_mb": [round(np.median(each)) for each in memory.values()],
        "peak_mb": round(max(map(max, memory.values()))),
    }
