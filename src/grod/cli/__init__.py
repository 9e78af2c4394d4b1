"""The `grod` command. Each subcommand parses, calls and prints, and imports what it needs late."""

from __future__ import annotations

import io
import logging
import signal
import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Annotated

import typer

from grod import __version__
from grod._util.progress import notices
from grod._util.terminal import printable
from grod.cli.audit import audit
from grod.cli.calibrate import calibrate
from grod.cli.common import is_first_process, leave_process_group_at_exit
from grod.cli.compare import compare
from grod.cli.diff import diff
from grod.cli.discover import discover
from grod.cli.evaluate import evaluate
from grod.cli.export import export
from grod.cli.inspect import inspect
from grod.cli.json_keys import CommandWithKeys
from grod.cli.label import label
from grod.cli.predict import predict
from grod.cli.reproduce import reproduce
from grod.cli.review import review
from grod.cli.serve import serve
from grod.cli.train import train
from grod.cli.update import update
from grod.errors import GrodError, InputError, naming_missing_packages, options_as_flags

COMMANDS = (
    train,
    update,
    predict,
    label,
    evaluate,
    inspect,
    compare,
    calibrate,
    audit,
    discover,
    diff,
    export,
    serve,
    review,
    reproduce,
)

# Plain help, because importing Rich would double the time of `grod --help`.
app = typer.Typer(
    add_completion=False,
    no_args_is_help=True,
    rich_markup_mode=None,
    pretty_exceptions_enable=False,
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100},
)
for command in COMMANDS:
    app.command(cls=CommandWithKeys)(command)


def _print_version(wanted: bool) -> None:
    if wanted:
        print(f"grod {__version__}")
        raise typer.Exit


@app.callback()
def _grod(
    version: Annotated[
        bool, typer.Option("--version", callback=_print_version, help="Print the version.")
    ] = False,
) -> None:
    """Turn a pretrained transformer into a classifier that can also say "unknown".

    Results go to standard output, and progress and warnings to standard error. The exit status is 0
    on success, 2 for bad input or usage, and 1 otherwise. A SHARE is written as 0.1 or 10%.
    """


@contextmanager
def _terminating_like_ctrl_c() -> Iterator[None]:
    """Let SIGTERM unwind the command, so that it removes what it has half written."""
    if threading.current_thread() is not threading.main_thread():  # Only that one gets signals.
        yield
        return
    before = signal.signal(signal.SIGTERM, signal.default_int_handler)
    try:
        yield
    finally:
        signal.signal(signal.SIGTERM, before)


def main(arguments: list[str] | None = None) -> None:
    """Exit with 0 on success, 2 for bad input or usage, and 1 otherwise."""
    if not is_first_process():
        logging.getLogger("grod").addHandler(logging.NullHandler())
    if isinstance(sys.stdout, io.TextIOWrapper):  # Windows gives a pipe or a file a code page.
        sys.stdout.reconfigure(encoding="utf-8", errors="backslashreplace")
    try:
        with (
            notices(is_first_process()),
            options_as_flags(),
            naming_missing_packages(),
            _terminating_like_ctrl_c(),
        ):
            app(arguments, prog_name="grod")
    except GrodError as error:
        print(f"Error: {printable(str(error))}", file=sys.stderr)
        sys.exit(2 if isinstance(error, InputError) else 1)
    except OSError as error:  # Such as a full disk under standard output.
        print(f"Error: {printable(str(error))}", file=sys.stderr)
        sys.exit(1)
    except SystemExit as stop:  # Typer answers Ctrl-C with 130.
        if not stop.code:
            leave_process_group_at_exit()
        sys.exit(stop.code if stop.code in (0, 2, None) else 1)
