"""Time the Ray Data and Spark examples on two workers, beside one process on every core.

Run it with the Python of `make test-stack`: .venv-stack/bin/python -m benchmarks.cluster EXPORT
"""

import argparse
import os
import random
import subprocess
import sys
import tempfile
import time
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

import psutil
import pyarrow as pa
from pyarrow import parquet

from benchmarks.cluster import loopback
from benchmarks.harness import ROUNDS

HERE = Path(__file__).resolve().parent
# Each engine's script, and what the command line of a process that decides holds.
ENGINES = {
    "process": (HERE / "one_process.py", "one_process.py"),
    "ray": (HERE.parents[1] / "examples/with_ray.py", "ray::MapWorker"),
    "spark": (HERE.parents[1] / "examples/with_spark.py", "pyspark.daemon"),
}
ROWS_PER_FILE, MOST_WORDS, CHECKED_ROWS = 5000, 6, 500
SECONDS_BETWEEN_LOOKS = 0.5


@dataclass(frozen=True)
class Cost:
    seconds: float  # from the script's start to its end, the engine's own start included
    cpu_seconds: float
    worker_mb: float  # the peak of the largest worker
    total_mb: float


def write_texts(source: Path, folder: Path, rows: int) -> None:
    every = parquet.read_table(source)["text"].to_pylist()
    short = [text for text in every if len(text.split()) <= MOST_WORDS]
    table = pa.table({"id": range(rows), "text": random.Random(0).choices(short, k=rows)})
    folder.mkdir()
    for start in range(0, rows, ROWS_PER_FILE):
        parquet.write_table(table.slice(start, ROWS_PER_FILE), folder / f"{start}.parquet")


def measure(command: list[str], environment: dict[str, str], worker: str) -> Cost:
    """An engine's processes are not all waited for, so they are watched while they live."""
    cpu, worker_peak, total_peak, started = {}, 0, 0, time.perf_counter()
    with psutil.Popen(command, env=environment, stdout=sys.stderr) as job:
        while job.poll() is None:
            total = 0
            for each in [job, *job.children(recursive=True)]:
                with suppress(psutil.NoSuchProcess):
                    cpu[each.pid], resident = sum(each.cpu_times()[:2]), each.memory_info().rss
                    total += resident
                    if worker in " ".join(each.cmdline()):
                        worker_peak = max(worker_peak, resident)
            total_peak = max(total_peak, total)
            time.sleep(SECONDS_BETWEEN_LOOKS)
    if job.returncode:
        raise subprocess.CalledProcessError(job.returncode, command)
    seconds = time.perf_counter() - started
    return Cost(seconds, sum(cpu.values()), worker_peak / 2**20, total_peak / 2**20)


def check(export: Path, output: Path, rows: int) -> None:
    import grod

    decided = parquet.read_table(output).sort_by("id")
    if decided["id"].to_pylist() != list(range(rows)) or decided["error"].null_count != rows:
        raise RuntimeError("Not every row was decided once.")
    last = decided.slice(max(rows - CHECKED_ROWS, 0))
    if last["label"].to_pylist() != grod.load(export).predict(last["text"].to_pylist()):
        raise RuntimeError("The engine's labels are not the export's own.")


def run(engine: str, export: Path, texts: Path, rows: int) -> Cost:
    script, worker = ENGINES[engine]
    with tempfile.TemporaryDirectory() as name:
        source, output, home = (Path(name, each) for each in ("texts", "decided", "home"))
        write_texts(texts, source, rows)
        command = list(map(str, [sys.executable, script, export, source, output]))
        cost = measure(command, loopback.environment(home), worker)
        check(export, output, rows)
    return cost


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("export", type=Path)
    parser.add_argument("--texts", type=Path, default="../shared/data/clinc150/test.parquet")
    parser.add_argument("--engines", nargs="+", choices=ENGINES, default=list(ENGINES))
    parser.add_argument("--rows", nargs="+", type=int, default=[20_000, 200_000])
    parser.add_argument("--rounds", type=int, default=ROUNDS)
    arguments = parser.parse_args()
    os.environ.update(loopback.SETTINGS)
    os.environ.pop("OMP_NUM_THREADS", None)  # Each engine sets it to a worker's share.
    for rows in arguments.rows:
        # They take turns, so that the machine's drift affects all.
        for engine in arguments.engines * arguments.rounds:
            cost = run(engine, arguments.export, arguments.texts, rows)
            print(
                f"{engine}, {rows:,} rows: {cost.seconds:.1f} s, {rows / cost.seconds:.0f} rows/s, "
                f"{cost.cpu_seconds:.0f} s of CPU, {cost.worker_mb:,.0f} MB in a worker, "
                f"{cost.total_mb:,.0f} MB in all",
                flush=True,
            )


if __name__ == "__main__":
    main()
