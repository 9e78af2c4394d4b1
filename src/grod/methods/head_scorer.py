"""A method's head names the class, and one of `grod.scores` gives the OOD score."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from grod import scores
from grod._util.array_files import under, within
from grod.detector.confidence import softmax
from grod.detector.decisions import Decisions
from grod.embeddings import DENSE_VIEWS, Embeddings
from grod.methods.heads import describe_head, restore_head

# What a signed-gradient step of the input raises, given the features, and the step's size.
Step = tuple[Callable[[Tensor], Tensor], float]


@torch.no_grad()
def logits_of(head: nn.Module, features: np.ndarray) -> np.ndarray:
    return head(torch.from_numpy(features)).numpy()


@dataclass(frozen=True, eq=False)
class HeadScorer:
    name: str
    head: nn.Module  # on the CPU
    ood_score: scores.Score
    classes: int  # The head may have one more output, for unknowns.
    temperature: float

    @property
    def settings(self) -> dict[str, Any]:
        own = {"head": describe_head(self.head), "temperature": self.temperature}
        return {"options": self.ood_score.options, **own}

    @property
    def tensors(self) -> dict[str, np.ndarray]:
        tensors = self.ood_score.tensors() | under("head", self.head.state_dict())
        return {name: value.numpy() for name, value in tensors.items()}

    @classmethod
    def restore(
        cls, name: str, settings: dict[str, Any], tensors: dict[str, Any], classes: int
    ) -> HeadScorer:
        head = restore_head(settings["head"], within("head", tensors))
        fitted = {k: v for k, v in tensors.items() if not k.startswith("head/")}
        ood_score = scores.restore(name, settings["options"], fitted)
        return cls(name, head, ood_score, classes, settings["temperature"])

    @property
    def step(self) -> Step | None:
        """A gradient score reads the `perturbed` view, of inputs that have taken this step."""
        if not isinstance(score := self.ood_score, scores.GradientScore):
            return None
        return lambda features: score.objective(features, self.head(features.cpu())), score.epsilon

    def score(self, embeddings: Embeddings) -> Decisions:
        logits = logits_of(self.head, embeddings["top"])
        if isinstance(self.ood_score, scores.GradientScore):
            moved = embeddings["perturbed"]
            found = self.ood_score.score_perturbed(moved, logits_of(self.head, moved))
        else:
            found = self.ood_score.score(self._features(embeddings, np), logits)
        with np.errstate(invalid="ignore"):  # A broken row stays NaN, and is reported as such.
            return Decisions.of(softmax(logits[:, : self.classes], self.temperature), found)

    def forward(self, views: Mapping[str, Tensor]) -> tuple[Tensor, Tensor]:
        """The probabilities and the OOD scores, of tensors that an export traces."""
        logits = self.head(views["top"])
        probabilities = (logits[:, : self.classes].double() / self.temperature).softmax(dim=1)
        return probabilities, self.ood_score(self._features(views, torch), logits).double()

    def _features(self, views: Mapping[str, Any], xp: Any) -> Any:
        names = DENSE_VIEWS if self.ood_score.reads_every_view else DENSE_VIEWS[:1]
        return xp.concatenate([views[name] for name in names if name in views], axis=1)
