"""Replace the model in its folder, and keep the one before so that it can come back."""

from __future__ import annotations

import hashlib
import os
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from functools import partial
from pathlib import Path

from grod._util.disk.swap import duplicate, remove
from grod.errors import InputError
from grod.model import Model
from grod.storage.destination import claim
from grod.storage.manifest import MANIFEST, folder_kind, written_by_grod
from grod.storage.saved import open_model, write_model

NO_MODEL = "none"


class Versions:
    """A replaced model is filed under its successor's fingerprint.

    So going back needs no list that could fall out of step, and never discards another's work.
    """

    def __init__(
        self, folder: Path, store: Path, device: str | None, embeddings_url: str | None = None
    ) -> None:
        self.folder, self._store = folder, store
        self._open = partial(open_model, device=device, embeddings_url=embeddings_url)
        self.current = _fingerprint(folder)

    @property
    def has_previous(self) -> bool:
        return (self._store / self.current).is_dir()

    @property
    def was_changed(self) -> bool:
        """By something else, since this review last opened or saved it."""
        return _fingerprint(self.folder) != self.current

    def open(self) -> tuple[Model, str]:
        """The model that is there now, and its fingerprint."""
        while True:
            version, model = _fingerprint(self.folder), self._open(self.folder)
            if version == _fingerprint(self.folder):
                return model, version

    def replace(self, model: Model, before_swap: Callable[[str], None]) -> None:
        """`before_swap` gets the new fingerprint."""
        with self._staging() as folder:
            stored = write_model(model, folder)
            before_swap(new := _fingerprint(folder))
            if self.current not in (new, NO_MODEL):
                self._keep(self._store / new)
        model.embedder.stored = replace(stored, folder=self.folder.resolve())

    def go_back(self) -> Model:
        if not self.has_previous:
            raise InputError("There is no previous model to go back to.")
        kept = self._store / self.current
        model = self._open(kept)  # A damaged copy is refused before it goes in.
        with self._staging() as folder:
            _copy_model(kept, folder)
        if stored := model.embedder.stored:
            model.embedder.stored = replace(stored, folder=self.folder.resolve())
        remove(kept)
        return model

    def check_unchanged(self) -> None:
        if self.was_changed:
            raise InputError(
                "Something else has changed the model, so nothing was done to it. Your labels are "
                "saved. Load the new model, and try again."
            )

    @contextmanager
    def _staging(self) -> Iterator[Path]:
        self.check_unchanged()
        kind = "export" if folder_kind(self.folder) == "export" else "model"
        with claim(self.folder, overwrite=True, kind=kind) as destination:  # type: ignore[arg-type]
            self.check_unchanged()
            with destination.staging() as folder:
                yield folder
            self.current = _fingerprint(self.folder)

    def _keep(self, kept: Path) -> None:
        draft = self._store / "partial"
        remove(draft)
        draft.mkdir(parents=True)
        _copy_model(self.folder, draft)
        remove(kept)
        os.rename(draft, kept)


def _fingerprint(folder: Path) -> str:
    """The manifest holds a checksum of every other file."""
    try:
        return hashlib.sha256((folder / MANIFEST).read_bytes()).hexdigest()[:16]
    except (FileNotFoundError, NotADirectoryError):
        return NO_MODEL


def _copy_model(source: Path, folder: Path) -> None:
    """Without the user's own files, which stay in the model's folder through every swap."""
    for name in written_by_grod(source) or ():
        duplicate(source / name, folder / name)
