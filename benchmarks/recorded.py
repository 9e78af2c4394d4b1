"""A benchmark as named runs. Finished runs are kept, so repeating the command resumes it."""

import argparse
import json
import logging
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

from benchmarks.harness import Setup

Results = dict[str, Any]


def complete_runs(runs: Mapping[str, Callable[[Setup], Any]], file: Path, usage: str) -> Results:
    """Do the runs that the command line names, or all, and record every finished one in `file`."""
    parser = argparse.ArgumentParser(description=usage)
    parser.add_argument("only", nargs="*", metavar="RUN", help="a run, or its name up to a colon")
    parser.add_argument("--data", type=Path, default=Path("../shared/data"))
    parser.add_argument("--work", type=Path, default=Path("runs/bench"))
    arguments = parser.parse_args()
    logging.getLogger("grod").setLevel(logging.ERROR)
    setup, folder = Setup(arguments.data, arguments.work), arguments.work / file.parent.name
    folder.mkdir(parents=True, exist_ok=True)
    paths = {key: folder / f"{key.replace(':', '-')}.json" for key in runs}
    for wanted in arguments.only or runs:
        if not (keys := [key for key in runs if f"{key}:".startswith(f"{wanted}:")]):
            parser.error(f"no run matches {wanted}; choose from {', '.join(runs)}")
        for key in (key for key in keys if not paths[key].exists()):
            print("Running", key, flush=True)
            paths[key].write_text(json.dumps(runs[key](setup)))
    results = json.loads(file.read_text()) if file.exists() else {}
    for key in (key for key in runs if paths[key].exists()):
        results[key] = json.loads(paths[key].read_text(), parse_float=lambda x: round(float(x), 4))
    lines = (f"{json.dumps(key)}: {json.dumps(results[key])}" for key in runs if key in results)
    file.write_text("{\n" + ",\n".join(lines) + "\n}\n")
    return results
