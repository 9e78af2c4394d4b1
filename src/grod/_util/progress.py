"""Notices and progress bars on standard error."""

from __future__ import annotations

import logging
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from datetime import timedelta

from grod._util.terminal import printable

log = logging.getLogger("grod")

SECONDS_BETWEEN_LINES = 30


class _Notices(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        prefix = "Warning: " if record.levelno >= logging.WARNING else ""
        lines = [prefix + record.getMessage()]
        if record.exc_info:
            lines += logging.Formatter().formatException(record.exc_info).splitlines()
        # Looked up each time, because a live progress bar redirects the stream.
        with suppress(OSError, ValueError):  # A closed stream must not stop the work.
            print(*map(printable, lines), sep="\n", file=sys.stderr, flush=True)


@contextmanager
def notices(enabled: bool = True) -> Iterator[None]:
    """Print the library's notices and show its progress bars while the block runs."""
    if enabled and any(isinstance(handler, _Notices) for handler in log.handlers):
        yield
        return
    # With no handler at all, Python itself would print the warnings.
    handler, level = _Notices() if enabled else logging.NullHandler(), log.level
    log.addHandler(handler)
    log.setLevel(logging.INFO if enabled else level)
    try:
        yield
    finally:
        log.removeHandler(handler)
        log.setLevel(level)


@contextmanager
def progress(title: str, total: int, done: int = 0) -> Iterator[Callable[[int], None]]:
    """Yield a function that advances a bar. Off a terminal, it logs a line now and then."""
    if not (log.isEnabledFor(logging.INFO) and sys.stderr.isatty()):
        yield _Lines(title, total, done).advance
        return
    from rich.console import Console
    from rich.progress import Progress

    with Progress(console=Console(stderr=True), transient=True, redirect_stdout=False) as bar:
        task = bar.add_task(title, total=total, completed=done)
        yield lambda amount: bar.advance(task, amount)


class _Lines:
    def __init__(self, title: str, total: int, done: int) -> None:
        self.title, self.total, self.done, self.done_at_start = title, total, done, done
        self.started = self.last_line = time.monotonic()

    def advance(self, amount: int) -> None:
        self.done += amount
        now = time.monotonic()
        if now - self.last_line >= SECONDS_BETWEEN_LINES and self.done < self.total:
            self.last_line = now
            pace = (now - self.started) / (self.done - self.done_at_start)
            left = timedelta(seconds=round(pace * (self.total - self.done)))
            log.info(f"{self.title}: {self.done / self.total:.0%}, {left} left")
