"""A model folder decides on ONNX Runtime, once that repays the second that it takes to start.

The graphs are made in memory from the weights in use, so there is no file that could go stale.
"""

from __future__ import annotations

import logging
import threading
from functools import cached_property
from typing import Any
from weakref import WeakKeyDictionary

import numpy as np
import torch

from grod._util.cores import usable_threads
from grod.detector.decisions import Decisions
from grod.detector.votes import VoteScorer
from grod.embeddings import Embeddings
from grod.encoders import Batch, TextEncoder, Views
from grod.graph.engine import Engine
from grod.graph.feeds import batches_of, in_order

log = logging.getLogger(__name__)

# It starts at the call that reaches either number. It saves about as much on a call of one row as
# on one of many, but a program that asks for single rows is likelier to go on asking.
CALLS_BEFORE, SINGLE_CALLS_BEFORE = 128, 32
# In the blocks. A smaller encoder is quick as it is, and a larger one is not worth copying.
FEWEST_WEIGHTS, MOST_WEIGHTS = 1_000_000, 200_000_000
# From this size on, PyTorch is as quick on more than a few rows, and keeps them. That saves the
# copy of the weights which running several batches at once would need.
LARGE_FROM, FEW_ROWS = 30_000_000, 4
# Their kernel values then stay in the processor's cache.
VOTES_AT_ONCE = 64
TOLERANCE = 1e-3  # as a share of a view's largest value


class Runtime:
    def __init__(self, views: Views) -> None:
        self._views, self._calls, self._single_calls = views, 0, 0
        self._engine: Engine | None = None
        self._has_tried, self._lock = False, threading.Lock()
        self._votes: WeakKeyDictionary[VoteScorer, Engine] = WeakKeyDictionary()

    def __reduce__(self) -> tuple[Any, ...]:
        """A copy's weights may change, so it starts afresh."""
        return Runtime, (self._views,)

    def takes(self, rows: int) -> bool:
        """Count a call of so many rows, and say whether it is to run here."""
        if rows > FEW_ROWS and self._size >= LARGE_FROM:
            return False
        self._calls, self._single_calls = self._calls + 1, self._single_calls + (rows == 1)
        if self._calls >= CALLS_BEFORE or self._single_calls >= SINGLE_CALLS_BEFORE:
            self.start()
        return self._engine is not None

    def start(self) -> None:
        with self._lock:
            if not self._has_tried and self._suits():
                try:
                    self._engine = self._checked_engine()
                except Exception as error:  # such as a missing extra. PyTorch still gives answers.
                    log.debug(f"ONNX Runtime is not used: {error!r}")
            self._has_tried = True

    def encode(self, ids: list[list[int]]) -> dict[str, np.ndarray]:
        """The dense views of rows of token ids."""
        assert self._engine is not None
        return self._encoded(self._engine, ids)

    def score(self, scorer: VoteScorer, views: Embeddings) -> Decisions:
        from grod.graph.votes import votes_graph

        if (engine := self._votes.get(scorer)) is None:
            weights: dict[str, np.ndarray] = {}
            graph = votes_graph(scorer, weights).SerializeToString()
            engine = self._votes[scorer] = Engine(graph, weights, _threads())
        views, names = views.only(*scorer.weights), ["probabilities", "ood_score"]
        starts = range(0, len(views["top"]), VOTES_AT_ONCE)
        parts = [dict(views.take(slice(start, start + VOTES_AT_ONCE))) for start in starts]
        found = zip(*engine.run(names, parts, in_turn=True), strict=True)
        probabilities, scores = map(np.concatenate, found)
        return Decisions.of(probabilities, scores, scorer.midpoint is not None)

    @cached_property
    def _size(self) -> int:
        blocks = [*self._views.encoder.blocks, *self._views.blocks]
        return sum(each.numel() for block in blocks for each in block.parameters())

    def _suits(self) -> bool:
        """An image is all arithmetic, which PyTorch does as quickly."""
        encoder = self._views.encoder
        return (
            isinstance(encoder, TextEncoder)
            and encoder.architecture is not None
            and encoder.device.type == "cpu"
            and FEWEST_WEIGHTS <= self._size <= MOST_WEIGHTS
        )

    @torch.no_grad()
    def _checked_engine(self) -> Engine:
        from grod.compiling.encoder import encoder_graph
        from grod.graph.nodes import Nodes

        weights: dict[str, np.ndarray] = {}
        graph = encoder_graph(self._views, Nodes("encoder", weights), padded=False)
        self._names = [each.name for each in graph.graph.output]
        engine = Engine(graph.SerializeToString(), weights, _threads())
        rows = self._views.encoder.prepare(["Where is my parcel?"])[0]
        found = self._encoded(engine, [rows[0].tolist()])
        for name, view in self._views(Batch.of(rows)).items():
            if not np.abs(found[name] - view.numpy()).max() <= TOLERANCE * view.abs().max():
                raise ValueError(f"its view '{name}' differs from PyTorch's")
        return engine

    def _encoded(self, engine: Engine, ids: list[list[int]]) -> dict[str, np.ndarray]:
        feeds, is_large = batches_of(ids), self._size >= LARGE_FROM
        found = engine.run(self._names, [feed.arrays for feed in feeds], in_turn=is_large)
        return dict(zip(self._names, in_order(feeds, found), strict=True))


def _threads() -> int:
    return min(usable_threads(), torch.get_num_threads())
