"""The ways from embeddings to class probabilities and unknown scores, beside the votes."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any, Protocol

import numpy as np

from grod.detector.confidence import softmax
from grod.detector.votes import VoteScorer
from grod.embeddings import DENSE_VIEWS, Embeddings

if TYPE_CHECKING:
    from grod.scores import Score


class Scorer(Protocol):
    @property
    def name(self) -> str: ...

    @property
    def settings(self) -> dict[str, Any]:
        """As JSON. With `tensors`, it is all that a saved model keeps."""

    @property
    def tensors(self) -> Mapping[str, np.ndarray]: ...

    def score(self, embeddings: Embeddings) -> tuple[np.ndarray, np.ndarray]:
        """Probabilities (N, K) over the known classes, and scores (N,), larger when stranger."""


@dataclass(frozen=True, eq=False)
class HeadScorer:
    """The head names the class, and one of `grod.scores` says how strange the input is."""

    name: str
    strangeness: Score
    classes: int  # The head may have one more output, for unknowns.
    temperature: float

    @property
    def settings(self) -> dict[str, Any]:
        return {"options": self.strangeness.options, "temperature": self.temperature}

    @property
    def tensors(self) -> dict[str, np.ndarray]:
        return {name: value.numpy() for name, value in self.strangeness.tensors().items()}

    def score(self, embeddings: Embeddings) -> tuple[np.ndarray, np.ndarray]:
        logits = embeddings["logits"]
        if "perturbed" in embeddings:
            score: Any = self.strangeness
            scores = score.score_perturbed(embeddings["perturbed"], embeddings["perturbed_logits"])
        else:
            scores = self.strangeness.score(self._features(embeddings, np), logits)
        with np.errstate(invalid="ignore"):  # A broken row stays NaN, and is reported as such.
            return softmax(logits[:, : self.classes], self.temperature), scores

    def forward(self, views: Mapping[str, Any], xp: Any) -> tuple[Any, Any]:
        """The head's logits and the unknown scores, of tensors that an export traces."""
        return views["logits"], self.strangeness(self._features(views, xp), views["logits"])

    def _features(self, views: Mapping[str, Any], xp: Any) -> Any:
        names = DENSE_VIEWS if self.strangeness.reads_every_view else DENSE_VIEWS[:1]
        return xp.concatenate([views[name] for name in names if name in views], axis=1)


@dataclass(frozen=True, eq=False)
class VotesIn:
    """The votes, computed by the encoder's own array library on the same memory.

    NumPy's threads and PyTorch's each spin after their work, on the cores that the other needs.
    """

    votes: VoteScorer
    xp: Any

    def score(self, embeddings: Embeddings) -> tuple[np.ndarray, np.ndarray]:
        tensors, views = (
            {name: self.xp.asarray(array) for name, array in arrays.items()}
            for arrays in (self.votes.tensors, embeddings)
        )
        votes, scores = map(
            np.asarray, replace(self.votes, tensors=tensors).forward(views, self.xp)
        )
        with np.errstate(invalid="ignore"):  # A broken row stays NaN, and is reported as such.
            return self.votes.probabilities(votes), scores.astype(np.float64)


@dataclass(frozen=True)
class GraphScorer:
    """An export's graph has the score inside it, so its answers come with the embeddings."""

    name: str

    @property
    def settings(self) -> dict[str, Any]:
        return {}

    @property
    def tensors(self) -> dict[str, np.ndarray]:
        return {}

    def score(self, embeddings: Embeddings) -> tuple[np.ndarray, np.ndarray]:
        return embeddings["probabilities"], embeddings["ood_score"]
