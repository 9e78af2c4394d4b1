"""A model's preparation as a file. A model that has none, as the earlier formats do, reads raw."""

from __future__ import annotations

import json
from pathlib import Path

from grod.preparation import RAW, Preparation
from grod.storage.reuse import FolderWriter

PREPARATION_FILE = "preparation.json"


def write_preparation(preparation: Preparation, out: FolderWriter) -> None:
    if not preparation.raw:
        content = preparation.__getstate__()
        del content["raw"]
        out.write(PREPARATION_FILE, json.dumps(content, separators=(",", ":")).encode())


def read_preparation(folder: Path, files: dict[str, str]) -> Preparation:
    if PREPARATION_FILE not in files:
        return RAW
    return Preparation(**json.loads((folder / PREPARATION_FILE).read_bytes()))
