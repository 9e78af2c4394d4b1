"""The tables of docs/research/results.md, from test.json and validation.json."""

from collections.abc import Callable, Iterable
from statistics import mean
from typing import Any

from benchmarks.detection.tasks import ABLATED, FEW_IMAGES, MAIN_TASKS, TASKS, TUNED_BY_DEFAULT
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
    return "\n\n".join(markdown_table(maker(results)) for maker in (_headline, _scores, _variants))


def method_choice(results: Results) -> str:
    """Frozen beside fine-tuned, on validation rows."""
    rows = [["Task", "Training rows", "Accuracy, `frozen` / `grod`", "AUROC, `frozen` / `grod`"]]
    for name, task in sorted(TASKS.items(), key=lambda item: (item[1].title, item[1].rows)):
        pair = [_runs(results, name, variant) for variant in ("frozen", "grod")]
        if all(pair):
            cells = (
                " / ".join(_cell(runs, lambda run, k=key: run[k]) for runs in pair)
                for key in ("accuracy", "auroc")
            )
            rows.append([task.title, f"{task.rows:,}", *cells])
    return markdown_table(rows)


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
        usual = "grod" if name in TUNED_BY_DEFAULT else "frozen"
        for quality, variant in (("fast", usual), ("best", "best")):
            if runs := _runs(results, name, variant)[:1]:
                cells = (_cell(runs, lambda run, k=key: run[k]) for key in HEADLINE.values())
                method = runs[0].get("method", variant)
                yield [task.title, f"{task.rows:,}", f"`{quality}`", f"`{method}`", *cells]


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
