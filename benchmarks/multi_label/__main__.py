"""python -m benchmarks.multi_label [RUN ...] [--data DIR] [--work DIR]

Finished runs are kept in the work folder, so repeating the command resumes it. It rewrites
results.json from the finished runs, and prints the tables of docs/research/multi-label.md.
"""

from functools import partial
from pathlib import Path

from benchmarks.multi_label import runs
from benchmarks.multi_label.tables import tables
from benchmarks.recorded import complete_runs

RESULTS = Path(__file__).with_name("results.json")
RUNS = {
    **{
        f"{tool}:{protocol}": partial(runs.nlupp, tool=tool, protocol=protocol)
        for tool in ("frozen", "tfidf", "setfit")
        for protocol in runs.PROTOCOLS
    },
    "tuned:large": partial(runs.nlupp, tool="tuned", protocol="large"),
    "bound": runs.bound,
    "unknowns": runs.unknowns,
    "new-label": runs.new_label,
    "time": runs.fitting_time,
    **{f"emotions:{tool}": partial(runs.emotions, tool=tool) for tool in ("tfidf", "default")},
}

if __name__ == "__main__":
    print("\n\n".join(tables(complete_runs(RUNS, RESULTS, __doc__))))
