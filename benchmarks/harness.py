"""Run one side of a comparison in a fresh process, and describe the outcome."""

import multiprocessing
import resource
import sys
import time
from collections.abc import Callable, Mapping
from concurrent.futures import ProcessPoolExecutor
from contextlib import redirect_stdout
from dataclasses import dataclass
from pathlib import Path
from statistics import median
from typing import Any

MINILM = "sentence-transformers/all-MiniLM-L6-v2"
MPNET = "sentence-transformers/all-mpnet-base-v2"
BERT = "google-bert/bert-base-uncased"
ROUNDS = 3


@dataclass(frozen=True)
class Setup:
    data: Path  # holds clinc150/, cifar10/ and cifar100/ as Parquet files
    work: Path  # keeps the models that several benchmarks use

    def file(self, name: str) -> Path:
        path = self.data / f"{name}.parquet"
        if not path.is_file():
            raise SystemExit(
                f"{path} is missing. docs/research/performance.md says what --data holds."
            )
        return path

    def clinc_model(self) -> Path:
        data = [self.file("clinc150/train"), "--val", self.file("clinc150/val")]
        return self.frozen_model("clinc150-default", *data)

    def frozen_model(self, name: str, *arguments: Any) -> Path:
        """It is fitted now if an earlier benchmark has not left it."""
        if not (folder := self.work / name).exists():
            options = ["--label-column", "label", "--method", "frozen"]
            isolated(command, "train", *arguments, *options, "-o", folder)
        return folder

    def clinc_training(self) -> list[Any]:
        data = [self.file("clinc150/train"), "--val", self.file("clinc150/val")]
        options = ["--label-column", "label", "--method", "grod"]
        return ["train", *data, *options, "-o", self.work / "clinc150-votes", "--overwrite"]

    def export(self, model: Path, *options: Any) -> Path:
        """Its export, written now unless an earlier benchmark has left one that is newer."""
        folder = model.with_name(f"{model.name}-{'int8' if '--int8' in options else 'onnx'}")
        if not folder.exists() or folder.stat().st_mtime < model.stat().st_mtime:
            isolated(command, "export", model, "-o", folder, "--overwrite", *options)
        return folder


@dataclass(frozen=True)
class Measured:
    value: Any
    seconds: float  # the whole process, imports included
    peak_mb: float


def isolated(function: Callable[..., Any], *arguments: Any) -> Measured:
    """Call a function in a new process, so that the peak memory is its own."""
    started = time.perf_counter()
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        value, peak = pool.submit(_with_peak_memory, function, *arguments).result()
    return Measured(value, time.perf_counter() - started, peak)


def _with_peak_memory(function: Callable[..., Any], *arguments: Any) -> tuple[Any, float]:
    with redirect_stdout(sys.stderr):
        value = function(*arguments)
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    return value, peak / (2**20 if sys.platform == "darwin" else 2**10)


def command(*arguments: Any) -> None:
    """Run the `grod` command in this process."""
    from grod.cli import main

    try:
        main([str(argument) for argument in arguments])
    except SystemExit as stop:
        if stop.code:
            raise RuntimeError(f"grod {arguments[0]} failed") from None


def seconds(function: Callable[[], Any]) -> float:
    started = time.perf_counter()
    function()
    return time.perf_counter() - started


def median_seconds(function: Callable[[], Any], repeats: int) -> float:
    function()
    return median(seconds(function) for _ in range(repeats))


def in_turn(sides: Mapping[str, Callable[[], Any]]) -> dict[str, float]:
    """Each side's median seconds. They take turns, so that the machine's drift affects all."""
    rounds = [{name: seconds(side) for name, side in sides.items()} for _ in range(ROUNDS)]
    return {name: median(each[name] for each in rounds) for name in sides}


def line(work: str, ours: str, peer: str, ratio: float, *sides: Measured) -> str:
    memory = " / ".join(f"{side.peak_mb:,.0f}" for side in sides)
    return f"{work}: {ours} against {peer}, {ratio:.3g}×, peak {memory} MB"
