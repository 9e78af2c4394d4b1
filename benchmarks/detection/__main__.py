"""python -m benchmarks.detection [TASK[:VARIANT[:SEED]] ...] [--validation] [--data DIR]

Finished runs are kept, and several processes share out the rest. Each rewrites test.json from the
finished runs, and prints the tables of docs/research/results.md. With --validation, the same tables
are of validation rows, and their file stays in the work folder.
"""

import argparse
import json
import os
from pathlib import Path

from filelock import FileLock, Timeout

from benchmarks.detection.measuring import measure
from benchmarks.detection.tables import Results, tables
from benchmarks.detection.tasks import planned
from benchmarks.harness import Setup, isolated


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("only", nargs="*", metavar="TASK[:VARIANT[:SEED]]")
    parser.add_argument("--validation", action="store_true", help="judge on validation rows")
    parser.add_argument("--data", type=Path, default=Path("../shared/data"))
    parser.add_argument("--work", type=Path, default=Path("runs/bench"))
    arguments = parser.parse_args()
    setup = Setup(arguments.data, arguments.work)
    part = "validation" if arguments.validation else "test"
    runs = {":".join(map(str, run)): run for run in planned()}
    paths = {key: setup.work / "detection" / key.replace(":", "-") / f"{part}.json" for key in runs}
    for wanted in arguments.only or runs:
        if not (keys := [key for key in runs if f"{key}:".startswith(f"{wanted}:")]):
            parser.error(f"no run matches {wanted}")
        for key in keys:
            _complete(setup, paths[key], runs[key])
            folder = setup.work if arguments.validation else Path(__file__).parent
            results = _record(paths, folder / f"{part}.json")
    print(tables(results))


def _record(paths: dict[str, Path], file: Path) -> Results:
    results = json.loads(file.read_text()) if file.exists() else {}
    results |= {key: json.loads(path.read_text()) for key, path in paths.items() if path.exists()}
    lines = (f"{json.dumps(key)}: {json.dumps(results[key])}" for key in sorted(results))
    _write_whole(file, "{\n" + ",\n".join(lines) + "\n}\n")
    return results


def _write_whole(path: Path, text: str) -> None:
    """Other processes read these files at any moment."""
    partial = path.with_suffix(f".{os.getpid()}")
    partial.write_text(text)
    partial.replace(path)


def _complete(setup: Setup, path: Path, run: tuple[str, str, int]) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    try:
        with FileLock(path.with_name("lock"), blocking=False):
            if not path.exists():
                print("Running", *run, flush=True)
                done = isolated(measure, setup, path.parent, *run, path.stem == "validation")
                found = json.dumps(done.value | {"peak_mb": round(done.peak_mb)})
                rounded = json.loads(found, parse_float=lambda text: round(float(text), 4))
                _write_whole(path, json.dumps(rounded))
    except Timeout:
        pass  # Another process has it.


if __name__ == "__main__":
    main()
