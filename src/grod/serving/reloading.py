"""Follow a model's folder, and take the new model when the folder is replaced."""

import ctypes
import gc
import json
import logging
import platform
import threading
import weakref
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

from grod._util.disk.atomic import stamp
from grod.data import Record
from grod.errors import GrodError, InputError
from grod.model import Model
from grod.serving.drift import DriftMonitor
from grod.serving.wire import Wire, wire_of
from grod.storage.manifest import MANIFEST

log = logging.getLogger(__name__)

DIGEST_LENGTH = 12


@dataclass(frozen=True)
class Served:
    """A model, with what belongs to it alone and so changes with it."""

    model: Model
    wire: Wire
    digest: str
    drift: DriftMonitor

    def check_answers(self) -> None:
        for _, prediction in self.model.stream([Record(1, self.wire.probe)]):
            if prediction.error:
                raise InputError(f"The model fails on a test input: {prediction.error}.")


class Snapshot(NamedTuple):
    """Enough of a folder to see that it has changed, without reading its weights."""

    digest: str  # empty when the manifest cannot be read
    files: list[tuple[int, ...] | None]


class ModelFolder:
    """`current` is always a model that loaded and answered, whatever the folder now holds."""

    def __init__(self, path: Path, open_model: Callable[[Path], Model]) -> None:
        self.path = path
        self.reloads = 0
        self.refusals = 0
        self.stale = False  # whether the folder holds something that was refused
        self._open_model = open_model
        self._opening = threading.Lock()  # Transformers changes global state while it loads.
        self._has_garbage = threading.Event()
        served = None
        while served is None:
            self._seen = self._tried = _snapshot(path)
            served = self._load(self._seen)
        self.current = served
        self._has_garbage.set()  # Loading leaves some.

    @contextmanager
    def watching(self, seconds: float) -> Iterator[None]:
        """Poll in a thread until the exit, so that loading holds up no request."""
        stop = threading.Event()

        def watch() -> None:
            while not stop.wait(seconds):
                self.poll()

        thread = threading.Thread(target=watch, name="grod-reload")
        thread.start()
        try:
            yield
        finally:
            stop.set()
            thread.join()

    def open_again(self) -> Model:
        """A model of the caller's own, as the folder now holds it."""
        with self._opening:
            return self._open_model(self.path)

    def poll(self) -> None:
        """Try the folder if it has changed, and has stood still since the previous poll."""
        if self._has_garbage.is_set():
            self._has_garbage.clear()
            _return_memory()
        previous, self._seen = self._seen, _snapshot(self.path)
        if self._seen != previous or self._seen == self._tried:
            return
        self._tried = self._seen
        try:
            self._reload(self._seen)
        except Exception as error:  # Loaders raise many types, and none may end the watch.
            reason = str(error) if isinstance(error, GrodError) else repr(error)
            log.warning(f"Still serving model {self.current.digest}. Cannot reload: {reason}")
            self.refusals += 1
            self.stale = True
            self._has_garbage.set()

    def _reload(self, snapshot: Snapshot) -> None:
        if (served := self._load(snapshot)) is None:
            return
        old = self.current
        if served.wire.takes != old.wire.takes:
            raise InputError(
                f"{self.path} now holds a model of {served.wire.takes}, and clients send "
                f"{old.wire.takes}. Restart the server to change that."
            )
        self.stale = False
        if served.digest != old.digest:
            self.current = served
            self.reloads += 1
            log.info(f"Now serving model {served.digest}, in place of {old.digest}.")

    def _load(self, snapshot: Snapshot) -> Served | None:
        """None if the folder changed meanwhile, since parts of two models may have been read."""
        try:
            model = self.open_again()
        except Exception:
            if _snapshot(self.path) == snapshot:
                raise
            return None
        if _snapshot(self.path) != snapshot:
            return None
        calibration = model.calibration
        drift = DriftMonitor(calibration.expected_unknown_share, calibration.rows)
        served = Served(model, wire_of(model), snapshot.digest, drift)
        served.check_answers()
        # Only once its last batch has ended, which may be long after the switch.
        weakref.finalize(served, self._has_garbage.set)
        return served


def _return_memory() -> None:
    """Reference cycles can hold a discarded model, and glibc keeps its pages unless asked."""
    gc.collect()
    if platform.libc_ver()[0] == "glibc":
        ctypes.CDLL(None).malloc_trim(0)


def _snapshot(folder: Path) -> Snapshot:
    """It verifies nothing: opening the model does that, and says what is wrong."""
    try:
        manifest = json.loads((folder / MANIFEST).read_bytes())
        digest, names = manifest["checksum"][:DIGEST_LENGTH], list(map(str, manifest["files"]))
    except (OSError, ValueError, LookupError, TypeError, RecursionError):
        digest, names = "", []
    return Snapshot(digest, [stamp(folder / name) for name in (MANIFEST, *names)])
