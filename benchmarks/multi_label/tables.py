"""The tables of docs/research/multi-label.md."""

from collections.abc import Iterator
from statistics import fmean

from benchmarks.markdown import markdown_table
from benchmarks.recorded import Results

TOOLS = {
    "frozen": "grod, frozen",
    "tuned": "grod, fine-tuned",
    "setfit": "SetFit, one-vs-rest",
    "tfidf": "TF-IDF with a linear SVM",
}
PROTOCOLS = {"20-fold": 20, "10-fold": 10, "large": 10}  # with the number of their splits


def tables(results: Results) -> Iterator[str]:
    def cell(tool: str, protocol: str) -> str:
        if not (found := results.get(f"{tool}:{protocol}")):
            return ""
        if len(found) == PROTOCOLS[protocol]:
            return f"{100 * fmean(found):.1f}"
        frozen = fmean(results[f"frozen:{protocol}"][: len(found)])
        return f"{100 * fmean(found):.1f} ({100 * frozen:.1f})"

    header = ["Micro-F1", "20-fold, 104 rows", "10-fold, 207 rows", "Large, 1,864 rows"]
    rows = [[name, *(cell(tool, each) for each in PROTOCOLS)] for tool, name in TOOLS.items()]
    yield markdown_table([header, *rows])

    names = {"default": TOOLS["tuned"], "tfidf": TOOLS["tfidf"]}
    rows = [
        [name, *(f"{100 * found[kind]:.1f}" for kind in ("macro", "micro"))]
        for tool, name in names.items()
        if (found := results.get(f"emotions:{tool}"))
    ]
    yield markdown_table([["GoEmotions", "Macro-F1", "Micro-F1"], *rows])

    def mean(run: str, key: str) -> str:
        found = results.get(run, [{key: float("nan")}])
        return f"{100 * fmean(x[key] for x in (found if isinstance(found, list) else [found])):.1f}"

    time = results.get("time", {"fit": float("nan"), "encoding": 1})
    yield markdown_table(
        [
            ["On NLU++, frozen", "Measured"],
            *(
                [title, f"{mean('bound', f'wrong {when}')}%, {mean('bound', f'recall {when}')}%"]
                for title, when in (
                    ("Given labels that are wrong, and true ones found, by default", "before"),
                    ("The same with `--max-error 0.05`", "after"),
                )
            ),
            ["AUROC against CLINC150's out-of-scope rows", mean("unknowns", "auroc")],
            [
                "Those rows caught, and known rows rejected",
                f"{mean('unknowns', 'caught')}%, {mean('unknowns', 'rejected')}%",
            ],
            ["F1 of a label that an update adds", mean("new-label", "updated")],
            ["The same if the older rows count against it", mean("new-label", "absent")],
            ["`fit`, in times the encoding of its rows", f"{time['fit'] / time['encoding']:.2f}"],
        ]
    )
