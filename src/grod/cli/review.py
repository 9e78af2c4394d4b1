"""`grod review`"""

from __future__ import annotations

from pathlib import Path
from typing import Annotated

import typer

from grod._util.cores import keep_to_cpu_limit
from grod.cli import common
from grod.errors import InputError, require_extra


def review(
    model: Annotated[
        str, typer.Argument(metavar="MODEL", help="A model or an export, changed when you apply.")
    ],
    data: Annotated[
        str, typer.Argument(metavar="DATA", help="Real traffic, such as the log of grod serve.")
    ],
    output: Annotated[
        Path,
        typer.Option(
            "-o",
            "--output",
            metavar="LABELS.csv",
            help="Where labels go. A review resumes from it.",
        ),
    ],
    port: Annotated[int, typer.Option(min=0, max=65535, help="0 picks a free port.")] = 8001,
    text_column: common.TextColumn = None,
    vector_column: common.VectorColumn = None,
    encoding: common.Encoding = None,
    embeddings_url: common.EmbeddingsUrl = None,
    device: common.Device = None,
) -> None:
    """Label real traffic on a local page, and teach the model with it."""
    require_extra(
        "serve", "grod review", "fastapi", "uvicorn", "prometheus_client", "python_multipart"
    )
    common.keep_memory_flat()
    keep_to_cpu_limit()

    from grod.cli.writers import check_unprotected

    folder, source = Path(model).expanduser(), Path(data).expanduser()
    check_unprotected(output, [folder, source])
    if output.suffix.lower() != ".csv":
        raise InputError(f"Labels are written as CSV, so the name {output} must end in .csv.")

    from grod.review.opening import open_session, run_review

    reading = {"text_column": text_column, "vector_column": vector_column, "encoding": encoding}
    run_review(open_session(folder, data, output, device, embeddings_url, **reading), port)
