"""Replace the model in its folder, and keep the one before so that it can come back."""

from __future__ import annotations

import hashlib
import os
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path

from grod._util.disk.swap import duplicate, remove
from grod.errors import InputError
from grod.model import Model
from grod.storage.destination import claim
from grod.storage.manifest import MANIFEST, written_by_grod
from grod.storage.saved import kind_of_folder, open_model, write_model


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

    def open(self) -> Model:
        """A copy of its own, which an update may change."""
        self._check_unchanged()
        return self._open(self.folder)

    def replace(self, model: Model) -> None:
        with self._staging() as folder:
            write_model(model, folder)
            if (new := _fingerprint(folder)) != self.current:
                self._keep(self._store / new)

    def go_back(self) -> Model:
        if not self.has_previous:
            raise InputError("There is no previous model to go back to.")
        kept = self._store / self.current
        model = self._open(kept)  # A damaged copy is refused before it goes in.
        with self._staging() as folder:
            _copy_model(kept, folder)
        remove(kept)
        return model

    @contextmanager
    def _staging(self) -> Iterator[Path]:
        with claim(
            self.folder, overwrite=True, kind=kind_of_folder(str(self.folder))
        ) as destination:
            self._check_unchanged()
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

    def _check_unchanged(self) -> None:
        if _fingerprint(self.folder) != self.current:
            raise InputError(
                f"Something else has changed {self.folder} since this review began. Your labels "
                "are saved: start the review again to go on with that model."
            )


def _fingerprint(folder: Path) -> str:
    """The manifest holds a checksum of every other file."""
    return hashlib.sha256((folder / MANIFEST).read_bytes()).hexdigest()[:16]


def _copy_model(source: Path, folder: Path) -> None:
    """Without the user's own files, which stay in the model's folder through every swap."""
    for name in written_by_grod(source) or ():
        duplicate(source / name, folder / name)
