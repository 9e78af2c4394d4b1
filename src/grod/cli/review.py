"""`grod review`"""

from __future__ import annotations

from functools import partial
from pathlib import Path
from typing import Annotated, Any

import typer

from grod._util.cores import keep_to_cpu_limit
from grod.cli import common
from grod.errors import InputError, require_extra


def review(
    paths: Annotated[
        list[str],
        typer.Argument(
            metavar="[MODEL] DATA",
            help="A model or an export, which is changed when you apply, and real traffic, such "
            "as the log of grod serve. With --model-out, only DATA.",
        ),
    ],
    output: Annotated[
        Path | None,
        typer.Option(
            "-o",
            "--output",
            metavar="LABELS.csv",
            help="Where labels go. A review resumes from it. [default: MODEL-labels.csv]",
        ),
    ] = None,
    model_out: Annotated[
        Path | None,
        typer.Option(metavar="MODEL", help="Start with no model, and save one to this folder."),
    ] = None,
    port: Annotated[
        int, typer.Option(min=0, max=65535, help="The port to listen on. 0 picks a free one.")
    ] = 8001,
    text_column: common.TextColumn = None,
    vector_column: common.VectorColumn = None,
    encoding: common.Encoding = None,
    backbone: Annotated[
        str | None,
        typer.Option(help="With --model-out, what embeds the inputs. [default: by data]"),
    ] = None,
    multi_label: Annotated[
        bool, typer.Option("--multi-label", help="With --model-out, allow several labels a row.")
    ] = False,
    embeddings_url: common.EmbeddingsUrl = None,
    device: common.Device = None,
) -> None:
    """Search and label real traffic on a local page, and teach a model with it, or make one."""
    require_extra(
        "serve", "grod review", "fastapi", "uvicorn", "prometheus_client", "python_multipart"
    )
    common.keep_memory_flat()
    keep_to_cpu_limit()

    from grod.cli.writers import check_unprotected

    folder, data = _model_and_data(paths, model_out, bool(backbone or multi_label))
    output = output or folder.resolve().with_name(f"{folder.resolve().name}-labels.csv")
    check_unprotected(output, [folder, Path(data).expanduser()])
    if output.suffix.lower() != ".csv":
        raise InputError(f"Labels are written as CSV, so the name {output} must end in .csv.")

    from grod.review.opening import open_founding, open_session, run_review

    given: dict[str, Any] = {"device": device, "embeddings_url": embeddings_url}
    given |= {"text_column": text_column, "vector_column": vector_column, "encoding": encoding}
    if model_out is None:
        return run_review(open_session(folder, data, output, **given), port)

    from grod.embedders import Access
    from grod.options import FROZEN, Options
    from grod.training.starting import frozen_embedder

    # The model keeps its examples, so that a later review can show them.
    options = Options(
        backbone=backbone, device=device, method=FROZEN, multi_label=multi_label, keep_examples=True
    )
    access = Access(embeddings_url=embeddings_url)
    embedder_for = partial(frozen_embedder, options=options, access=access)
    return run_review(open_founding(folder, data, output, embedder_for, **given), port)


def _model_and_data(paths: list[str], model_out: Path | None, founds: bool) -> tuple[Path, str]:
    """`founds` says that an option was given which only a new model can take."""
    from grod.storage.manifest import is_grod_folder

    if len(paths) > 2:
        raise InputError(f"review takes MODEL and DATA, or DATA, but was given {len(paths)} names.")
    if len(paths) == 2:
        if model_out is not None or founds:
            raise InputError(
                "--model-out, --backbone and --multi-label are for starting with no model, so "
                "leave out MODEL or them."
            )
        return Path(paths[0]).expanduser(), paths[1]
    if is_grod_folder(Path(paths[0]).expanduser()):
        raise InputError(f"{paths[0]} is a model. Give the DATA to review after it.")
    if model_out is None:
        raise InputError(
            "Give a MODEL before DATA, or start with none and name the new one with --model-out."
        )
    return model_out.expanduser(), paths[0]
