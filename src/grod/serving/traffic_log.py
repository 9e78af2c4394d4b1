"""Record decisions from a thread of their own, so that the disk never holds up a request."""

import logging
import sys
import threading
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from concurrent.futures import Future
from contextlib import closing, contextmanager
from datetime import UTC, datetime
from functools import partial
from pathlib import Path
from queue import SimpleQueue
from typing import Any

from grod._util.disk.atomic import locked, reporting_unwritable
from grod.data import Record
from grod.data.origins import FEEDBACK
from grod.model import Prediction
from grod.model.prediction import routed_label
from grod.serving.log_file import Entry, Given, Line, LogFile
from grod.serving.settings import MEGABYTE
from grod.serving.wire import Wire

log = logging.getLogger(__name__)

MAX_WAITING_BYTES = 64 * MEGABYTE
ENTRY_BYTES = 200  # about what an entry takes besides its input
CLOSING_SECONDS = 10


class TrafficLog:
    """What cannot be written is dropped and counted. `write` returns how many entries it kept."""

    def __init__(
        self,
        write: Callable[[Sequence[Line]], int],
        wire: Wire,
        find: Callable[[Collection[str]], dict[str, Any]] = lambda _: {},
    ) -> None:
        self.written = self.dropped = self._waiting_bytes = 0
        self._write, self._wire, self._find = write, wire, find
        self._waiting: SimpleQueue[Callable[[], None] | None] = SimpleQueue()
        self._losing = False
        self._counting = threading.Lock()
        # A daemon, so that a disk that hangs cannot keep the process alive.
        self._thread = threading.Thread(target=self._work, name="grod-log", daemon=True)
        self._thread.start()

    def record(self, decided: Iterable[tuple[str, Record, Prediction]], model: str) -> None:
        """Queue the usable inputs, each with its id. The others would not be valid data."""
        time, logged = _now(), self._wire.logged
        self._queue(
            [
                Entry(time, id, model, logged(record.input), routed_label(p), p.best_guess, p.also)
                for id, record, p in decided
                if not p.error
            ]
        )

    def record_label(self, id: str, text: str, label: str, origin: str) -> None:
        self._queue([Given(_now(), id, text, label, origin)])

    def feedback(self, labels: Mapping[str, str]) -> Future[list[Given]]:
        """It takes its turn after the lines that are waiting, which may be those that it is for."""
        done: Future[list[Given]] = Future()
        self._waiting.put(partial(self._write_feedback, labels, done))
        return done

    def _queue(self, entries: Sequence[Line]) -> None:
        size = sum(sys.getsizeof(entry.content) + ENTRY_BYTES for entry in entries)
        with self._counting:
            if self._waiting_bytes >= MAX_WAITING_BYTES:
                self._lose(len(entries), "the disk is too slow")
            elif entries:
                self._waiting_bytes += size
                self._waiting.put(partial(self._write_entries, entries, size))

    def close(self) -> None:
        """Write what is waiting."""
        self._waiting.put(None)
        self._thread.join(CLOSING_SECONDS)
        if self._thread.is_alive():
            log.warning("The traffic log lacks its last lines: the disk is too slow.")

    def _work(self) -> None:
        for chore in iter(self._waiting.get, None):
            chore()

    def _write_entries(self, entries: Sequence[Line], size: int) -> None:
        try:
            written, reason = self._write(entries), "they are larger than --max-log-mb"
        except Exception as error:  # Whatever it is, the next write may succeed.
            written, reason = 0, getattr(error, "strerror", None) or str(error)
        with self._counting:
            self.written += written
            self._waiting_bytes -= size
            if written < len(entries):
                self._lose(len(entries) - written, reason)
            elif not self._waiting_bytes:
                self._losing = False

    def _write_feedback(self, labels: Mapping[str, str], done: Future[list[Given]]) -> None:
        if not done.set_running_or_notify_cancel():
            return
        try:
            time, inputs = _now(), self._find(labels)
            given = [
                Given(time, k, inputs[k], x, FEEDBACK) for k, x in labels.items() if k in inputs
            ]
            if self._write(given) < len(given):
                raise OSError("the lines are larger than --max-log-mb")
        except Exception as error:
            done.set_exception(OSError(error))
        else:
            with self._counting:
                self.written += len(given)
            done.set_result(given)

    def _lose(self, count: int, reason: str) -> None:
        """Warn once for each spell of trouble."""
        if not self._losing:
            log.warning(f"Inputs are being left out of the traffic log: {reason.rstrip('.')}.")
        self._losing = True
        self.dropped += count


def _now() -> str:
    return datetime.now(UTC).isoformat(timespec="milliseconds").replace("+00:00", "Z")


@contextmanager
def open_log(path: Path, wire: Wire, max_bytes: int) -> Iterator[TrafficLog]:
    """The log at `path`, which no other server may write until the exit."""
    with locked(path, f"Another server is writing to {path}. Give each server its own --log."):
        with reporting_unwritable(f"the log {path}"):
            file = LogFile(path, wire, max_bytes)
        with closing(TrafficLog(file.append, wire, file.inputs_of)) as traffic:
            yield traffic
