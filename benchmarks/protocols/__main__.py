"""python -m benchmarks.protocols [PROTOCOL[:QUALITY] ...] [--data DIR] [--work DIR]

The protocols are textoir, hint3 and few-shot. Each text is encoded once for each encoder, and
repeating the command resumes it. It rewrites results.json, and prints tables of
docs/research/results.md.
"""

from pathlib import Path

from benchmarks.protocols.runs import RUNS
from benchmarks.protocols.tables import tables
from benchmarks.recorded import complete_runs

if __name__ == "__main__":
    results = complete_runs(RUNS, Path(__file__).with_name("results.json"), __doc__)
    print("\n\n".join(tables(results)))
