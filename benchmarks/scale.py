"""Time and memory at the usual size and at ten times it."""

import csv
import json
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from benchmarks import peer
from benchmarks.harness import Setup, command, isolated

SUPPORT_DESK = Path(__file__).resolve().parents[1] / "examples/support_desk/train.csv"


def training(setup: Setup) -> Iterator[str]:
    runs = {
        "support desk, 560 rows": ["train", SUPPORT_DESK, "-o", setup.work / "desk", "--overwrite"]
    }
    for rows in (2_000, 20_000):
        data = isolated(_write_rows, setup, rows).value
        runs[f"train {rows:,} rows, 1 epoch"] = [
            "train", data, "-o", setup.work / "scale", "--overwrite", "--epochs", 1,
        ]  # fmt: skip
    for title, arguments in runs.items():
        yield _timed(title, arguments)


def streaming(setup: Setup) -> Iterator[str]:
    export = setup.export(setup.clinc_model(), "--int8")
    for rows in (10_000, 100_000):
        data = isolated(_write_rows, setup, rows).value
        yield _timed(f"{rows:,} rows", ["predict", export, data, "-o", setup.work / "out.jsonl"])


def _timed(title: str, arguments: list[Any]) -> str:
    run = isolated(command, *arguments)
    return f"{title}: {run.seconds:.0f} s, peak {run.peak_mb:,.0f} MB"


def _write_rows(setup: Setup, rows: int) -> Path:
    """CLINC150's training rows, repeated as needed, each copy with its own last word."""
    texts, labels, names = peer.read(setup.file("clinc150/train"))
    path = setup.work / f"rows-{rows}.csv"
    with path.open("w", newline="", encoding="utf-8") as file:
        writer = csv.writer(file)
        writer.writerow(["text", "label"])
        for number in range(rows):
            copy, i = number // len(texts), number * 7 % len(texts)  # 7 spreads over the classes
            writer.writerow([f"{texts[i]} {copy}", names[labels[i]]])
    return path


def serve(setup: Setup) -> Iterator[str]:
    from benchmarks import serve_load

    yield json.dumps(serve_load.run(setup.clinc_model()))
