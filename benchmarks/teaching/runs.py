"""BANKING77's test texts, from class names alone, with a GPT model's recorded answers."""

import os
import subprocess
import tempfile
from collections.abc import Iterator
from dataclasses import replace
from functools import cache
from itertools import islice
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

import grod
from benchmarks.harness import MINILM, Setup
from benchmarks.teaching.replay import chat_server
from grod.embedders.transformer import TransformerEmbedder
from grod.embeddings import Embeddings

SHUFFLES, DRAWS = range(5), range(3)
ANSWERS_AT_HAND, TRACER_DRAWS = 2000, 1


@cache
def _remember_embeddings() -> None:
    """Every run shares one pass of the encoder. Only the running time changes."""
    compute, rows = TransformerEmbedder.embed, {}

    def embed(embedder: TransformerEmbedder, texts: Any, step: Any = None) -> Embeddings:
        if new := [text for text in dict.fromkeys(texts) if text not in rows]:
            found = compute(embedder, new)
            rows.update({text: found.take([i]) for i, text in enumerate(new)})
        return replace(Embeddings.join([rows[x] for x in texts]), truncated=[False] * len(texts))

    TransformerEmbedder.embed = embed


def shuffled(setup: Setup, seed: int) -> pd.DataFrame:
    rows = pd.read_parquet(setup.file("banking77_llm/test"))
    return rows.sample(frac=1, random_state=seed, ignore_index=True)


def from_names(classes: Any) -> grod.Classifier:
    _remember_embeddings()
    return grod.Classifier(verbose=False).fit(classes=sorted(set(classes)))


def label(setup: Setup, max_error: float) -> list[dict[str, float]]:
    runs = []
    for seed in SHUFFLES:
        rows = shuffled(setup, seed)
        with chat_server(dict(zip(rows.text, rows.teacher, strict=True)).get) as chat:
            teacher = {"teacher": chat.url, "teacher_model": "replayed"}
            labels = from_names(rows.label).label(list(rows.text), **teacher, max_error=max_error)
        local = np.array(labels.origins) == "model"
        runs.append(
            {
                "asked": len(chat.texts) / len(rows),
                "accuracy": np.mean(rows.label == labels),
                "teacher": np.mean(rows.label == rows.teacher),
                "disagreement": np.mean((rows.teacher != labels)[local]),
                "estimate": labels.disagreement,
            }
        )
    return runs


def _splits(setup: Setup) -> Iterator[tuple[pd.DataFrame, pd.DataFrame]]:
    for seed in DRAWS:
        rows = shuffled(setup, seed)
        yield rows[:ANSWERS_AT_HAND], rows[ANSWERS_AT_HAND:]


def _handled(labels: Any, later: pd.DataFrame) -> dict[str, float]:
    local = np.array([each is not None for each in labels])
    return {"local": local.mean(), "agreement": np.mean((later.teacher == labels)[local])}


def as_checks(rows: pd.DataFrame) -> pd.DataFrame:
    return pd.DataFrame({"text": rows.text, "label": rows.teacher, "origin": "check"})


def from_answers(setup: Setup) -> list[dict[str, float]]:
    runs = []
    for given, later in _splits(setup):
        model = from_names(given.teacher).update(as_checks(given))
        model.calibrate(max_error=0.05, confidence=0.9)
        runs.append(_handled(model.predict(list(later.text)), later))
    return runs


def tracer(setup: Setup) -> list[dict[str, float]]:
    """TRACER_PYTHON names the interpreter of an environment that has tracer-llm."""
    from sentence_transformers import SentenceTransformer

    if "TRACER_PYTHON" not in os.environ:
        raise SystemExit("Set TRACER_PYTHON to the Python of an environment with tracer-llm.")
    texts, runs = list(shuffled(setup, 0).text), []
    encoded = SentenceTransformer(MINILM).encode(texts, normalize_embeddings=True)
    vectors = dict(zip(texts, encoded, strict=True))
    for given, later in islice(_splits(setup), TRACER_DRAWS):
        with tempfile.TemporaryDirectory() as folder:
            traces = pd.DataFrame({"input": given.text, "teacher": given.teacher})
            traces.to_json(Path(folder, "traces.jsonl"), orient="records", lines=True)
            for name, part in (("given", given), ("later", later)):
                np.save(Path(folder, name), np.array([vectors[text] for text in part.text]))
            side = Path(__file__).with_name("tracer_side.py")
            subprocess.run([os.environ["TRACER_PYTHON"], side], cwd=folder, check=True)
            labels = pd.read_json(Path(folder, "labels.json"), typ="series", dtype=False)
        runs.append(_handled([x if isinstance(x, str) else None for x in labels], later))
    return runs
