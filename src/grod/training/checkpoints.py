"""Save a run's state so that `--resume` ends exactly where an unbroken run would."""

from __future__ import annotations

import hashlib
import json
import time
from collections.abc import Iterable
from dataclasses import asdict
from pathlib import Path
from typing import Any

from safetensors import SafetensorError, safe_open
from safetensors.torch import load_file, save_file
from torch import Tensor

from grod._util.disk.atomic import replace_file
from grod.data import Examples, input_key
from grod.errors import InputError, option
from grod.options import Options
from grod.training import CHECKPOINT_FILE

SECONDS_BETWEEN_SAVES = 120
# Saving may take about a twentieth of the run.
WORK_PER_SAVE = 20


def describe_run(options: Options, data: Iterable[Examples | None]) -> dict[str, Any]:
    """Everything that decides the trained weights, as JSON."""
    digest = hashlib.sha256()
    for examples in data:
        digest.update(b"next set")
        if examples is not None:
            for item, label in zip(examples.inputs, examples.labels, strict=True):
                content = item if isinstance(item, str) else input_key(item).hex()
                digest.update(json.dumps([content, label]).encode())
    return {**asdict(options), "device": None, "quality": None, "data": digest.hexdigest()}


class Checkpoints:
    def __init__(self, folder: Path, run: dict[str, Any]) -> None:
        self.path = folder / CHECKPOINT_FILE
        self.run = run
        self._saved_at = time.monotonic()
        self._seconds_to_save = 0.0

    def check_same_run(self) -> None:
        if not self.path.exists():
            return
        try:
            with safe_open(self.path, "pt") as file:
                notes = file.metadata()
            earlier, intact = json.loads(notes["run"]), notes["sha256"] == _digest(self.read())
        except (SafetensorError, KeyError, TypeError, ValueError):
            intact = False
        if not intact:
            raise InputError(
                f"{self.path} is damaged. Delete it, or start again with {option('overwrite')} "
                f"instead of {option('resume')}."
            )
        for name, value in self.run.items():
            if earlier.get(name, value) != value:
                change = f"{option(name)} was {earlier.get(name)}, and is now {value}"
                raise InputError(
                    f"Cannot resume the run in {self.path.parent}: "
                    f"{'the data has changed' if name == 'data' else change}. Repeat the same "
                    f"command, or start again with {option('overwrite')} instead of "
                    f"{option('resume')}."
                )

    def read(self) -> dict[str, Tensor]:
        return load_file(self.path) if self.path.exists() else {}

    def due(self, epoch_ended: bool) -> bool:
        least_work = WORK_PER_SAVE * self._seconds_to_save
        worked = time.monotonic() - self._saved_at
        return worked >= max(least_work, 0 if epoch_ended else SECONDS_BETWEEN_SAVES)

    def write(self, state: dict[str, Tensor]) -> None:
        started = time.monotonic()
        tensors = {name: value.detach().cpu().contiguous() for name, value in state.items()}
        with replace_file(self.path) as temporary:
            save_file(
                tensors,
                temporary,
                metadata={"run": json.dumps(self.run), "sha256": _digest(tensors)},
            )
        self._saved_at = time.monotonic()
        self._seconds_to_save = self._saved_at - started

    def discard(self) -> None:
        self.path.unlink(missing_ok=True)


def _digest(tensors: dict[str, Tensor]) -> str:
    digest = hashlib.sha256()
    for name in sorted(tensors):
        digest.update(f"{name}{tuple(tensors[name].shape)}".encode())
        digest.update(tensors[name].numpy().tobytes())
    return digest.hexdigest()
