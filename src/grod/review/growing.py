"""An array that gains rows without being copied each time."""

from __future__ import annotations

from typing import Any

import numpy as np


class Growing:
    def __init__(self, dtype: Any) -> None:
        self._room = self.array = np.empty(0, dtype)

    def __len__(self) -> int:
        return len(self.array)

    def extend(self, rows: Any) -> None:
        """An `array` that was taken earlier stays as it was, so other threads may read it."""
        if not len(rows := np.asarray(rows)):
            return
        start, end = len(self), len(self) + len(rows)
        if end > len(self._room):
            self._room = np.empty((2 * end, *rows.shape[1:]), self._room.dtype)
            if start:
                self._room[:start] = self.array
        self._room[start:end] = rows
        self.array = self._room[:end]
