"""`grod train`"""

from __future__ import annotations

import logging
from contextlib import nullcontext
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from grod.cli import common
from grod.cli.options import with_options
from grod.errors import InputError
from grod.options import Options

if TYPE_CHECKING:
    from grod.storage.destination import Destination

log = logging.getLogger(__name__)


@with_options()
def train(
    output: Annotated[
        Path, typer.Option("-o", "--output", metavar="MODEL", help="The folder to write.")
    ],
    data: Annotated[
        list[str] | None,
        typer.Argument(metavar="[DATA...]", help=f"{common.DATA_HELP} Several are joined."),
    ] = None,
    classes: Annotated[
        str | None,
        typer.Option(
            metavar="FILE",
            help="A table of 'label' and, optionally, 'description'. With it, DATA is optional.",
        ),
    ] = None,
    unlabelled: Annotated[
        str | None,
        typer.Option(
            metavar="DATA",
            help="Raw texts, which improve the classes that have under 10 labelled rows.",
        ),
    ] = None,
    *,
    options: Options,
    val: common.Validation = None,
    outliers: common.Outliers = None,
    text_column: common.TextColumn = None,
    vector_column: common.VectorColumn = None,
    label_column: common.LabelColumn = None,
    label_separator: common.LabelSeparator = None,
    encoding: common.Encoding = None,
    embeddings_url: common.EmbeddingsUrl = None,
    resume: Annotated[bool, typer.Option("--resume", help="Continue an interrupted run.")] = False,
    overwrite: Annotated[
        bool, typer.Option("--overwrite", help="Replace the model that is in the folder.")
    ] = False,
) -> None:
    """Train a classifier that can say "unknown".

    It prints the defaults that it chose. It ends with the accuracy and the weakest classes, on rows
    that the model did not learn from, and with what the threshold promises.

    To use several devices or machines, start it as `torchrun --nproc-per-node 4 -m grod train ...`.
    Every machine needs the data at the same path, and --resume needs a shared file system. The
    commands update, predict and evaluate divide their rows under torchrun too.
    """
    from grod.storage.destination import claim

    writing = claim(output, overwrite=overwrite) if common.is_first_process() else nullcontext()
    with writing as destination:
        reading = common.reading(
            text_column, vector_column, label_column, encoding, label_separator
        )
        common.refuse_shared_stdin(*data or [], classes, unlabelled, val, outliers)
        sets = None
        if data and classes is None and unlabelled is None:
            sets = common.read_training_data(data, val, outliers, options, reading)

        from grod import operations
        from grod.detector.calibration import Calibration
        from grod.embedders import Access
        from grod.model.summary import describe_quality
        from grod.storage.replacing import warn_of_replacing
        from grod.storage.saved import write_model

        warn_of_replacing(output, Calibration([], options.reject_rate))
        own = None if destination is None else _workspace(destination, resume, overwrite)
        access = Access(embeddings_url=embeddings_url)
        try:
            if sets is not None:
                model = operations.train(sets, options, access, own)
            else:
                held, unknown = (operations.Data.of(x, encoding=encoding) for x in (val, outliers))
                given, pool = (
                    operations.Data(data or [], None, reading),
                    operations.Data.of(unlabelled),
                )
                model, _ = operations.train_from_classes(
                    given, held, unknown, classes, pool, options, access, own
                )
        except KeyboardInterrupt:
            log.warning("Interrupted. Repeat the command with --resume to continue.")
            raise
        if destination is not None:
            with destination.staging() as folder:
                write_model(model, folder)
            common.print_lines([f"Saved a model of {len(model.labels)} classes to {output}"])
            for line in describe_quality(model.detector):
                log.info(line)


def _workspace(destination: Destination, resume: bool, overwrite: bool) -> Path:
    """The folder for checkpoints, holding one only if this run is to continue from it."""
    from grod.training import CHECKPOINT_FILE

    checkpoint = destination.workspace / CHECKPOINT_FILE
    if resume and not checkpoint.exists():
        log.info("There is no checkpoint to resume from, so training starts from the beginning.")
    if not resume and checkpoint.exists():
        if not overwrite:
            raise InputError(
                f"{destination.workspace} holds an interrupted run. Pass --resume to continue it, "
                "or --overwrite to start again."
            )
        checkpoint.unlink()
    return destination.workspace
