"""`grod calibrate`"""

from __future__ import annotations

from typing import Annotated

import typer

from grod.cli import common


def calibrate(
    model: Annotated[
        str, typer.Argument(metavar="MODEL", help="A model folder or an export, changed in place.")
    ],
    data: Annotated[
        str | None,
        typer.Argument(
            metavar="[DATA]",
            help="Fresh known inputs, or for --max-error a labelled random sample of traffic.",
        ),
    ] = None,
    reject_rate: Annotated[
        float | None,
        typer.Option(help="The share of known inputs that may be rejected. [default: unchanged]"),
    ] = None,
    max_error: Annotated[
        float | None, typer.Option(help="The share of routed inputs that may be wrong.")
    ] = None,
    confidence: Annotated[
        float | None,
        typer.Option(help="The chance that --max-error holds. [default: it holds on average]"),
    ] = None,
    unknown_label: common.UnknownLabel = None,
    json: Annotated[bool, typer.Option("--json", help="Print JSON, with fractions.")] = False,
    text_column: common.TextColumn = None,
    vector_column: common.VectorColumn = None,
    label_column: common.LabelColumn = None,
    encoding: common.Encoding = None,
    embeddings_url: common.EmbeddingsUrl = None,
    device: common.Device = None,
) -> None:
    """Set the threshold again, to bound the known inputs rejected or the routed ones wrong."""
    from pathlib import Path

    from grod import operations
    from grod._util.terminal import printable_json
    from grod.model.calibrating import check_promise
    from grod.storage.destination import claim
    from grod.storage.manifest import read_manifest
    from grod.storage.saved import open_model, write_model

    check_promise(data is not None, reject_rate, max_error, confidence)
    with claim(model, overwrite=True, kind=read_manifest(model)["kind"]) as destination:
        reading = common.reading(text_column, vector_column, label_column, encoding)
        new, _ = operations.calibrate(
            open_model(Path(model), device, to_embed=bool(data), embeddings_url=embeddings_url),
            operations.Data.of(data, **reading),
            unknown_label,
            reject_rate=reject_rate,
            max_error=max_error,
            confidence=confidence,
        )
        with destination.staging() as folder:
            write_model(new, folder)
    calibration, bound = new.calibration, new.calibration.bound
    routed = 1 - calibration.expected_unknown_share
    if json:
        found = {
            "rows": calibration.rows,
            "routed": routed,
            "reject_rate": calibration.promised_rate,
            "max_error": calibration.max_error,
            "confidence": bound and bound.confidence,
        }
        print(printable_json(found, 2))
    elif bound:
        promise = f"{routed:.0%} of traffic, with at most {100 * bound.max_error:g}% of that wrong"
        common.print_lines([f"Saved {model}. It routes about {promise}"])
    else:
        common.print_lines([f"Saved {model} with a reject rate of {calibration.promised_rate:.2%}"])
