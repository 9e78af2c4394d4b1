"""`grod evaluate`"""

from __future__ import annotations

from collections.abc import Iterator
from typing import Annotated, Any

import typer

from grod.cli import common
from grod.terminal import printable, printable_json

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
    test: Annotated[str, typer.Argument(metavar="TEST", help="Labelled known inputs.")],
    ood: common.Ood = None,
    json: Annotated[bool, typer.Option("--json", help="Print JSON, with fractions.")] = False,
    text_column: common.TextColumn = None,
    label_column: common.LabelColumn = None,
    device: common.Device = None,
) -> None:
    """Measure accuracy on known inputs, and how well unknown ones are detected."""
    from grod import evaluation
    from grod.data import read_examples
    from grod.saved import open_predictor

    sources = common.named_data(ood)
    common.refuse_shared_stdin(test, *sources.values())
    predictor = open_predictor(model, device, in_team=True)
    modality = predictor.modality
    known = read_examples(
        test,
        text_column=text_column,
        label_column=label_column,
        modality=modality,
        prefer=predictor.columns,
    )
    columns = (known.text_column, None)
    unknown = {
        name: read_examples(source, labelled=False, modality=modality, prefer=columns)
        for name, source in sources.items()
    }
    result = evaluation.evaluate(predictor, known, unknown)
    if not common.is_first_process():
        return
    summary = result.summary()
    print(printable_json(summary, 2) if json else "\n".join(map(printable, _lines(summary))))


def _lines(summary: dict[str, Any]) -> Iterator[str]:
    def line(name: str, value: float) -> str:
        return f"  {name:<53}{value:>7.2%}"

    yield f"Known inputs ({summary['rows']:,} rows)"
    yield line("Accuracy, ignoring rejection", summary["accuracy"])
    yield line("Rejected at the model's threshold", summary["known_rejected"])
    for name, measured in summary["ood"].items():
        yield f"Unknown inputs: {name} ({measured['rows']:,} rows)"
        yield from (line(title, measured[key]) for key, title in METRICS.items())
