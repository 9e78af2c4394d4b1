"""A scorer that runs on ONNX Runtime, so that grod and an export's graph agree."""

from __future__ import annotations

from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np

from grod.detector.decisions import Decisions
from grod.embeddings import Embeddings
from grod.graph.engine import Engine


@dataclass(frozen=True, eq=False)
class GraphScorer:
    name: str
    settings: dict[str, Any]
    views: list[str]  # that it reads
    engine: Engine
    after_encoder: bool = False  # whether the engine's graph is the whole export
    tensors: dict[str, np.ndarray] = field(default_factory=dict)  # none, as the graph has them

    @cached_property
    def _without_encoder(self) -> Engine:
        from grod.graph.joining import scoring_part

        return Engine(scoring_part(self.engine.graph, self.views))

    def score(self, embeddings: Embeddings) -> Decisions:
        engine = self._without_encoder if self.after_encoder else self.engine
        feed = dict(embeddings.only(*self.views))
        return self.decisions(*engine.run(["probabilities", "ood_score"], [feed])[0])

    def decisions(self, probabilities: np.ndarray, scores: np.ndarray) -> Decisions:
        return Decisions.of(probabilities, scores, self.settings.get("midpoint") is not None)
