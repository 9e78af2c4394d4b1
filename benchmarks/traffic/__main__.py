"""python -m benchmarks.traffic [RUN ...] [--data DIR] [--work DIR]

Embeddings and finished runs are kept in the work folder, so repeating the command resumes it. It
rewrites results.json from the finished runs, and prints the tables of docs/research/traffic.md.
"""

from functools import partial
from pathlib import Path

from benchmarks.recorded import complete_runs
from benchmarks.traffic import bounds, findings
from benchmarks.traffic.sets import Sets
from benchmarks.traffic.tables import tables

RESULTS = Path(__file__).with_name("results.json")
SEEDS = range(3)
RUNS = {
    # First, as a new process starts with the peak memory of its parent.
    "scale": findings.many_rows,
    **{f"loop:{bot}": partial(bounds.loop, bot=bot) for bot in ("sofmattress", "curekart")},
    "confidence": bounds.confidence,
    "audit:0": partial(findings.flipped_labels, seed=0),
    "sets:audit": findings.changed_sets,
    **{f"discover:{seed}": partial(findings.hidden_classes, seed=seed) for seed in SEEDS},
}


def main() -> None:
    # Each run loads its own encoder, because an update adds symbols to the tokenizer.
    runs = {key: lambda setup, run=run: run(Sets(setup)) for key, run in RUNS.items()}
    results = complete_runs(runs, RESULTS, __doc__)
    print("\n\n".join(tables(results)))


if __name__ == "__main__":
    main()
