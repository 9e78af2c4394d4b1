"""An int8 export as it is deployed: served, run once, and installed."""

import json
import subprocess
import sys
import tempfile
import venv
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from functools import partial
from pathlib import Path

import psutil

from benchmarks.harness import Setup, in_turn
from benchmarks.prediction import BULK_ROWS, clinc_texts
from benchmarks.serve_load import Load, serve_command, start_server

CHECKOUT = Path(__file__).resolve().parents[1]
CLIENTS, REQUESTS, PEER_REQUESTS, MOST_SECONDS = 64, 2048, 256, 300
TEXT = "where is my parcel"


def throughput(setup: Setup) -> Iterator[str]:
    from grod.storage.saved import open_model

    model, texts = setup.clinc_model(), clinc_texts(setup, REQUESTS)
    export = setup.export(model, "--int8")
    peer = [sys.executable, "-m", "benchmarks.peer", str(model)]
    decide = open_model(export).decide
    with start_server(serve_command(export)) as (_, port), start_server(peer) as (_, peer_port):
        sides = {
            "grod serve": (partial(_send, port), REQUESTS),
            "FastAPI around pipeline": (partial(_send, peer_port), PEER_REQUESTS),
            "the export in bulk": (decide, BULK_ROWS),
        }
        for side, _ in sides.values():
            side(texts[:CLIENTS])
        taken = in_turn({name: partial(side, texts[:n]) for name, (side, n) in sides.items()})
    rates = {name: count / taken[name] for name, (_, count) in sides.items()}
    for name, rate in rates.items():
        yield f"{name}: {rate:.0f} rows/s; grod serve does {rates['grod serve'] / rate:.2f}× that"


def _send(port: int, texts: list[str]) -> None:
    load = Load(port, [json.dumps({"inputs": [text]}).encode() for text in texts], MOST_SECONDS)
    with ThreadPoolExecutor(CLIENTS) as pool:
        list(pool.map(partial(load.send, step=CLIENTS), range(CLIENTS)))
    if [outcome for outcome, _ in load.answers] != ["ok"] * len(texts):
        raise RuntimeError("Not every request was answered.")


def one_text(setup: Setup) -> Iterator[str]:
    model = setup.clinc_model()
    commands = {
        "grod": ["grod", "predict", setup.export(model, "--int8"), "--text", TEXT],
        "peer": ["benchmarks.peer", model, TEXT],
    }
    taken = in_turn({name: partial(_run, sys.executable, "-m", *c) for name, c in commands.items()})
    yield (
        f"grod predict --text: {taken['grod']:.2f} s against {taken['peer']:.2f} s for a script "
        f"with pipeline, {taken['peer'] / taken['grod']:.1f}×"
    )


def light(setup: Setup) -> Iterator[str]:
    from benchmarks.updating import ROWS, model_and_rows

    export = setup.export(model_and_rows(setup, ROWS)[0], "--int8")
    with light_environment(export) as (folder, python):
        size = megabytes(folder)
        with start_server(serve_command(export, python=python)) as (process, port):
            _send(port, clinc_texts(setup, REQUESTS))
            memory = psutil.Process(process.pid).memory_info().rss
    yield f"{size:.0f} MB installed; serving {CLIENTS} clients in {memory / 2**20:.0f} MB"


@contextmanager
def light_environment(export: Path) -> Iterator[tuple[Path, list]]:
    """A new environment, installed as the export's Dockerfile does: its folder and its Python."""
    with tempfile.TemporaryDirectory() as folder:
        venv.create(folder, with_pip=True, symlinks=True)
        python = [Path(folder, "bin", "python"), "-I"]
        _run(*python, "-m", "pip", "install", "--no-compile", "-r", export / "requirements.txt")
        _run(*python, "-m", "pip", "install", "--no-deps", CHECKOUT)
        yield Path(folder), python


def megabytes(folder: Path) -> float:
    return sum(path.lstat().st_size for path in folder.rglob("*")) / 2**20


def _run(*command: object) -> None:
    subprocess.run(list(map(str, command)), check=True, capture_output=True)
