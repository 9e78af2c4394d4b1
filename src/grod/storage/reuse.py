"""Fill a model's new folder with hard links to the files that have not changed."""

from __future__ import annotations

import hashlib
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from safetensors.numpy import save

from grod._util.disk.swap import duplicate, remove
from grod.detector.calibration import Calibration
from grod.storage.manifest import sha256


@dataclass(frozen=True)
class Stored:
    """The folder that a model was last read from or written to, as it was then."""

    folder: Path
    digests: Mapping[str, str]  # of its files
    settings: dict[str, Any]  # of its embedder
    calibration: Calibration  # which any change to the model replaces

    def link(self, name: str, folder: Path) -> bool:
        """False if the file has since been changed or removed."""
        with suppress(OSError):
            (folder / name).parent.mkdir(parents=True, exist_ok=True)
            duplicate((self.folder / name).resolve(), folder / name)
            if sha256(folder / name) == self.digests[name]:
                return True
        remove(folder / name)
        return False

    def link_all(self, names: list[str], folder: Path) -> bool:
        """All or none, since writing to a linked file would change the old model too."""
        if all(self.link(name, folder) for name in names):
            return True
        for name in names:
            remove(folder / name)
        return False


@dataclass(frozen=True)
class FolderWriter:
    folder: Path
    earlier: Stored | None

    def write(self, name: str, content: bytes) -> None:
        old = self.earlier
        same = old and old.digests.get(name) == hashlib.sha256(content).hexdigest()
        if not (old and same and old.link(name, self.folder)):
            (self.folder / name).parent.mkdir(exist_ok=True)
            (self.folder / name).write_bytes(content)

    def write_arrays(self, name: str, arrays: Mapping[str, np.ndarray]) -> None:
        self.write(name, save({key: np.asarray(each, order="C") for key, each in arrays.items()}))
