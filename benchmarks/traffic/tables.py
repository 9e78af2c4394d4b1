"""The tables of docs/research/traffic.md, from results.json."""

from collections.abc import Iterator

from benchmarks.markdown import markdown_table

SHARES = {
    "routed": "Routed",
    "wrong_among_routed": "Wrong among routed",
    "known_routed_right": "Known routed right",
}
STEPS = {
    "train": "`train`",
    "max_error": "`train`, `--max-error 0.1`",
    "update": "`train`, `update`",
    "update, max_error": "`train`, `update`, `--max-error 0.1`",
    "update, max_error, confidence": "The same with `--confidence 0.9`",
}


def tables(results: dict) -> Iterator[str]:
    for table in (
        _loop,
        _copies,
        _confidence,
        _intervals,
        _classes,
        _discover,
        _scale,
        _audit,
        _audit_of_sets,
        _alternatives,
    ):
        if len(rows := list(table(results))) > 1:
            yield markdown_table(rows)


def _runs(results: dict, kind: str) -> list[tuple[str, dict]]:
    return [(k.partition(":")[2], run) for k, run in results.items() if k.split(":")[0] == kind]


def _spreads(found: dict) -> list[str]:
    return [f"{100 * found[key][0]:.1f} ± {100 * found[key][1]:.1f}" for key in SHARES]


def _loop(results: dict) -> Iterator[list[str]]:
    yield ["Bot", "Steps", *SHARES.values(), "Halvings refused"]
    for bot, run in _runs(results, "loop"):
        for step, title in STEPS.items():
            yield [bot, title, *_spreads(run["steps"][step]), str(run["steps"][step]["refused"])]


def _copies(results: dict) -> Iterator[list[str]]:
    styles = ["a full stop", "a greeting", "tidied, with thanks"]
    yield ["Bot", "Steps before", "No copies", *map(str.capitalize, styles)]
    for bot, run in _runs(results, "loop"):
        for step in ("max_error", "update, max_error"):
            found = [run["steps"][key] for key in (step, *(f"{step}, copies: {s}" for s in styles))]
            yield [bot, STEPS[step], *(f"{100 * x['wrong_among_routed'][0]:.1f}" for x in found)]


def _intervals(results: dict) -> Iterator[list[str]]:
    yield ["Pool", "Sample", "`--max-error`", "Samples that pass", "Covered"]
    for _, run in _runs(results, "confidence"):
        for name, found in run["intervals"].items():
            pool, size, target = name.split(", ")
            covered = f"{found['covered'] / found['passed']:.1%}" if found["passed"] else "–"
            yield [pool, f"{int(size):,}", target, str(found["passed"]), covered]


def _classes(results: dict) -> Iterator[list[str]]:
    yield ["Sample", "Samples that pass", "Overall above 10%", "The class above 5%"]
    for _, run in _runs(results, "confidence"):
        for size, found in run["classes"].items():
            yield [f"{int(size):,}", *(str(found[key]) for key in ("passed", "overall", "class"))]


def _confidence(results: dict) -> Iterator[list[str]]:
    yield ["Sample", "`--confidence`", *SHARES.values(), "Above 10%", "Refused"]
    for _, run in _runs(results, "confidence"):
        for name, found in run["draws"].items():
            size, level = name.split(", ")
            counts = (str(found[key]) for key in ("above", "refused"))
            yield [f"{int(size):,}", level.lower(), *_spreads(found), *counts]


def _discover(results: dict) -> Iterator[list[str]]:
    yield ["Draw", "Rejected", "Grouped", "Groups", "Hidden classes that lead a group", "Purity"]
    for seed, run in _runs(results, "discover"):
        counts = (f"{run[key]:,}" for key in ("rejected", "grouped", "groups", "leading"))
        yield [seed, *counts, f"{run['purity']:.1%}"]


def _scale(results: dict) -> Iterator[list[str]]:
    yield ["Rejected rows", "Peak memory, MB", "CPU seconds", "CPU seconds to encode them"]
    for _, run in _runs(results, "scale"):
        keys = ("rejected", "peak_mb", "cpu_seconds", "encoding_cpu_seconds")
        yield [f"{run[key]:,.0f}" for key in keys]


def _audit(results: dict) -> Iterator[list[str]]:
    yield ["Draw", "grod", "cleanlab", "Suspects that grod lists", "Flipped rows among them"]
    for seed, run in _runs(results, "audit"):
        shares = (f"{run['found'][name]:.1%}" for name in ("grod", "cleanlab"))
        yield [seed, *shares, f"{run['listed']:,}", f"{run['flipped_and_listed']:,}"]


def _audit_of_sets(results: dict) -> Iterator[list[str]]:
    yield [
        "grod",
        "cleanlab",
        "Suspects that grod lists",
        "Changed rows among them",
        "Set put right",
    ]
    for _, run in _runs(results, "sets"):
        counts = (f"{run[key]:.0f}" for key in ("listed", "changed_and_listed", "mended"))
        yield [f"{run['grod']:.1%}", f"{run['cleanlab']:.1%}", *counts]


def _alternatives(results: dict) -> Iterator[list[str]]:
    yield ["Known rows of", "Best guess right", "Coverage", "Offered", "Recovered"]
    runs = [(bot, run["whole"]) for bot, run in _runs(results, "loop")]
    runs += [("BANKING77, 58 classes", run) for _, run in _runs(results, "discover")[:1]]
    for name, run in runs:
        shares = [run["alternatives"][key] for key in ("coverage", "offered", "recovered")]
        yield [name, *(f"{share:.1%}" for share in (run["accuracy"], *shares))]
