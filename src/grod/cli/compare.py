"""`grod compare`"""

from __future__ import annotations

import logging
from pathlib import Path
from typing import Annotated

import typer

from grod.cli import common
from grod.cli.options import with_options
from grod.errors import InputError
from grod.options import Options

log = logging.getLogger(__name__)


@with_options(
    *("backbone", "epochs", "batch_size", "lr", "device", "train_layers", "precision"),
    *("max_length", "image_size", "pooling", "revision", "unknown_label", "raw_text"),
)
def compare(
    train: Annotated[str, typer.Argument(metavar="TRAIN", help=common.DATA_HELP)],
    test: Annotated[str, typer.Option("--test", metavar="TEST", help="Labelled known inputs.")],
    output: Annotated[
        Path,
        typer.Option("-o", "--output", metavar="DIR", help="The folder for runs and results."),
    ],
    options: Options,
    ood: common.Ood = None,
    methods: Annotated[
        str | None,
        typer.Option(
            metavar="A,B",
            help="Methods to set against ce and frozen, which always run, or all. "
            "[default: grod, logitnorm, and oe if there are outliers]",
        ),
    ] = None,
    scores: Annotated[
        str | None,
        typer.Option(
            metavar="A,B",
            help="Scores to run on each, auto or all. [default: all but odin and godin]",
        ),
    ] = None,
    seeds: Annotated[
        int, typer.Option(metavar="N", help="Runs of each method, with the seeds 0 to N − 1.")
    ] = 3,
    val: common.Validation = None,
    text_column: common.TextColumn = None,
    label_column: common.LabelColumn = None,
    encoding: common.Encoding = None,
    outliers: common.Outliers = None,
) -> None:
    """Find which method and score suit your data.

    Without --ood, some classes are held out as unknowns. Repeat the command to resume it, or to add
    methods, scores, seeds or sets of unknowns: no finished run is trained again.

    The training options apply to every run, and nothing is tuned for any method or score. DIR is
    refused if it holds other files, if another comparison is running in it, or if its runs had
    other data, other training options, another kind of device or another version of grod.
    """
    from grod.cli.writers import check_unprotected
    from grod.data.reading import MultiLabelData
    from grod.operations import Data, read_unknowns
    from grod.studies.folder import open_folder

    if common.under_torchrun():
        raise InputError("grod compare runs in one process. Start it without torchrun.")
    sources = common.named_data(ood)
    inputs = (train, test, val, outliers, options.backbone, *sources.values())
    check_unprotected(output, [Path(name) for name in inputs if name])
    with open_folder(output) as folder:
        reading = common.reading(text_column, None, label_column, encoding)
        try:
            known, *others = common.read_training_data([train], val, outliers, options, reading)
        except MultiLabelData as error:
            raise InputError(
                "grod compare needs one label a row, and this is multi-label data. Use grod train "
                "--multi-label and grod evaluate."
            ) from error
        if known.modality not in ("text", "image"):
            raise InputError(
                f"grod compare fine-tunes a backbone on texts or images, and {known.source} holds "
                f"{known.modality}s. Use grod train and grod evaluate, or grod.scores in Python."
            )
        tested = Data.of(test, encoding=encoding).read(known)
        unknown = read_unknowns(sources, tested, encoding)

        from grod._util.processes import ProcessGroup
        from grod.studies.compare.data import StudyData
        from grod.studies.compare.files import save_results
        from grod.studies.compare.plan import Plan
        from grod.studies.compare.sections import sections
        from grod.studies.compare.study import Study
        from grod.studies.formats import as_text

        has_outliers = outliers is not None or options.unknown_label is not None
        plan = Plan.make(_names(methods), _names(scores), seeds, options, has_outliers)
        study = Study(
            StudyData(known, tested, unknown, *others),
            plan,
            folder,
            ProcessGroup.join(options.device),
        )
        try:
            results = study.complete()
        except KeyboardInterrupt:
            log.warning("Interrupted. Repeat the command to continue.")
            raise typer.Exit(1) from None
        log.info(f"Saved {', '.join(save_results(study, results))} in {output}.")
    print(as_text(sections(results)))


def _names(listed: str | None) -> list[str] | None:
    return None if listed is None else listed.replace(",", " ").split()
