"""python -m benchmarks.teaching [RUN ...] [--data DIR] [--work DIR]

Finished runs are kept in the work folder, so repeating the command resumes it. It rewrites
results.json from the finished runs, and prints the tables of docs/research/teacher.md.
"""

from functools import partial
from pathlib import Path

from benchmarks.recorded import complete_runs
from benchmarks.teaching import live, runs
from benchmarks.teaching.tables import tables

RESULTS = Path(__file__).with_name("results.json")
RUNS = {
    **{f"label:{share}": partial(runs.label, max_error=share) for share in (0.1, 0.05)},
    "answers": runs.from_answers,
    "stream:named": partial(live.stream, max_error=0.1, are_named=True),
    "stream:unnamed": partial(live.stream, max_error=0.1, are_named=False),
    "load": live.load,
    "tracer": runs.tracer,
}

if __name__ == "__main__":
    print(tables(complete_runs(RUNS, RESULTS, __doc__)))
