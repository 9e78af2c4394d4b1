"""`grod update`"""

from __future__ import annotations

from contextlib import nullcontext
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from grod.cli import common
from grod.errors import InputError

if TYPE_CHECKING:
    from grod.storage.destination import Destination


def update(
    model: Annotated[
        str, typer.Argument(metavar="MODEL", help="A model or export, changed in place without -o.")
    ],
    data: Annotated[
        list[str] | None,
        typer.Argument(
            metavar="[DATA...]", help="Labelled examples. One that the model has is relabelled."
        ),
    ] = None,
    unknown_label: common.UnknownLabel = None,
    remove_class: Annotated[
        list[str] | None, typer.Option(metavar="CLASS", help="Drop a class and its examples.")
    ] = None,
    rename_class: Annotated[
        list[str] | None,
        typer.Option(metavar="OLD=NEW", help="Rename a class, or merge it into another."),
    ] = None,
    fine_tune: Annotated[
        bool,
        typer.Option(
            "--fine-tune",
            help="Then train the encoder with GROD on all that the model has. It needs a model "
            "that was trained with --keep-examples.",
        ),
    ] = False,
    output: Annotated[
        Path | None,
        typer.Option("-o", "--output", metavar="NEW", help="Write here, and leave MODEL as it is."),
    ] = None,
    overwrite: Annotated[
        bool, typer.Option("--overwrite", help="Replace the model that is in NEW.")
    ] = False,
    text_column: common.TextColumn = None,
    vector_column: common.VectorColumn = None,
    label_column: common.LabelColumn = None,
    label_separator: common.LabelSeparator = None,
    encoding: common.Encoding = None,
    embeddings_url: common.EmbeddingsUrl = None,
    device: common.Device = None,
) -> None:
    """Add examples, classes or real unknowns to a model, or remove and rename classes.

    Classes are removed first, then renamed, and then DATA is added. New classes take the indices
    after the old ones. A label that differs from a class only in case or spaces is taken as that
    class, with a warning. The threshold is set again for the same target.

    If --fine-tune is interrupted, MODEL stays as it was, and the same command continues the run.
    """
    from grod import operations
    from grod.model.summary import describe_quality
    from grod.storage.destination import claim
    from grod.storage.replacing import warn_of_replacing
    from grod.storage.saved import kind_of_folder, open_model, write_model

    target = output or Path(model)
    common.refuse_shared_stdin(*data or [])
    writing = claim(target, overwrite=overwrite or output is None, kind=kind_of_folder(model))
    with writing if common.is_first_process() else nullcontext() as destination:
        old = open_model(model, device, under_torchrun=True, embeddings_url=embeddings_url)
        reading = common.reading(
            text_column, vector_column, label_column, encoding, label_separator
        )
        rename = dict(_renaming(pair, old.labels) for pair in rename_class or [])
        new, changes, _ = operations.update(
            old,
            operations.Data(data or [], None, reading),
            unknown_label,
            remove_class or [],
            rename,
            fine_tune,
            _workspace(destination) if fine_tune and destination else None,
        )
        common.wait_for_all_processes()  # None may still be reading the folder.
        if destination is not None:
            if output is not None:
                warn_of_replacing(output, new.calibration)
            with destination.staging() as folder:
                write_model(new, folder)
            saved = f"Saved a model of {len(new.labels)} classes to {target}"
            common.print_lines([*changes.describe(), saved, *describe_quality(new.detector)])


def _workspace(destination: Destination) -> Path:
    """It is cleared at the end, so it must hold no other command's run."""
    from grod.training import CHECKPOINT_FILE

    if (destination.workspace / CHECKPOINT_FILE).exists():
        raise InputError(
            f"{destination.workspace} holds an interrupted run of train. Finish that with "
            "--resume, or delete the folder."
        )
    return destination.workspace


def _renaming(pair: str, labels: list[str]) -> tuple[str, str]:
    """A class's own name may hold an equals sign."""
    splits = [(pair[:i], pair[i + 1 :]) for i, mark in enumerate(pair) if mark == "="]
    if not splits:
        raise InputError(f"--rename-class takes OLD=NEW, not '{pair}'.")
    return next((each for each in splits if each[0] in labels), splits[0])
