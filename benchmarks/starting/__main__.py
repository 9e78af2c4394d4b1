"""python -m benchmarks.starting [RUN ...] [--data DIR] [--work DIR]

Finished runs are kept in the work folder, so repeating the command resumes it. It rewrites
results.json from the finished runs, and prints the tables of docs/research/starting.md.
"""

from functools import partial
from pathlib import Path

from benchmarks.recorded import complete_runs
from benchmarks.starting import runs
from benchmarks.starting.tables import tables

RESULTS = Path(__file__).with_name("results.json")
RUNS = {
    **{f"names:{task}": partial(runs.intents, task=task) for task in ("banking77", "clinc150")},
    **{f"names:{bot}": partial(runs.live_traffic, bot=bot) for bot in ("sofmattress", "curekart")},
    "groups:banking77": partial(runs.groups, file="banking77/test", rows=3000),
    "groups:cifar10": partial(runs.groups, file="cifar10/test", rows=300),
}

if __name__ == "__main__":
    print("\n\n".join(tables(complete_runs(RUNS, RESULTS, __doc__))))
