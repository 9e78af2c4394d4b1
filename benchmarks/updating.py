"""What `grod update` costs, and whether an export learns as its model does, on BANKING77."""

import os
import subprocess
import sys
import time
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path

import numpy as np
import pyarrow as pa
from pyarrow import csv, parquet

from benchmarks.deployment import light_environment, megabytes
from benchmarks.harness import Setup, command, isolated

ROWS, LARGE_ROWS, ADDED, ROUNDS = 1000, 10_000, 10, 5
# Where exports are compared, the model lacks some classes, and then learns these many more rows.
NEW_CLASSES, LEARNT_ROWS = 7, 300


def _shuffled(setup: Setup) -> pa.Table:
    """The training rows, then the validation rows, then the test rows."""
    parts = (parquet.read_table(setup.file(f"banking77/{x}")) for x in ("train", "val", "test"))
    rng = np.random.default_rng(0)
    return pa.concat_tables(part.take(rng.permutation(len(part))) for part in parts)


def _as_csv(setup: Setup, name: str, table: pa.Table) -> Path:
    """An export's environment reads no Parquet."""
    csv.write_csv(table.select(["text", "label"]), path := setup.work / f"{name}.csv")
    return path


def _model(setup: Setup, name: str, table: pa.Table) -> Path:
    if not (folder := setup.work / name).exists():
        isolated(command, "train", _as_csv(setup, name, table), "--method", "frozen", "-o", folder)
    return folder


def model_and_rows(setup: Setup, rows: int) -> tuple[Path, Path]:
    table, name = _shuffled(setup), f"banking77-{rows}"
    added = _as_csv(setup, f"{name}-added", table.slice(rows, ADDED))
    return _model(setup, name, table.slice(0, rows)), added


def _whole_process(arguments: Sequence[object]) -> tuple[float, float, float]:
    started = time.perf_counter()
    with subprocess.Popen(list(map(str, arguments)), stdout=subprocess.DEVNULL) as process:
        _, status, used = os.wait4(process.pid, 0)
    if status:
        raise RuntimeError(f"{arguments} failed")
    peak = used.ru_maxrss / (2**20 if sys.platform == "darwin" else 2**10)
    return time.perf_counter() - started, used.ru_utime + used.ru_stime, peak


def medians_in_turn(commands: Mapping[str, Sequence[object]]) -> dict[str, np.ndarray]:
    """Each command's seconds on the clock, seconds of CPU and peak megabytes."""
    rounds = [[_whole_process(each) for each in commands.values()] for _ in range(ROUNDS)]
    return dict(zip(commands, np.median(rounds, axis=0), strict=True))


def cost(setup: Setup) -> Iterator[str]:
    model, added = model_and_rows(setup, ROWS)
    export = setup.export(model, "--int8")

    def update(python: list, folder: Path) -> list:
        return [*python, "-m", "grod", "update", folder, added, "-o", f"{folder}-2", "--overwrite"]

    with light_environment(export) as (folder, python):
        commands = {"int8 export": update(python, export), "model": update([sys.executable], model)}
        # A process's peak counts the memory of the one that started it, so a small one does.
        found = isolated(medians_in_turn, commands).value
        yield f"The export's environment: {megabytes(folder):.0f} MB"
    for name, (wall, cpu, peak) in found.items():
        yield (
            f"{ADDED} rows into {ROWS:,}, {name}: {wall:.2f} s ({wall / found['model'][0]:.2f} of "
            f"the model's), {cpu:.2f} s of CPU, peak {peak:.0f} MB"
        )


def written(setup: Setup) -> Iterator[str]:
    for rows in (ROWS, LARGE_ROWS):
        model, added = model_and_rows(setup, rows)
        isolated(command, "update", model, added, "-o", new := Path(f"{model}-2"), "--overwrite")
        files = [path.stat() for path in new.rglob("*") if path.is_file()]
        fresh = sum(each.st_size for each in files if each.st_nlink == 1) / 2**20
        yield f"{ADDED} rows into {rows:,}: {fresh:.1f} MB of the folder's {megabytes(new):.1f}"


def agreement(setup: Setup) -> Iterator[str]:
    import grod

    table = _shuffled(setup)
    labels = np.array(table["label"].to_pylist())
    is_new = np.isin(labels, np.random.default_rng(0).permutation(np.unique(labels))[:NEW_CLASSES])
    model = _model(setup, "banking70", table.take(np.flatnonzero(~is_new)[:ROWS]))
    learnt = _as_csv(setup, "banking70-added", table.slice(2 * ROWS, LEARNT_ROWS))
    updated = model.with_name("banking70-updated")
    isolated(command, "update", model, learnt, "-o", updated, "--overwrite")
    texts = parquet.read_table(setup.file("banking77/test"))["text"].to_pylist()[::2]
    for title, options in {"float": [], "int8": ["--int8"]}.items():
        learner, other = (grod.load(setup.export(each, *options)) for each in (model, updated))
        first, second = (np.array(each.predict(texts)) for each in (learner.update(learnt), other))
        yield f"{title}: the same decision on {np.mean(first == second):.2%} of {len(texts):,} rows"
