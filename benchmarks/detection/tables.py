"""The tables of docs/research/results.md, from test.json."""

from collections.abc import Callable, Iterable
from statistics import mean
from typing import Any

from benchmarks.detection.tasks import ABLATED, FEW_IMAGES, MAIN_TASKS
from benchmarks.markdown import markdown_table

Results = dict[str, dict[str, Any]]
COMPARED_SCORES = ("votes", "fused", "msp", "energy", "vim", "knn", "mds++")
HEADLINE = {
    "Accuracy": "accuracy",
    "AUROC": "auroc",
    "FPR@95": "fpr95_ood_positive",
    "Known rejected": "known_rejected",
    "Unknown caught": "caught",
}


def tables(results: Results) -> str:
    makers = _headline, _choices, _scores, _variants
    return "\n\n".join(markdown_table(maker(results)) for maker in makers)


def _runs(results: Results, task: str, variant: str) -> list[dict[str, Any]]:
    return [run for key, run in results.items() if key.startswith(f"{task}:{variant}:")]


def _cell(runs: list[dict], value: Callable[[dict], float]) -> str:
    return f"{100 * mean(map(value, runs)):.1f}"


def _under_each_score(runs: list[dict]) -> list[str]:
    aurocs = (
        _cell(runs, lambda run, s=s: run["auroc"] if s == "votes" else run["scores"][s])
        for s in COMPARED_SCORES
    )
    return [_cell(runs, lambda run: run["accuracy"]), *aurocs]


def _headline(results: Results) -> Iterable[list[str]]:
    yield ["Task", "Training rows", "Quality", "Method", *HEADLINE]
    for name, task in (MAIN_TASKS | FEW_IMAGES).items():
        for quality in ("fast", "best"):
            if runs := _runs(results, name, quality)[:1]:
                cells = (_cell(runs, lambda run, k=key: run[k]) for key in HEADLINE.values())
                method = runs[0]["method"]
                yield [task.title, f"{task.rows:,}", f"`{quality}`", f"`{method}`", *cells]


def _choices(results: Results) -> Iterable[list[str]]:
    """The run of `fast` stands for the method that `auto` chose in it."""
    both, figures = ("frozen", "grod"), ("Accuracy", "AUROC")
    yield ["Task", "`auto` chose", *(f"{figure}, `frozen` / `grod`" for figure in figures)]
    for name, task in MAIN_TASKS.items():
        chosen = results.get(f"{name}:fast:0", {}).get("method")
        runs = [results.get(f"{name}:{'fast' if each == chosen else each}:0") for each in both]
        if chosen and all(runs):
            cells = (" / ".join(f"{100 * run[HEADLINE[k]]:.1f}" for run in runs) for k in figures)
            yield [task.title, f"`{chosen}`", *cells]


def _scores(results: Results) -> Iterable[list[str]]:
    yield ["Task", "Method", "Accuracy", *(f"`{score}`" for score in COMPARED_SCORES)]
    for name, task in MAIN_TASKS.items():
        for variant in ("grod", "ce", "real-outliers"):
            runs = _runs(results, name, variant)
            if name != "small" and runs and runs[0]["scores"]:
                yield [task.title, f"`{variant}`", *_under_each_score(runs)]


def _variants(results: Results) -> Iterable[list[str]]:
    yield ["Variant", "Seeds", "Accuracy", *(f"`{score}`" for score in COMPARED_SCORES)]
    for variant in ABLATED:
        if runs := _runs(results, "small", variant):
            yield [f"`{variant}`", str(len(runs)), *_under_each_score(runs)]
