"""Flags and parsing that several commands share."""

from __future__ import annotations

import atexit
import os
import sys
from collections.abc import Iterable
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from grod._util.terminal import printable
from grod.errors import InputError

if TYPE_CHECKING:
    from grod.data import Examples
    from grod.options import Options

DATA_HELP = "A table, a folder of class folders, hf:NAME, or - for standard input."

Model = Annotated[
    str, typer.Argument(metavar="MODEL", help="A model folder, an export, or a hub name.")
]
TextColumn = Annotated[
    list[str] | None,
    typer.Option(
        metavar="COLUMN",
        help="The column of texts or images: a name, or a position from 0. Repeat it to join "
        "several.",
    ),
]
VectorColumn = Annotated[
    str | None,
    typer.Option(metavar="COLUMN", help="The column of vectors: a name, or a position from 0."),
]
EmbeddingsUrl = Annotated[
    str | None,
    typer.Option(
        metavar="URL",
        help="The base of an OpenAI-compatible API that embeds the texts. It is never stored.",
    ),
]
TEACHER = typer.Option(
    metavar="URL",
    help="The base of an OpenAI-compatible API whose language model is sent texts to label.",
)
TEACHER_MODEL = typer.Option(metavar="NAME", help="The name of the language model at --teacher.")
Encoding = Annotated[
    str | None,
    typer.Option(metavar="NAME", help="The files' encoding, such as cp1252. [default: detected]"),
]
LabelColumn = Annotated[
    str | None,
    typer.Option(metavar="COLUMN", help="The column of labels: a name, or a position from 0."),
]
LabelSeparator = Annotated[
    str | None,
    typer.Option(
        metavar="S", help="What separates several labels in one cell. [default: detected]"
    ),
]
MultiLabel = Annotated[
    bool, typer.Option("--multi-label", help="Read any number of labels for each input.")
]
Device = Annotated[
    str | None, typer.Option(help="cpu, cuda or mps. [default: cuda, else mps, else cpu]")
]
Ood = Annotated[
    list[str] | None,
    typer.Option(metavar="NAME=DATA", help="A set of unknown inputs. Repeat it for several."),
]
Validation = Annotated[
    str | None,
    typer.Option(
        metavar="DATA",
        help="Known data to set the threshold, and to choose the checkpoint in fine-tuning.",
    ),
]
Outliers = Annotated[
    str | None,
    typer.Option(
        metavar="DATA", help="Real unknown inputs to learn from. They never set the threshold."
    ),
]
UnknownLabel = Annotated[
    str | None,
    typer.Option(
        metavar="LABEL",
        help="The label that marks unknown inputs in the data. It does not become a class.",
    ),
]


def share(text: str | float) -> float:
    """A fraction, which may be typed as a percentage."""
    typed = str(text).strip()
    try:
        return float(f"{typed[:-1].strip()}e-2" if typed.endswith("%") else typed)
    except ValueError:
        raise typer.BadParameter(f"{typed!r} is not a share such as 0.1 or 10%.") from None


def share_option(help: str) -> Any:
    return typer.Option(parser=share, metavar="SHARE", help=help)


def is_first_process() -> bool:
    """Under `torchrun`, only the first process prints and writes."""
    return os.environ.get("RANK", "0") == "0" or not under_torchrun()


def under_torchrun() -> bool:
    return os.environ.get("WORLD_SIZE", "1") != "1"


def leave_process_group_at_exit() -> None:
    """A process group that outlives the interpreter can abort it, and `torchrun` then kills all.

    Only for a command that succeeded: after a failure, leaving could wait for the others.
    """

    def leave() -> None:
        distributed = sys.modules.get("torch.distributed")
        if distributed is not None and distributed.is_initialized():
            distributed.destroy_process_group()

    if under_torchrun():
        atexit.register(leave)


def keep_memory_flat() -> None:
    """oneDNN keeps a kernel for each of 1,024 shapes, and nearly every packed batch has a new one.

    It reads this setting when it first runs.
    """
    os.environ.setdefault("ONEDNN_PRIMITIVE_CACHE_CAPACITY", "8")


def refuse_shared_stdin(*sources: str | None) -> None:
    if "-" in sources and under_torchrun():
        raise InputError("Several processes cannot share standard input. Pass a file instead.")


def wait_for_all_processes() -> None:
    if under_torchrun():
        sys.modules["torch.distributed"].barrier()


def print_lines(lines: Iterable[str]) -> None:
    print("\n".join(map(printable, lines)), flush=True)


def reading(
    text_column: list[str] | None,
    vector_column: str | None,
    label_column: str | None,
    encoding: str | None,
    label_separator: str | None = None,
) -> dict[str, Any]:
    """The options that say how to read a command's data, by name."""
    return locals()


def read_training_data(
    data: list[str],
    validation: str | None,
    outliers: str | None,
    options: Options,
    reading: dict[str, Any],
) -> tuple[Examples, Examples | None, Examples | None]:
    from grod.operations import Data, read_for_training

    refuse_shared_stdin(*data, validation, outliers)
    held, unknown = (Data.of(each, encoding=reading["encoding"]) for each in (validation, outliers))
    return read_for_training(Data(data, None, reading), held, unknown, options)


def named_data(pairs: list[str] | None) -> dict[str, str]:
    """Parse --ood. A bare path is named after its file."""
    named: dict[str, str] = {}
    for pair in pairs or []:
        name, separator, source = pair.partition("=")
        if not separator or os.path.exists(pair):
            name, source = Path(pair).stem, pair
        if not name or not source:
            raise InputError(f"--ood takes NAME=DATA, not '{pair}'.")
        if name in named:
            raise InputError(f"--ood names '{name}' twice. Give each set its own NAME=DATA.")
        named[name] = source
    return named
