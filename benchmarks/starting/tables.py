"""The tables of docs/research/starting.md, from results.json."""

from collections.abc import Iterator

from benchmarks.markdown import markdown_table

TITLES = {
    "banking77": "BANKING77",
    "clinc150": "CLINC150",
    "sofmattress": "HINT3 sofmattress",
    "curekart": "HINT3 curekart",
    "cifar10": "CIFAR-10",
}
SHARES = {
    "accuracy": "Accuracy",
    "routed_right": "Known routed right",
    "rejected": "Known rejected",
    "caught": "Unknowns caught",
}


def tables(results: dict) -> Iterator[str]:
    names = [["Task", "Given", *SHARES.values()]]
    groups = [["Data", "Rows", "Groups", "Classes that lead a group", "Rows grouped", "Purity"]]
    for key, run in results.items():
        kind, task = key.split(":")
        if kind == "names":
            for given, found in run.items():
                shares = (f"{100 * found[name]:.1f}" for name in SHARES)
                names.append([TITLES[task], given.capitalize(), *shares])
        else:
            counts = f"{run['rows']:,}", str(run["groups"]), f"{run['leading']} of {run['classes']}"
            shares = (f"{100 * run[name]:.1f}" for name in ("grouped", "purity"))
            groups.append([TITLES[task], *counts, *shares])
    return map(markdown_table, (names, groups))
