"""python -m benchmarks.tuning [RUN ...] [--data DIR] [--work DIR]

The groups of runs are grid, unknowns, traffic and issues. Repeating the command resumes it. It
rewrites results.json and the plot of docs/research/fine-tuning.md, and prints that page's tables.
"""

from pathlib import Path

from benchmarks.recorded import complete_runs
from benchmarks.tuning import grid, issues, traffic, unknowns
from benchmarks.tuning.plot import draw
from benchmarks.tuning.tables import tables

PLOT = Path(__file__).parents[2] / "docs/assets/fine-tuning.svg"

if __name__ == "__main__":
    runs = grid.RUNS | unknowns.RUNS | traffic.RUNS | issues.RUNS
    results = complete_runs(runs, Path(__file__).with_name("results.json"), __doc__)
    draw(results, PLOT)
    print("\n\n".join(tables(results)))
