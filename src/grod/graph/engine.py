"""ONNX Runtime sessions, arranged to keep every core busy. Imports no torch."""

from __future__ import annotations

import os
import weakref
from collections.abc import Mapping
from concurrent.futures import ThreadPoolExecutor
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np

from grod._util.cores import usable_threads
from grod.errors import InputError

# The key under which a tensor names the file that holds its data.
EXTERNAL_DATA_KEY = b"location"
ONLY_FATAL_MESSAGES = 4
# A batch is too little work for more threads than this.
MOST_THREADS_PER_BATCH = 8


class Engine:
    """One batch is shared out among the cores; several batches get a core each, which is faster."""

    def __init__(
        self,
        graph: bytes | Path,
        apart: Mapping[str, np.ndarray] | None = None,
        threads: int | None = None,
    ) -> None:
        """Given a file, it keeps no copy of the graph in memory.

        It holds the file open, and so has the same graph after the folder has been replaced.
        `apart` has the constants that `Nodes` kept out of the graph.
        """
        self._source, self._apart = graph, apart
        if isinstance(graph, Path):
            self._file = os.open(graph, os.O_RDONLY)
            weakref.finalize(self, os.close, self._file)
        if apart is None and EXTERNAL_DATA_KEY in self.graph:
            raise InputError("The ONNX graph refers to data in other files, which is never read.")
        # ONNX Runtime itself would count the host's cores.
        self._threads = threads or usable_threads()
        self._sharers = min(self._threads, MOST_THREADS_PER_BATCH)
        self._shared = self._session(self._sharers)
        if isinstance(graph, Path) and self._sharers > 1:
            self._one_thread = self._session(1)

    @property
    def graph(self) -> bytes:
        if isinstance(self._source, Path):
            return os.pread(self._file, os.fstat(self._file).st_size, 0)
        return self._source

    def __reduce__(self) -> tuple[Any, ...]:
        """Sessions cannot be copied, so a copy of the model starts its own."""
        return Engine, (self.graph, self._apart)

    def run(
        self, names: list[str], batches: list[dict[str, np.ndarray]], in_turn: bool = False
    ) -> list[list[np.ndarray]]:
        """For each batch, the outputs of these names. `in_turn` needs no second session."""
        if in_turn or not 1 < self._sharers <= len(batches):
            return [self._shared.run(names, batch) for batch in batches]
        session = self._one_thread
        with ThreadPoolExecutor(self._threads) as pool:
            return list(pool.map(lambda batch: session.run(names, batch), batches))

    @cached_property
    def _one_thread(self) -> Any:
        return self._session(1)

    def _session(self, threads: int) -> Any:
        import onnxruntime

        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = threads
        # Otherwise its idle threads spin on the cores that a server's other work needs.
        options.add_session_config_entry("session.force_spinning_stop", "1")
        options.log_severity_level = ONLY_FATAL_MESSAGES
        if self._apart:
            values = [*map(onnxruntime.OrtValue.ortvalue_from_numpy, self._apart.values())]
            options.add_external_initializers([*self._apart], values)
        try:
            return onnxruntime.InferenceSession(self._source, options, ["CPUExecutionProvider"])
        except Exception as error:  # Its errors share no narrower base.
            reason = str(error).strip().partition("\n")[0]
            raise InputError(f"ONNX Runtime cannot load the graph: {reason}") from error
