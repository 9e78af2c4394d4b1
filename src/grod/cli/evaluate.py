"""`grod evaluate`"""

from __future__ import annotations

import logging
import os
from collections.abc import Iterator
from contextlib import AbstractContextManager, nullcontext
from pathlib import Path
from typing import Annotated, Any

import typer

from grod._util.terminal import printable, printable_json
from grod.cli import common
from grod.cli.tables import section
from grod.errors import InputError
from grod.report import require_report_extra

log = logging.getLogger(__name__)

LISTED_CLASSES = 20
SHARES = {
    "routed": "Routed (given a label)",
    "wrong_among_routed": "Wrong among routed",
    "known_routed_right": "Known inputs routed right",
}
LABEL_SETS = {
    "micro_f1": "Micro-F1, ignoring rejection",
    "macro_f1": "Macro-F1, ignoring rejection",
    "exact_match": "Exactly the true labels, ignoring rejection",
    "known_rejected": "Rejected at the model's threshold",
}
GIVEN_LABELS = {"wrong_among_given": "Wrong among given", "recall": "True labels found"}
TEACHER = {
    "model_error": "The model's best guess is wrong",
    "teacher_error": "The teacher is wrong",
    "joint_error": "Wrong when the teacher takes the rejected rows",
    "routed": "Routed by the model",
    "model_error_among_routed": "  Of those, the model is wrong",
    "teacher_error_among_routed": "  Of those, the teacher is wrong",
    "disagreement": "  Of those, they disagree",
}
METRICS = {
    "auroc": "AUROC",
    "aupr_in": "AUPR-In",
    "aupr_out": "AUPR-Out",
    "fpr95_ood_positive": "FPR@95, OOD positive (known rejected at 95% caught)",
    "fpr95_id_positive": "FPR@95, ID positive (unknown accepted at 95% kept)",
    "caught": "Caught at the model's threshold",
}


def evaluate(
    model: common.Model,
    test: Annotated[
        str, typer.Argument(metavar="TEST", help="Labelled inputs: known ones, or mixed traffic.")
    ],
    ood: common.Ood = None,
    unknown_label: common.UnknownLabel = None,
    teacher: Annotated[str | None, common.TEACHER] = None,
    teacher_model: Annotated[str | None, common.TEACHER_MODEL] = None,
    json: Annotated[bool, typer.Option("--json", help="Print JSON, with fractions.")] = False,
    report: Annotated[
        Path | None,
        typer.Option(
            metavar="FILE.html",
            help="Also write a page with charts. It may replace only an HTML file, and may not "
            "lie inside the model or an input folder. Needs the report extra.",
        ),
    ] = None,
    text_column: common.TextColumn = None,
    vector_column: common.VectorColumn = None,
    label_column: common.LabelColumn = None,
    label_separator: common.LabelSeparator = None,
    encoding: common.Encoding = None,
    embeddings_url: common.EmbeddingsUrl = None,
    device: common.Device = None,
) -> None:
    """Measure how many inputs get a label, how many of those are wrong, and the unknowns caught.

    A row of TEST is unknown if it has --unknown-label, the label (unknown), a label that marked
    unknowns in train or update, or a class that the model never saw. Labels are matched to classes
    by name. With --teacher, the language model is asked about every row, and is judged beside the
    model.
    """
    from grod import operations
    from grod.storage.saved import open_model
    from grod.teacher.chat import teacher_from

    chat = teacher_from(teacher, teacher_model) if teacher or teacher_model else None
    sources = common.named_data(ood)
    if chat and common.under_torchrun():
        raise InputError("Each process would pay for every call. Use --teacher without torchrun.")
    common.refuse_shared_stdin(test, *sources.values())
    with _report_file(report, [model, test, *sources.values()]) as draft:
        predictor = open_model(model, device, under_torchrun=True, embeddings_url=embeddings_url)
        reading = common.reading(
            text_column, vector_column, label_column, encoding, label_separator
        )
        data = operations.Data.of(test, **reading)
        result = operations.evaluate(predictor, data, sources, unknown_label, chat)
        if not common.is_first_process():
            return
        if draft is not None:
            from grod.report.page import render_report

            draft.write_text(render_report(result, model), encoding="utf-8")
    if report is not None:
        log.info(f"Saved the report to {report}.")
    summary = result.summary()
    print(printable_json(summary, 2) if json else "\n".join(map(printable, _lines(summary))))


def _report_file(path: Path | None, inputs: list[str]) -> AbstractContextManager[Path | None]:
    """Where to draft the report. Whatever would stop it is raised before the model runs."""
    if path is None or not common.is_first_process():
        return nullcontext()
    from grod._util.disk.atomic import replace_file
    from grod.cli.writers import check_unprotected

    require_report_extra()
    check_unprotected(path, [Path(os.path.expanduser(name)) for name in inputs], "--report")
    if os.path.isfile(path) and path.suffix.lower() not in (".html", ".htm"):
        raise InputError(f"--report would replace {path}, which is not an .html file.")
    return replace_file(path)


def _lines(summary: dict[str, Any]) -> Iterator[str]:
    def line(name: str, value: float) -> str:
        return f"  {name:<53}{value:>7.2%}"

    def lines(figures: dict[str, Any], titles: dict[str, str]) -> Iterator[str]:
        return (line(title, figures[k]) for k, title in titles.items() if figures[k] is not None)

    traffic, given = summary.get("traffic"), summary.get("given_labels")
    if traffic and given is None:
        yield f"Traffic ({traffic['rows']:,} rows, {traffic['unknown_rows']:,} of them unknown)"
        for key, title in SHARES.items():
            if traffic[key] is not None:
                low, high = traffic["intervals"][key]
                yield f"{line(title, traffic[key])}  (95% interval {low:.1%} to {high:.1%})"
            if key == "wrong_among_routed" and traffic[key]:
                yield f"  {'  Unknown inputs given a label':<53}{traffic['unknown_routed']:>7,}"
                yield f"  {'  Known inputs given the wrong one':<53}{traffic['misrouted']:>7,}"
        yield line("Accuracy, with unknown as one more class", traffic["accuracy"])
        yield line("Macro-F1", traffic["macro_f1"])
        yield f"  {'Matthews correlation':<53}{traffic['mcc']:>7.3f}"
    yield f"Known inputs ({summary['rows']:,} rows)"
    if given is None:
        yield line("Accuracy, ignoring rejection", summary["accuracy"])
        yield line("Rejected at the model's threshold", summary["known_rejected"])
        yield line("Offered alternatives", summary["alternatives"]["offered"])
        yield line(
            "True class is the best guess or an alternative", summary["alternatives"]["coverage"]
        )
    else:
        yield from lines(summary, LABEL_SETS)
        yield f"Labels given to all {(traffic or summary)['rows']:,} rows ({given['given']:,})"
        yield from lines(given, GIVEN_LABELS)
    for name, measured in summary["ood"].items():
        yield f"Unknown inputs: {name} ({measured['rows']:,} rows)"
        yield from (line(title, measured[key]) for key, title in METRICS.items())
    if both := summary.get("teacher"):
        from grod.model.claims import NOT_ACCURACY

        yield f"Beside the teacher ({both['rows']:,} rows that people labelled)"
        yield from lines(both, TEACHER)
        yield f"  {NOT_ACCURACY}"
    yield from _classes(summary["classes"], ">routed to it" if given is None else ">given")


def _classes(classes: dict[str, dict[str, Any]], routed_title: str) -> Iterator[str]:
    def weakness(name: str) -> float:
        return min(x for x in map(classes[name].get, ("precision", "recall")) if x is not None)

    def cells(name: str) -> list[str]:
        rows, routed, *shares = classes[name].values()
        return [
            name,
            f"{rows:,}",
            f"{routed:,}",
            *("–" if x is None else f"{x:.1%}" for x in shares),
        ]

    tested = [name for name, each in classes.items() if each["rows"] or each["routed"]]
    yield from section(
        "By class, after rejection, the weakest first",
        ["class", ">rows", routed_title, ">precision", ">recall"],
        [*map(cells, sorted(tested, key=weakness))],
        LISTED_CLASSES,
    )
