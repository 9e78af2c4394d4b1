"""The protocols' tables in docs/research/results.md, from results.json."""

from collections.abc import Iterator
from statistics import mean

from benchmarks.markdown import markdown_table
from benchmarks.protocols.runs import BOTS, QUALITIES, SHARES, SHOTS, TEXTOIR_RATES
from benchmarks.recorded import Results

DEFAULT_RATE = "0.05"


def tables(results: Results) -> list[str]:
    return [markdown_table(rows(results)) for rows in (_textoir, _hint3, _few_shot)]


def _textoir(results: Results) -> Iterator[list[str]]:
    yield ["Quality", "Reject rate", "Seeds", *(f"{float(share):.0%} known" for share in SHARES)]
    for quality in QUALITIES:
        by_share = [
            [run for key, run in results.items() if key.startswith(f"textoir:{quality}:{share}:")]
            for share in SHARES
        ]
        if not all(by_share):
            continue
        on_validation = {
            rate: sum(_macro_f1(by_share, "val", rate)) for rate in map(str, TEXTOIR_RATES)
        }
        for rate in dict.fromkeys([DEFAULT_RATE, max(on_validation, key=on_validation.get)]):
            cells = (f"{100 * value:.1f}" for value in _macro_f1(by_share, "test", rate))
            yield [f"`{quality}`", _percent(rate), str(min(map(len, by_share))), *cells]


def _macro_f1(by_share: list[list[dict]], split: str, rate: str) -> list[float]:
    return [mean(run[split][rate] for run in runs) for runs in by_share]


def _hint3(results: Results) -> Iterator[list[str]]:
    yield ["Bot", "Quality", "Best accuracy", "Best MCC", "Accuracy at 5%", "MCC at 5%"]
    for bot in BOTS:
        for quality in QUALITIES:
            if run := results.get(f"hint3:{quality}:{bot}"):
                best = {k: max(each[k] for each in run.values()) for k in ("accuracy", "mcc")}
                cells = (
                    cell
                    for each in (best, run[DEFAULT_RATE])
                    for cell in (f"{100 * each['accuracy']:.1f}", f"{each['mcc']:.3f}")
                )
                yield [bot, f"`{quality}`", *cells]


def _few_shot(results: Results) -> Iterator[list[str]]:
    yield ["Quality", *(f"{shots} examples a class" for shots in SHOTS)]
    for quality in QUALITIES:
        if all(runs := [results.get(f"few-shot:{quality}:{shots}") for shots in SHOTS]):
            yield [f"`{quality}`", *(f"{100 * run['accuracy']:.1f}" for run in runs)]


def _percent(rate: str) -> str:
    return f"{100 * float(rate):g}%"
