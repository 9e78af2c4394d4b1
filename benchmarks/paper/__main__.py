"""python -m benchmarks.paper FOLDER [NAME-SCALE ...] [--data DIR]

Records what `grod reproduce -o FOLDER` found under seed 0 in results.json, and prints the tables of
docs/research/paper.md. It trains nothing.
"""

import argparse
import json
from pathlib import Path

from benchmarks.paper.recording import record
from benchmarks.paper.tables import STUDIES, tables

RESULTS = Path(__file__).with_name("results.json")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("only", nargs="*", metavar="NAME-SCALE")
    parser.add_argument("--data", type=Path, default=Path("../shared/data"))
    arguments = parser.parse_args()
    finished = [study for study in STUDIES if (arguments.folder / f"{study}.json").exists()]
    if missing := [study for study in arguments.only if study not in finished]:
        parser.error(f"{arguments.folder} has no finished {missing[0]}")
    results = json.loads(RESULTS.read_text("utf-8")) if RESULTS.exists() else []
    for study in arguments.only or finished:
        results = [row for row in results if row["study"] != study]
        results += record(study, arguments.folder, arguments.data)
    results.sort(key=lambda row: STUDIES.index(row["study"]))
    lines = (json.dumps(row, ensure_ascii=False) for row in results)
    RESULTS.write_text("[\n" + ",\n".join(lines) + "\n]\n", "utf-8")
    print(*tables(results).values(), sep="\n\n")


if __name__ == "__main__":
    main()
