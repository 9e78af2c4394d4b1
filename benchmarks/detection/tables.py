"""The tables of docs/results.md, from results.json."""

from collections.abc import Callable, Iterable
from statistics import mean, stdev
from typing import Any

from benchmarks.detection.tasks import TASKS, VARIANTS
from benchmarks.markdown import markdown_table

Results = dict[str, dict[str, Any]]
COMPARED_SCORES = ("fused", "msp", "energy", "vim", "knn", "mds++")
HEADLINE = {
    "Accuracy": "accuracy",
    "AUROC": "auroc",
    "FPR@95": "fpr95_ood_positive",
    "Known rejected": "known_rejected",
    "Unknown caught": "caught",
}


def tables(results: Results) -> str:
    makers = (_headline, _evidence, _against_ce, _variants)
    return "\n\n".join(markdown_table(maker(results)) for maker in makers)


def _runs(results: Results, task: str, variant: str) -> list[dict[str, Any]]:
    return [run for key, run in results.items() if key.startswith(f"{task}:{variant}:")]


def _auroc(run: dict[str, Any], score: str) -> float:
    return run["auroc"] if score == "fused" else run["scores"][score]


def _cell(runs: list[dict], value: Callable[[dict], float], spread: bool = False) -> str:
    values = [100 * value(run) for run in runs]
    return f"{mean(values):.1f}" + (f" ± {stdev(values):.1f}" if spread and values[1:] else "")


def _headline(results: Results) -> Iterable[list[str]]:
    yield ["Task", "Seeds", *HEADLINE]
    for name, task in TASKS.items():
        if runs := _runs(results, name, "grod"):
            cells = (
                _cell(runs, lambda run, k=key: run[k], key in ("accuracy", "auroc"))
                for key in HEADLINE.values()
            )
            yield [task.title, str(len(runs)), *cells]


def _evidence(results: Results) -> Iterable[list[str]]:
    columns: dict[str, Callable[[dict], float]] = {
        "`fused`": lambda run: run["auroc"],
        "No kernel": lambda run: run["without"]["kernel"],
        "No logit": lambda run: run["without"]["logit"],
        "No tuned distance": lambda run: run["without"]["tuned"],
        "No pretrained distance": lambda run: run["without"]["pretrained"],
        "No lower layer": lambda run: run["without"]["lower"],
        "Tuned features only": lambda run: run["tuned_features_only"],
    }
    yield ["Task", *columns, "Best other score"]
    for name, task in TASKS.items():
        if runs := _runs(results, name, "grod"):
            means = {s: mean(run["scores"][s] for run in runs) for s in runs[0]["scores"]}
            best = max(means, key=means.__getitem__)
            cells = (_cell(runs, value) for value in columns.values())
            yield [task.title, *cells, f"{100 * means[best]:.1f} `{best}`"]


def _against_ce(results: Results) -> Iterable[list[str]]:
    yield ["Task", "Accuracy", *(f"`{score}`" for score in COMPARED_SCORES)]
    pairs = {
        task.title: (results[f"{name}:grod:0"], results[f"{name}:ce:0"])
        for name, task in TASKS.items()
        if {f"{name}:grod:0", f"{name}:ce:0"} <= results.keys()
    }
    for title, pair in pairs.items():
        rows = [[run["accuracy"], *(_auroc(run, s) for s in COMPARED_SCORES)] for run in pair]
        yield [title, *(f"{100 * a:.1f} / {100 * b:.1f}" for a, b in zip(*rows, strict=True))]
    if pairs:
        savings = (
            mean(1 - (1 - _auroc(own, s)) / (1 - _auroc(ce, s)) for own, ce in pairs.values())
            for s in COMPARED_SCORES
        )
        yield ["Mean share of errors saved", "", *(f"{saving:.0%}" for saving in savings)]


def _variants(results: Results) -> Iterable[list[str]]:
    yield ["Task", "Variant", "Seeds", "Accuracy", *(f"`{score}`" for score in COMPARED_SCORES)]
    for name, task in TASKS.items():
        for variant in VARIANTS:
            if (runs := _runs(results, name, variant)) and (
                name == "small" or variant not in ("grod", "ce")
            ):
                cells = (_cell(runs, lambda run, s=s: _auroc(run, s)) for s in COMPARED_SCORES)
                accuracy = _cell(runs, lambda run: run["accuracy"])
                yield [task.title, f"`{variant}`", str(len(runs)), accuracy, *cells]
