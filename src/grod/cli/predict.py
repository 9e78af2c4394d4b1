"""`grod predict`"""

from __future__ import annotations

import sys
from collections import deque
from enum import StrEnum
from pathlib import Path
from typing import Annotated

import typer

from grod.cli import common
from grod.errors import InputError


class Format(StrEnum):
    table = "table"
    jsonl = "jsonl"
    csv = "csv"


FORMAT_OF_SUFFIX = {".csv": Format.csv, ".jsonl": Format.jsonl, ".json": Format.jsonl}


def predict(
    model: common.Model,
    data: Annotated[
        str | None,
        typer.Argument(
            metavar="[DATA]",
            help="A table, a file with one text a line, an image, a folder, an .npy file, or - "
            "for standard input.",
        ),
    ] = None,
    text: Annotated[
        list[str] | None, typer.Option(help="A text to decide on. Repeat it for several.")
    ] = None,
    format: Annotated[
        Format | None,
        typer.Option(
            help="table, jsonl or csv. [default: by the name given to -o, where .json means "
            "jsonl; otherwise table]"
        ),
    ] = None,
    output: Annotated[
        Path | None, typer.Option("-o", "--output", metavar="FILE", help="Write to this file.")
    ] = None,
    explain: Annotated[
        bool,
        typer.Option(
            "--explain",
            help="Add the top classes, the nearest training examples and the deciding words.",
        ),
    ] = False,
    text_column: common.TextColumn = None,
    vector_column: common.VectorColumn = None,
    encoding: common.Encoding = None,
    embeddings_url: common.EmbeddingsUrl = None,
    device: common.Device = None,
) -> None:
    """Give each input a label, or "unknown".

    It writes one entry for each row, in order, as it goes. An unusable row gets an entry with an
    error. -o refuses to write over the input, or inside the model or the input folder. A run that
    fails or is stopped leaves an existing file as it was.
    """
    if data is not None and text:
        raise InputError("Give DATA or --text, not both.")
    if data is None and not text:
        if sys.stdin is None or sys.stdin.isatty():
            raise InputError("There is nothing to predict. Give DATA or --text.")
        data = "-"
    common.refuse_shared_stdin(data)
    common.keep_memory_flat()

    from grod.cli.writers import open_output, write_predictions
    from grod.data import MODALITIES, records_from_inputs, stream_records
    from grod.storage.saved import open_model

    predictor = open_model(model, device, under_torchrun=True, embeddings_url=embeddings_url)
    if data is not None:
        records = stream_records(
            data,
            predictor.modality,
            text_column=text_column,
            vector_column=vector_column,
            encoding=encoding,
            prefer=predictor.columns[0],
        )
    elif (kind := MODALITIES[predictor.modality]).has_words:
        records = records_from_inputs(text, kind.name)
    else:
        raise InputError(f"{model} classifies {kind.plural}, so give it DATA, not --text.")
    pairs = predictor.stream(records, explain=explain)
    if not common.is_first_process():
        deque(pairs, maxlen=0)
        return
    chosen = format or FORMAT_OF_SUFFIX.get(output.suffix.lower() if output else "", Format.table)
    with open_output(output, [Path(name) for name in (model, data) if name]) as out:
        write_predictions(pairs, chosen.value, out)
