"""`grod export`"""

from __future__ import annotations

from typing import Annotated

import typer

from grod.cli import common
from grod.errors import InputError, require_extra


def export(
    model: Annotated[str, typer.Argument(metavar="MODEL", help="A model folder or a hub name.")],
    output: Annotated[
        str, typer.Option("-o", "--output", metavar="DIR", help="The folder to write.")
    ],
    int8: Annotated[
        bool, typer.Option("--int8", help="Quantise the encoder, and set the threshold again.")
    ] = False,
    data: Annotated[
        str | None,
        typer.Option(
            "--data",
            metavar="DATA",
            help="Inputs that set the threshold for --int8. They need labels only if the model "
            "has a --max-error. [default: the model's own calibration rows]",
        ),
    ] = None,
    no_examples: Annotated[
        bool,
        typer.Option(
            "--no-examples",
            help="Leave out the stored examples. The answers are the same, but the export cannot "
            "be updated.",
        ),
    ] = False,
    text_column: common.TextColumn = None,
    label_separator: common.LabelSeparator = None,
    encoding: common.Encoding = None,
    overwrite: Annotated[
        bool, typer.Option("--overwrite", help="Replace an export that is already there.")
    ] = False,
) -> None:
    """Write the model as ONNX, with the score and the decision inside the graph."""
    if data is not None and not int8:
        raise InputError("--data is only for --int8. To set a new threshold, run `grod calibrate`.")
    if text_column is not None and data is None:
        raise InputError("--text-column names a column of --data, which is not given.")
    require_extra("export", "grod export", "onnx", "onnxruntime")

    from grod import operations
    from grod.storage.saved import open_model

    given = operations.Data.of(
        data, **common.reading(text_column, None, None, encoding, label_separator)
    )
    change = operations.export(
        open_model(model, "cpu", to_embed=False),
        output,
        given,
        int8=int8,
        examples=not no_examples,
        overwrite=overwrite,
    )
    common.print_lines([*(change.describe() if change else ()), f"Saved {output}"])
