"""Record decisions from a thread of their own, so that the disk never holds up a request."""

import logging
import sys
import threading
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import closing, contextmanager
from datetime import UTC, datetime
from pathlib import Path
from queue import SimpleQueue

from grod._util.disk.atomic import locked, reporting_unwritable
from grod.data import Record
from grod.model import Prediction
from grod.serving.log_file import Entry, LogFile
from grod.serving.settings import MEGABYTE
from grod.serving.wire import Wire

log = logging.getLogger(__name__)

MAX_WAITING_BYTES = 64 * MEGABYTE
ENTRY_BYTES = 200  # about what an entry takes besides its input
CLOSING_SECONDS = 10


class TrafficLog:
    """What cannot be written is dropped and counted. `write` returns how many entries it kept."""

    def __init__(self, write: Callable[[Sequence[Entry]], int], wire: Wire) -> None:
        self.written = self.dropped = self._waiting_bytes = 0
        self._write, self._wire = write, wire
        self._waiting: SimpleQueue[tuple[list[Entry], int] | None] = SimpleQueue()
        self._losing = False
        self._counting = threading.Lock()
        # A daemon, so that a disk that hangs cannot keep the process alive.
        self._thread = threading.Thread(target=self._work, name="grod-log", daemon=True)
        self._thread.start()

    def record(self, decided: Iterable[tuple[Record, Prediction]], model: str) -> None:
        """Queue the usable inputs. The others would not be valid data."""
        time = datetime.now(UTC).isoformat(timespec="milliseconds").replace("+00:00", "Z")
        entries = [
            Entry(time, model, self._wire.logged(record.input), answer.label, answer.best_guess)
            for record, answer in decided
            if not answer.error
        ]
        size = sum(sys.getsizeof(entry.content) + ENTRY_BYTES for entry in entries)
        with self._counting:
            if self._waiting_bytes >= MAX_WAITING_BYTES:
                self._lose(len(entries), "the disk is too slow")
            elif entries:
                self._waiting_bytes += size
                self._waiting.put((entries, size))

    def close(self) -> None:
        """Write what is waiting."""
        self._waiting.put(None)
        self._thread.join(CLOSING_SECONDS)
        if self._thread.is_alive():
            log.warning("The traffic log lacks its last lines: the disk is too slow.")

    def _work(self) -> None:
        for entries, size in iter(self._waiting.get, None):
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

    def _lose(self, count: int, reason: str) -> None:
        """Warn once for each spell of trouble."""
        if not self._losing:
            log.warning(f"Inputs are being left out of the traffic log: {reason.rstrip('.')}.")
        self._losing = True
        self.dropped += count


@contextmanager
def open_log(path: Path, wire: Wire, max_bytes: int) -> Iterator[TrafficLog]:
    """The log at `path`, which no other server may write until the exit."""
    with locked(path, f"Another server is writing to {path}. Give each server its own --log."):
        with reporting_unwritable(f"the log {path}"):
            file = LogFile(path, wire, max_bytes)
        with closing(TrafficLog(file.append, wire)) as traffic:
            yield traffic
