"""What the training loop asks of a method."""

from __future__ import annotations

from abc import ABC, abstractmethod
from typing import Any, ClassVar, Literal

from torch import Tensor, nn

from grod._util.checks import check_count


class Method(nn.Module, ABC):
    """Owns a head and its own state, and turns a batch of features into a loss.

    All state that changes in training is a parameter or a buffer of fixed shape, so that
    `state_dict` is enough to resume. Randomness comes from torch's global generator, which the
    loop seeds at each step.
    """

    # With two, a batch holds every row twice: all first copies, then all second copies.
    augmented_copies: ClassVar[int] = 1
    # Real outliers come in the same batch, with the label `num_classes`.
    outliers: ClassVar[Literal["unused", "optional", "required"]] = "unused"
    # Whether the head has one more output, the last, meaning "unknown".
    unknown_output: ClassVar[bool] = False
    # The score that the method's paper pairs it with, where it is part of the method.
    own_score: ClassVar[str | None] = None

    measure: ClassVar[str] = "accuracy"  # what `quality` gives

    # Features (N, d) to logits. The only part that a saved model keeps.
    head: nn.Module

    def __init__(self, in_features: int, num_classes: int) -> None:
        super().__init__()
        self.in_features = check_count("in_features", in_features)
        self.num_classes = check_count("num_classes", num_classes)

    @abstractmethod
    def loss(self, features: Tensor, labels: Tensor) -> Tensor:
        """The scalar loss of features (B, d) with labels (B,)."""

    def start(self, features: Tensor, labels: Tensor, class_sizes: Tensor) -> None:
        """Initialise from the pretrained encoder's features of a sample of every class.

        Any real outliers count as a class. `class_sizes` (K,) counts each known class's rows in
        the whole training set.
        """

    def advance(self, progress: float) -> None:
        """Hear, before each step, what share of the run is done."""

    def classify(self, features: Tensor) -> Tensor:
        """Class indices (N,) for validation during training."""
        return self.head(features)[:, : self.num_classes].argmax(dim=1)

    def quality(self, features: Tensor, labels: Tensor) -> float:
        """What chooses the checkpoint. The labels are on the CPU."""
        return float((self.classify(features).cpu() == labels).double().mean())

    def finish(self, features: Tensor, labels: Tensor) -> None:
        """Complete the head from the chosen checkpoint's features of the training rows."""

    def parameter_groups(self, lr: float, head_lr: float) -> list[dict[str, Any]]:
        """Optimiser groups, given the encoder's learning rate and that for new layers."""
        return [{"params": list(self.parameters()), "lr": head_lr}]
