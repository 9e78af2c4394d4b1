"""Run an export on ONNX Runtime. Imports no torch."""

from __future__ import annotations

from pathlib import Path
from typing import Any

from grod.predictor import Predictor


class Export(Predictor):
    def write(self, folder: Path) -> None:
        raise NotImplementedError


def read_export(folder: Path, manifest: dict[str, Any], device: str | None) -> Export:
    raise NotImplementedError
