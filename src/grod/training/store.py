"""Keep rows between epochs: in memory up to a budget, and in a temporary file past it."""

from __future__ import annotations

import tempfile
import threading
from dataclasses import dataclass
from pathlib import Path
from typing import IO

import torch
from torch import Tensor

from grod.errors import GrodError, option

MEMORY_BUDGET_BYTES = 2**30


@dataclass(frozen=True)
class _OnDisk:
    offset: int
    shape: torch.Size
    dtype: torch.dtype

    def __len__(self) -> int:
        return self.shape[0]


class RowStore:
    def __init__(self, folder: Path | None) -> None:
        self._rows: dict[int, Tensor | _OnDisk] = {}
        # Under torchrun, the folder may exist only on the first machine.
        self._folder = folder if folder is not None and folder.is_dir() else None
        self._bytes_in_memory = 0
        self._file: IO[bytes] | None = None
        self._reading = threading.Lock()

    def __setitem__(self, index: int, row: Tensor) -> None:
        if self._bytes_in_memory + row.nbytes <= MEMORY_BUDGET_BYTES:
            self._bytes_in_memory += row.nbytes
            self._rows[index] = row
            return
        try:
            # The file has no name, so it vanishes however the process ends.
            self._file = self._file or tempfile.TemporaryFile(dir=self._folder)  # noqa: SIM115
            self._rows[index] = _OnDisk(self._file.seek(0, 2), row.shape, row.dtype)
            self._file.write(row.contiguous().numpy().data)
            self._file.flush()
        except OSError as error:
            raise GrodError(
                f"Cannot cache the training rows in {self._folder or tempfile.gettempdir()}: "
                f"{error.strerror}. Free some space, or lower {option('image_size')} or "
                f"{option('max_length')}."
            ) from error

    def __getitem__(self, index: int) -> Tensor:
        place = self._rows[index]
        if isinstance(place, Tensor):
            return place
        assert self._file is not None
        with self._reading:
            self._file.seek(place.offset)
            content = bytearray(self._file.read(place.shape.numel() * place.dtype.itemsize))
        return torch.frombuffer(content, dtype=place.dtype).reshape(place.shape)

    def length(self, index: int) -> int:
        return len(self._rows[index])

    def close(self) -> None:
        self._rows.clear()
        if self._file is not None:
            self._file.close()
