"""The tables of docs/research/fine-tuning.md, from results.json."""

from collections.abc import Iterable, Iterator
from statistics import mean
from typing import Any

from benchmarks.markdown import markdown_table
from benchmarks.recorded import Results
from benchmarks.tuning import grid, issues, traffic, unknowns
from benchmarks.tuning.judging import SEEDS

Run = dict[str, Any]


def tables(results: Results) -> list[str]:
    return [markdown_table(make(results)) for make in (_grid, _issues, _unknowns, _traffic)]


def whole_seeds(results: Results, prefix: str, methods: Iterable[str]) -> list[dict[str, Run]]:
    """Each method's run, for every seed that has all of them."""
    seeds = ({m: results.get(f"{prefix}:{seed}:{m}") for m in methods} for seed in SEEDS)
    return [runs for runs in seeds if all(runs.values())]


def _percent(values: Iterable[float]) -> str:
    return f"{100 * mean(values):.1f}"


def _grid(results: Results) -> Iterator[list[str]]:
    names = " / ".join(f"`{method}`" for method in grid.METHODS)
    yield ["Task", "Rows", "Seeds", f"Accuracy, {names}", f"AUROC, {names}", "`auto` fine-tunes"]
    for name, task in grid.TASKS.items():
        for rows in task.sizes:
            if seeds := whole_seeds(results, f"grid:{name}:{rows}", grid.METHODS):
                cells = (
                    " / ".join(_percent(s[method][key] for s in seeds) for method in grid.METHODS)
                    for key in ("accuracy", "auroc")
                )
                tuned = sum(
                    s["frozen"]["first_choice"] == "grod" and s["grod"]["pays"] for s in seeds
                )
                yield [task.title, f"{rows:,}", str(len(seeds)), *cells, f"{tuned} of {len(seeds)}"]


def _issues(results: Results) -> Iterator[list[str]]:
    yield ["Model", *issues.PROJECTS, "Mean"]
    for variant in issues.VARIANTS:
        runs = [results.get(f"issues:{variant}:{project}") for project in issues.PROJECTS]
        if all(runs):
            figures = [run["macro_f1"] for run in runs]
            yield [f"`{variant}`", *(_percent([each]) for each in figures), _percent(figures)]


def _unknowns(results: Results) -> Iterator[list[str]]:
    yield ["Known rows", "Seeds", "Method", "Accuracy", "AUROC"]
    for rows in unknowns.SIZES:
        seeds = whole_seeds(results, f"unknowns:{rows}", unknowns.COMPARED)
        for method in unknowns.COMPARED if seeds else ():
            cells = (_percent(s[method][key] for s in seeds) for key in ("accuracy", "auroc"))
            yield [f"{rows:,}", str(len(seeds)), f"`{method}`", *cells]


def _traffic(results: Results) -> Iterator[list[str]]:
    yield [
        "Bot",
        "Halvings",
        "Command",
        "Known routed right",
        "Routed wrongly",
        "Routed right at 10% wrong",
    ]
    for bot in traffic.BOTS:
        runs = [run for key, run in results.items() if key.startswith(f"traffic:{bot}:")]
        for name, command in {"update": "update", "fine-tune": "update --fine-tune"}.items():
            if runs:
                cells = (
                    _percent(r[name][key] for r in runs)
                    for key in ("routed_right", "error", "at_the_bound")
                )
                yield [bot, str(len(runs)), f"`{command}`", *cells]
