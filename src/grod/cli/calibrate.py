"""`grod calibrate`"""

from __future__ import annotations

from typing import Annotated

import typer

from grod.cli import common
from grod.errors import InputError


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
        common.share_option("The share of known inputs that may be rejected. [default: unchanged]"),
    ] = None,
    max_error: Annotated[
        float | None,
        common.share_option(
            "The target for the share of routed inputs that is wrong. An input is routed "
            "when it is given a label."
        ),
    ] = None,
    confidence: Annotated[
        float | None,
        common.share_option("Meet --max-error with this probability, and not only on average."),
    ] = None,
    class_max_error: Annotated[
        list[str] | None,
        typer.Option(
            metavar="CLASS=SHARE",
            help="A stricter bound for the inputs routed to one class. Repeat it for several. A "
            "share of 1 removes it.",
        ),
    ] = None,
    unknown_label: common.UnknownLabel = None,
    json: Annotated[bool, typer.Option("--json", help="Print JSON, with fractions.")] = False,
    text_column: common.TextColumn = None,
    vector_column: common.VectorColumn = None,
    label_column: common.LabelColumn = None,
    label_separator: common.LabelSeparator = None,
    encoding: common.Encoding = None,
    embeddings_url: common.EmbeddingsUrl = None,
    device: common.Device = None,
) -> None:
    """Set the threshold again, for a reject rate or for a limit on wrong answers.

    A target that is not named is kept. Rows that the encoder was fine-tuned on are left out, with a
    warning.

    For a reject rate, DATA without labels must hold only known inputs. Rows of other classes are
    left out if it has the label column of the training data, or if --label-column names one. Rows
    that --unknown-label marks set no threshold, but they tell a server what share of unknowns is
    normal. --reject-rate removes every --max-error bound, and a rate of 0 never rejects.
    """
    from pathlib import Path

    from grod import operations
    from grod._util.terminal import printable_json
    from grod.model.calibrating import check_target
    from grod.model.claims import NOT_ACCURACY, calibration_summary, is_guaranteed
    from grod.storage.destination import claim
    from grod.storage.manifest import read_manifest
    from grod.storage.saved import open_model, write_model

    by_class = dict(map(_class_share, class_max_error or []))
    check_target(data is not None, reject_rate, max_error, confidence, by_class)
    with claim(model, overwrite=True, kind=read_manifest(model)["kind"]) as destination:
        reading = common.reading(
            text_column, vector_column, label_column, encoding, label_separator
        )
        old = open_model(Path(model), device, to_embed=bool(data), embeddings_url=embeddings_url)
        new, _ = operations.calibrate(
            old,
            operations.Data.of(data, **reading),
            unknown_label,
            reject_rate=reject_rate,
            max_error=max_error,
            confidence=confidence,
            class_max_error=by_class,
        )
        with destination.staging() as folder:
            write_model(new, folder)
    calibration, bound = new.calibration, new.calibration.bound
    if json:
        print(printable_json(calibration_summary(new.detector, old.calibration), 2))
    elif bound and calibration.bounds_labels:
        target = f"a target of {100 * bound.max_error:g}% wrong among the labels that it gives"
        common.print_lines([f"Saved {model}, with {target}"])
    elif bound and (traffic := calibration.traffic):
        routed, rate = traffic.routed / traffic.rows, f"{100 * bound.max_error:g}%"
        aim = "with at most" if is_guaranteed(calibration) else "with a target of"
        wrong = "wrong" if bound.against == "people" else f"unlike the teacher. {NOT_ACCURACY}"
        share = f"about {routed:.0%} of traffic, {aim} {rate} of that {wrong}"
        common.print_lines([f"Saved {model}. It routes {share}"])
    elif calibration.provisional is not None:
        common.print_lines([f"Saved {model}, which still has no guarantee"])
    else:
        common.print_lines([f"Saved {model} with a reject rate of {calibration.promised_rate:.2%}"])


def _class_share(pair: str) -> tuple[str, float]:
    """A class's own name may hold an equals sign."""
    name, _, share = pair.rpartition("=")
    if not name:
        raise InputError(f"--class-max-error takes CLASS=SHARE, such as fraud=0.01, not '{pair}'.")
    return name, common.share(share)
