"""python -m benchmarks.peers [TOOL[:TASK] ...] [--data DIR] [--work DIR]

The tools are fast, best, setfit and autointent. A peer is installed on first use, with uv, in the
work folder. Repeating the command resumes it. It rewrites results.json, and prints a table of
docs/research/results.md.
"""

from pathlib import Path

from benchmarks.peers.runs import RUNS, table
from benchmarks.recorded import complete_runs

if __name__ == "__main__":
    print(table(complete_runs(RUNS, Path(__file__).with_name("results.json"), __doc__)))
