"""The base of the methods whose head is one linear layer."""

from __future__ import annotations

from torch import Tensor, nn

from grod.methods.base import Method
from grod.methods.probe import fit_head
from grod.methods.tensors import at_least_single


class LinearMethod(Method):
    """Starts its head as a linear probe, so that a random head never distorts the encoder."""

    head: nn.Linear

    def __init__(self, in_features: int, num_classes: int) -> None:
        super().__init__(in_features, num_classes)
        self.head = nn.Linear(in_features, num_classes + self.unknown_output)

    def start(self, features: Tensor, labels: Tensor, class_sizes: Tensor) -> None:
        fit_head(self.head, features, labels, self.num_classes)

    def classify(self, features: Tensor) -> Tensor:
        return super().classify(features.to(self.head.weight.dtype))

    def logits(self, features: Tensor) -> Tensor:
        """The head's output, in at least single precision, for features of any precision."""
        return at_least_single(self.head(features.to(self.head.weight.dtype)))
