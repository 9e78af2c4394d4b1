"""The tables of docs/research/teacher.md."""

from collections.abc import Iterator
from statistics import mean
from typing import Any

from benchmarks.markdown import markdown_table
from benchmarks.recorded import Results


def tables(results: Results) -> str:
    found = ([*rows(results)] for rows in (_label, _stream, _answers, _load))
    return "\n\n".join(markdown_table(rows) for rows in found if rows[1:])


def _means(runs: list[dict[str, Any]], *keys: str) -> list[str]:
    """A recorded half rounds up."""
    return [f"{100 * mean(run[key] for run in runs) + 1e-6:.1f}" for key in keys]


def _with_range(runs: list[dict[str, Any]], key: str) -> str:
    each = [100 * run[key] for run in runs]
    return f"{_means(runs, key)[0]} ({min(each):.1f} to {max(each):.1f})"


def _label(results: Results) -> Iterator[list[str]]:
    yield ["`--max-error`", "Asked", "Disagreement", "Its estimate", "Accuracy", "The teacher's"]
    for share in (0.1, 0.05):
        if runs := results.get(f"label:{share}"):
            ranges = (_with_range(runs, key) for key in ("asked", "disagreement"))
            yield [str(share), *ranges, *_means(runs, "estimate", "accuracy", "teacher")]


def _stream(results: Results) -> Iterator[list[str]]:
    yield ["The new classes", "Asked", "In the last 1,000", "Disagreement", "After they appear"]
    for key, title in (("named", "Are known by name"), ("unnamed", "Are unknown")):
        if runs := results.get(f"stream:{key}"):
            yield [title, *_means(runs, "asked", "asked_last", "disagreement", "after")]


def _answers(results: Results) -> Iterator[list[str]]:
    yield ["Tool", "Draws", "Handled locally", "Agreement there"]
    ours, theirs = results.get("answers", []), results.get("tracer", [])
    for title, runs in (("TRACER 0.3.3", theirs), ("grod", ours[: len(theirs)]), ("grod", ours)):
        if runs:
            yield [title, str(len(runs)), *_means(runs, "local", "agreement")]


def _load(results: Results) -> Iterator[list[str]]:
    yield ["Server", "Requests", "Errors", "Local", "Local answers a second", "A CPU second", "MB"]
    titles = {"before": "Plain, before", "teacher": "Teacher, `--learn`", "after": "Plain, after"}
    for key, run in results.get("load", {}).items():
        rates = (f"{run['local'] / run[name]:.0f}" for name in ("seconds", "cpu_seconds"))
        counts = f"{run['requests']:,}", str(run["errors"]), f"{run['local'] / run['requests']:.0%}"
        yield [titles[key], *counts, *rates, f"{run['median_mb'][1]} to {run['median_mb'][-1]}"]
