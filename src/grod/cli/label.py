"""`grod label`"""

from __future__ import annotations

import csv
import logging
from collections.abc import Sequence
from contextlib import ExitStack
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, TextIO

import typer

from grod._util.terminal import printable_json
from grod.cli import common
from grod.errors import InputError

if TYPE_CHECKING:
    from grod.data import Record
    from grod.teacher.labelling import Labelled

log = logging.getLogger(__name__)


def label(
    model: common.Model,
    data: Annotated[
        str,
        typer.Argument(
            metavar="DATA", help="A table, a file with one text a line, or - for standard input."
        ),
    ],
    output: Annotated[
        Path, typer.Option("-o", "--output", metavar="LABELLED.csv", help="Write the rows here.")
    ],
    teacher: Annotated[str, common.TEACHER],
    teacher_model: Annotated[str, common.TEACHER_MODEL],
    max_error: Annotated[
        float,
        common.share_option(
            "The target for disagreement with the teacher, on the rows that the model labels."
        ),
    ] = 0.05,
    max_calls: Annotated[
        int | None,
        typer.Option(
            min=1,
            help="Stop after this many calls, and label the rest where the model is sure. The "
            "same command then goes on.",
        ),
    ] = None,
    learn: Annotated[
        bool,
        typer.Option(
            "--learn",
            help="Save what was learnt to MODEL. Its threshold is then set for --max-error on "
            "the teacher's checks, unless it was calibrated on people's labels.",
        ),
    ] = False,
    json: Annotated[bool, typer.Option("--json", help="Print JSON.")] = False,
    text_column: common.TextColumn = None,
    encoding: common.Encoding = None,
    embeddings_url: common.EmbeddingsUrl = None,
    device: common.Device = None,
) -> None:
    """Label texts as a language model would, with as few calls to it as possible.

    Texts are sent to --teacher. Set GROD_TEACHER_API_KEY if it needs a key. After an interruption,
    the same command resumes.

    A call that is rate-limited, finds the teacher down or takes over 120 seconds is tried five more
    times. A refusal, or an answer that is no class, is not learnt, and the command stops if the
    first 20 answers are all like that.
    """
    if output.suffix.lower() != ".csv":
        raise InputError(f"-o writes CSV, so its name must end in .csv: {output}")
    common.keep_memory_flat()

    from grod.cli.writers import check_unprotected, open_output
    from grod.data import stream_records
    from grod.storage.destination import claim
    from grod.storage.saved import kind_of_folder, open_model, write_model
    from grod.teacher.asking import Asker, open_journal
    from grod.teacher.chat import teacher_from
    from grod.teacher.labelling import label_records

    chat, protected = teacher_from(teacher, teacher_model), [Path(model), Path(data)]
    check_unprotected(output, protected)
    kept = output.with_name(f"{output.name}.answers")
    with ExitStack() as stack:
        if learn:
            writing = claim(model, overwrite=True, kind=kind_of_folder(model))
            destination = stack.enter_context(writing)
        student = open_model(model, device, embeddings_url=embeddings_url)
        asker = Asker(chat, stack.enter_context(open_journal(kept)), max_calls)
        reading = {"text_column": text_column, "encoding": encoding, "prefer": student.columns[0]}
        records = stream_records(data, "text", **reading)  # type: ignore[arg-type]
        done = label_records(student, records, asker, max_error, data)
        with open_output(output, protected) as out:
            _write(done.records, done, out)
        lines = [*done.describe(), f"Saved the labels to {output}."]
        if learn and done.lessons:
            with destination.staging() as folder:
                write_model(done.learnt(), folder)
            lines.append(f"Saved what was learnt to {model}.")
        if done.is_complete:
            kept.unlink()
    if json:
        for line in lines:
            log.info(line)
    common.print_lines([printable_json(done.summary())] if json else lines)


def _write(records: Sequence[Record], done: Labelled, out: TextIO) -> None:
    from grod.cli.writers import csv_cell, own_cells, renamed

    rows = [*map(own_cells, records)]
    names = list(dict.fromkeys(name for cells in rows for name in cells))
    # The readers know these two in any letter case.
    ours = {"label", "origin"}
    clashing = ours | {name for name in names if name.strip().lower() in ours}
    writer = csv.writer(out)
    writer.writerow(map(csv_cell, [*renamed(names, clashing), "label", "origin"]))
    for cells, *answer in zip(rows, done.labels, done.origins, strict=True):
        writer.writerow(map(csv_cell, [*map(cells.get, names), *answer]))
