"""grod serve"""

from functools import partial
from pathlib import Path
from typing import Annotated, Any

import typer

from grod._util.cores import keep_to_cpu_limit
from grod.cli import common
from grod.cli.common import Device, EmbeddingsUrl, Model, keep_memory_flat
from grod.errors import InputError, require_extra
from grod.serving.settings import MEGABYTE, Settings, Teaching, api_key_from_environment


def serve(
    model: Model,
    host: Annotated[
        str, typer.Option(help="The address to listen on; 0.0.0.0 admits other machines.")
    ] = "127.0.0.1",
    port: Annotated[
        int, typer.Option(min=0, max=65535, help="The port to listen on. 0 picks a free one.")
    ] = 8000,
    device: Device = None,
    embeddings_url: EmbeddingsUrl = None,
    max_body_mb: Annotated[
        int, typer.Option(min=1, help="The largest request body, in MiB. Larger ones get 413.")
    ] = Settings.max_body_bytes // MEGABYTE,
    max_inputs: Annotated[
        int, typer.Option(min=1, help="The most inputs in one request; more get 422.")
    ] = Settings.max_inputs,
    max_queue: Annotated[
        int, typer.Option(min=1, help="The most inputs waiting; further requests get 503.")
    ] = Settings.max_queue,
    log: Annotated[
        Path | None,
        typer.Option(metavar="FILE.jsonl", help="Record each input and its decision in this file."),
    ] = None,
    max_log_mb: Annotated[
        int,
        typer.Option(
            min=1,
            help="The most that the log and its images may take, in MiB. At that size, the older "
            "half is deleted.",
        ),
    ] = Settings.max_log_bytes // MEGABYTE,
    teacher: Annotated[str | None, common.TEACHER] = None,
    teacher_model: Annotated[str | None, common.TEACHER_MODEL] = None,
    max_error: Annotated[
        float | None,
        common.share_option(
            "The target for disagreement with the teacher, among the model's own answers. "
            "[default: 0.05]"
        ),
    ] = None,
    max_calls_per_hour: Annotated[
        int | None,
        typer.Option(
            min=1,
            help="The most calls to the teacher in any hour, checks included. Past it, the model "
            "answers alone. A restart begins the count again.",
        ),
    ] = None,
    teacher_timeout: Annotated[
        float | None,
        typer.Option(
            metavar="SECONDS", help="How long an answer waits for the teacher. [default: 10]"
        ),
    ] = None,
    learn: Annotated[
        bool, typer.Option("--learn", help="Update MODEL with the teacher's answers and feedback.")
    ] = False,
) -> None:
    """Answer predictions over HTTP. Set GROD_API_KEY to require a key.

    When MODEL's folder is replaced, the new model takes over without a restart. With --teacher,
    texts are sent there; set GROD_TEACHER_API_KEY if it needs a key.
    """
    packages = ("fastapi", "fastapi_offline", "uvicorn", "prometheus_client", "python_multipart")
    require_extra("serve", "grod serve", *packages)
    limits = {"max_error": max_error, "max_calls_per_hour": max_calls_per_hour}
    settings = Settings(
        max_body_bytes=max_body_mb * MEGABYTE,
        max_inputs=max_inputs,
        max_queue=max_queue,
        api_key=api_key_from_environment(),
        log=log,
        max_log_bytes=max_log_mb * MEGABYTE,
        teaching=_teaching(teacher, teacher_model, **limits, seconds=teacher_timeout),
        learn=learn,
    )
    if learn and not Path(model).expanduser().is_dir():
        raise InputError(f"--learn updates MODEL in place, and {model} is not a folder here.")
    keep_memory_flat()
    keep_to_cpu_limit()

    from grod.serving.reloading import ModelFolder
    from grod.serving.server import run_server
    from grod.storage.saved import locate, open_model

    # A teacher's checks, and the examples that it is shown, are in the model's bank.
    lean = not (teacher or learn)
    opener = partial(open_model, device=device, to_serve=lean, embeddings_url=embeddings_url)
    run_server(lambda: ModelFolder(locate(model), opener), settings, host, port)


def _teaching(url: str | None, name: str | None, **limits: Any) -> Teaching | None:
    given = {key: value for key, value in limits.items() if value is not None}
    if url is None and name is None and not given:
        return None
    if not (url and name):
        raise InputError(
            "Give both --teacher and --teacher-model. Without them, --max-error, "
            "--max-calls-per-hour and --teacher-timeout do not apply."
        )
    return Teaching(url, name, **given)
