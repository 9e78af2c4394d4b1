"""One method under one seed: trained once, encoded once, and scored as often as asked."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from time import perf_counter
from typing import cast

import numpy as np
from torch import nn

from grod._util.processes import ProcessGroup
from grod.data import Examples
from grod.detector.bank import UNKNOWN
from grod.detector.decisions import Decisions
from grod.embedders.batches import embed_all
from grod.embedders.transformer import TransformerEmbedder
from grod.embeddings import Embeddings
from grod.errors import InputError
from grod.model import Model
from grod.options import Options
from grod.scores import SCORES, GradientScore
from grod.studies import store
from grod.traffic.evaluation import Evaluation
from grod.traffic.routed import Evaluated
from grod.training import CHECKPOINT_FILE
from grod.training.assembling import assemble
from grod.training.run import Trained, train
from grod.training.split import Split


class Unavailable(Exception):
    """This score cannot run on this method. The message says why."""


@dataclass(frozen=True)
class Benchmark:
    known: Examples
    classes: np.ndarray
    ood: Mapping[str, Examples]
    unseen_labels: dict[str, int]


@dataclass(eq=False)
class Run:
    """Every result is kept in `folder`, so the network is loaded only if one is missing."""

    folder: Path
    split: Split
    options: Options
    processes: ProcessGroup
    with_views: bool = True  # which only the votes and the fused score need

    def __post_init__(self) -> None:
        self._weights = self.folder / "trained.safetensors"
        self._fitted: tuple[str, Model] | None = None
        # By identity. Holding on to the examples keeps their id from being reused.
        self._fingerprints: dict[int, tuple[Examples, str]] = {}

    @property
    def finished(self) -> bool:
        return self._weights.exists()

    @property
    def notes(self) -> store.Notes:
        """Its `labels`, `options` and `seconds` of training: None if it was interrupted."""
        return store.read_notes(self._weights)

    def train(self) -> None:
        self.folder.mkdir(parents=True, exist_ok=True)
        checkpoint = self.folder / CHECKPOINT_FILE
        for stale in set(self.folder.glob("*.safetensors")) - {checkpoint}:
            stale.unlink()  # computed from weights that have since been deleted
        resumed, started = checkpoint.exists(), perf_counter()
        self._trained = train(
            self.split, self.options, self.processes, self.folder, with_views=self.with_views
        )
        seconds = None if resumed else perf_counter() - started
        store.write_trained(self._weights, self._trained, seconds)
        checkpoint.unlink(missing_ok=True)

    def encoded(self, examples: Examples) -> tuple[Embeddings, float]:
        """The views and the head's logits, and the seconds that they took."""

        def compute() -> tuple[store.Arrays, float]:
            embedder = self._trained.embedder
            embedder.embed(examples.inputs[:1])  # so that no start-up cost is timed
            started = perf_counter()
            views = embed_all(embedder, examples.inputs)
            return views.adding(logits=self._trained.logits(views)), perf_counter() - started

        arrays, seconds = store.remembered(self._path("features", examples), compute)
        return Embeddings(dict(arrays)), seconds

    def head_guesses(self, examples: Examples) -> np.ndarray:
        return self.encoded(examples)[0]["logits"][:, : len(self.notes["labels"])].argmax(axis=1)

    def decisions(self, score: str, examples: Examples) -> tuple[Decisions, float]:
        """And the seconds from raw inputs to scores, with every encoder pass."""

        def compute() -> tuple[store.Arrays, float]:
            found, seconds = self._decide(score, examples)
            if not np.isfinite(found.ood_scores).all():
                raise Unavailable("it gives scores that are not finite")
            return {k: getattr(found, k) for k in ("guesses", "ood_scores", "rejected")}, seconds

        kept, seconds = store.remembered(self._path(f"score-{score}", examples), compute)
        found = Decisions.from_best(kept["guesses"], np.ones(len(examples)), kept["ood_scores"])
        return replace(found, accepted=~kept["rejected"]), seconds

    def evaluation(self, score: str, test: Benchmark) -> Evaluation:
        """What `grod evaluate` finds for the model that `grod train` makes with these options."""

        def evaluated(examples: Examples, classes: np.ndarray) -> Evaluated:
            features = self.encoded(examples)[0]["top"]
            return Evaluated(examples, self._decide(score, examples)[0], classes, features)

        known = evaluated(test.known, test.classes)
        ood = {k: evaluated(each, np.full(len(each), UNKNOWN)) for k, each in test.ood.items()}
        return Evaluation(self._model(score), known, ood, test.unseen_labels)

    @cached_property
    def _trained(self) -> Trained:
        return store.read_trained(self._weights, self.split, self.processes)

    def _path(self, content: str, examples: Examples) -> Path:
        if id(examples) not in self._fingerprints:
            self._fingerprints[id(examples)] = examples, store.fingerprint(examples)
        return self.folder / f"{content}-{self._fingerprints[id(examples)][1]}.safetensors"

    def _model(self, score: str) -> Model:
        if self._fitted is None or self._fitted[0] != score:
            linear = isinstance(self._trained.head, nn.Linear)
            if score in SCORES and SCORES[score].needs == "linear_head" and not linear:
                raise Unavailable("it needs a linear head, and this method has none")
            try:
                self._fitted = score, assemble(self._trained, score, {})
            except InputError as error:
                raise Unavailable(str(error).removesuffix(".")) from error
        return self._fitted[1]

    def _decide(self, score: str, examples: Examples) -> tuple[Decisions, float]:
        """The shared encoding serves, and is charged in full, unless the score needs gradients."""
        model = self._model(score)
        if score in SCORES and issubclass(SCORES[score], GradientScore):
            started = perf_counter()
            return model.run(examples.inputs, "Scoring"), perf_counter() - started
        (views, seconds), started = self.encoded(examples), perf_counter()
        embedder = cast(TransformerEmbedder, model.embedder)
        if embedder.lexicon is not None:
            views = embedder.completed(examples.inputs, views)
        decisions = model.with_unreadable(model.detector.decide(views), examples.inputs)
        return decisions, seconds + perf_counter() - started
