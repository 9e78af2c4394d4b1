"""An export's ONNX graph, which gives the views and then scores them."""

from __future__ import annotations

import os
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any, Self, cast

import numpy as np

from grod.data import Input, Modality
from grod.detector.bank import Bank
from grod.detector.decisions import Decisions, Scorer
from grod.detector.detector import Detector
from grod.detector.votes import VoteScorer
from grod.embedders.base import Access, Embedder
from grod.embedders.windows import Windows
from grod.embeddings import Embeddings
from grod.errors import InputError, option, require_extra
from grod.graph.engine import Engine
from grod.graph.feeds import FEEDERS, Feed, Feeder, TextFeeder, batches_of, in_order
from grod.graph.scorer import GraphScorer

GRAPH_FILE = "model.onnx"


@dataclass(eq=False, repr=False)
class ExportedEmbedder(Embedder):
    kind, folder_kind = "exported", "export"
    detector_files = (GRAPH_FILE,)
    modality: Modality
    engine: Engine
    feeder: Feeder
    int8: bool
    weights: dict[str, float]
    top: str = "features"  # the graph's name for that view
    windows: int = 1  # the most that are read of a text

    @property
    def view_weights(self) -> dict[str, float]:
        return self.weights

    @property
    def packages(self) -> tuple[str, ...]:
        return self.feeder.packages

    def embed(self, inputs: Sequence[Input]) -> Embeddings:
        feeds, truncated = self.feeder.feeds(inputs)
        return self._whole(inputs, Embeddings(self._outputs(feeds)[0], truncated))

    def run(self, inputs: Sequence[Input], scorer: Scorer) -> tuple[Embeddings, Decisions]:
        if not self._holds(scorer):
            return super().run(inputs, scorer)
        feeds, truncated = self.feeder.feeds(inputs)
        arrays, answers = self._outputs(feeds, "probabilities", "ood_score")
        views = self._whole(inputs, first := Embeddings(arrays, truncated))
        if views is not first:  # The graph has scored only the long texts' first windows.
            long = np.flatnonzero(truncated)
            whole = scorer.score(views.take(long))
            answers[0][long], answers[1][long] = whole.probabilities, whole.ood_scores
        return views, cast(GraphScorer, scorer).decisions(*answers)

    @cached_property
    def _reader(self) -> Windows:
        return Windows(cast(TextFeeder, self.feeder), self.windows)

    def _whole(self, texts: Sequence[Any], first: Embeddings) -> Embeddings:
        if self.windows == 1 or not any(first.truncated):
            return first
        return self._reader.read_on(texts, first, lambda ids: self._outputs(batches_of(ids))[0])

    def _holds(self, scorer: Scorer) -> bool:
        """After an update, the graph has the scorer from before until it is saved."""
        return isinstance(scorer, GraphScorer) and scorer.engine is self.engine

    def _outputs(
        self, feeds: list[Feed], *more: str
    ) -> tuple[dict[str, np.ndarray], list[np.ndarray]]:
        names = [self.top if name == "top" else name for name in self.weights]
        arrays = in_order(feeds, self.engine.run([*more, *names], [feed.arrays for feed in feeds]))
        views = dict(zip(self.weights, arrays[len(more) :], strict=True))
        return views, arrays[: len(more)]

    def compiled(self, votes: VoteScorer, bank: Bank) -> GraphScorer:
        require_extra("export", "Updating an export", "onnx")
        from grod.graph.votes import quantise_votes, votes_graph

        graph = votes_graph(votes)
        if self.int8:
            graph = quantise_votes(graph, votes.temperature, bank)
        engine = Engine(graph.SerializeToString())
        return GraphScorer(votes.name, votes.graph_settings, list(self.weights), engine)

    def own_scorer(self, name: str, settings: dict[str, Any]) -> GraphScorer:
        return GraphScorer(name, settings, list(self.weights), self.engine, after_encoder=True)

    def graph_with(self, detector: Detector) -> bytes:
        require_extra("export", "Saving an export", "onnx")
        from grod.graph.joining import whole_graph

        scorer: Any = detector.scorer
        scoring = None if self._holds(scorer) else scorer.engine.graph
        return whole_graph(self.engine.graph, self.weights, scoring, detector.calibration)

    def save_detector(self, detector: Detector, folder: Path) -> None:
        (folder / GRAPH_FILE).write_bytes(self.graph_with(detector))

    def save(self, folder: Path) -> dict[str, Any]:
        self.feeder.save(folder)
        return {"int8": self.int8, "view_weights": self.weights, "windows": self.windows}

    @classmethod
    def load(
        cls, folder: Path, modality: Modality, settings: dict[str, Any], access: Access
    ) -> Self:
        require_extra("export", "Running an export", "onnxruntime")
        if access.device not in (None, "auto", "cpu"):
            raise InputError(
                f"An export runs on the CPU. For {option('device', access.device)}, use the model "
                "itself."
            )
        graph = folder / GRAPH_FILE
        # Windows cannot replace a folder while a file in it is open.
        engine = Engine(graph if access.to_serve and os.name == "posix" else graph.read_bytes())
        feeder = FEEDERS[modality].load(folder)
        int8, weights = settings["int8"], settings["view_weights"]
        return cls(modality, engine, feeder, int8, weights, windows=settings.get("windows", 1))
