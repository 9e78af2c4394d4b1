"""CIDER (Ming et al. 2023): compact classes, dispersed on a sphere."""

from __future__ import annotations

import math
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from grod._util.checks import check_open_share, check_positive
from grod.errors import InputError
from grod.methods.linear import LinearMethod
from grod.methods.probe import fit_head
from grod.methods.tensors import at_least_single, class_directions, turns_within_class

EMBEDDING_WIDTH = 128
# The rates that suit a linear head would scramble a two-layer one within a few steps.
MAX_PROJECTION_LR = 1e-3


def move_prototypes(
    prototypes: Tensor, embeddings: Tensor, labels: Tensor, momentum: float
) -> Tensor:
    """π ← normalise(m·π + (1 − m)·u) for each row in turn, keeping the gradient, (K, width).

    Classes do not interact, so one round moves every class by its next row. A class that has run
    out of rows gets zeros, which leave its prototype as it is.
    """
    turns = turns_within_class(labels, len(prototypes))
    rounds = embeddings.new_zeros(int(turns.max()) + 1, *prototypes.shape)
    for rows in rounds.index_put((turns, labels), (1 - momentum) * embeddings):
        prototypes = F.normalize(rows.add(prototypes, alpha=momentum))
    return prototypes


def dispersion_loss(prototypes: Tensor, temperature: float) -> Tensor:
    """The mean over classes of log mean exp(cosine to another class's prototype / τ)."""
    itself = torch.eye(len(prototypes), dtype=torch.bool, device=prototypes.device)
    similarities = (prototypes @ prototypes.T / temperature).masked_fill(itself, -torch.inf)
    return similarities.logsumexp(dim=1).mean() - math.log(len(prototypes) - 1)


def compactness_loss(
    embeddings: Tensor, prototypes: Tensor, labels: Tensor, temperature: float
) -> Tensor:
    """Cross-entropy of the cosines to the prototypes, over τ."""
    return F.cross_entropy(embeddings @ prototypes.T / temperature, labels)


class Cider(LinearMethod):
    """L_dis + λ·L_comp on a projection of the features. The head is fitted afterwards."""

    augmented_copies = 2
    dispersion_weight = 1.0
    centre: Tensor
    prototypes: Tensor

    def __init__(
        self,
        in_features: int,
        num_classes: int,
        *,
        temperature: float = 0.1,
        momentum: float = 0.95,
        compactness_weight: float = 2.0,
    ) -> None:
        super().__init__(in_features, num_classes)
        if num_classes < 2:
            raise InputError("The methods 'cider' and 'npos' need at least two classes.")
        self.temperature = check_positive("temperature", temperature)
        self.momentum = check_open_share("momentum", momentum)
        self.compactness_weight = check_positive("compactness_weight", compactness_weight)
        self.head.requires_grad_(False)
        self.hidden = nn.Linear(in_features, in_features)
        self.projection = nn.Linear(in_features, EMBEDDING_WIDTH)
        # Kept apart from the bias: every step of the weights would move a large mean's image.
        self.register_buffer("centre", torch.zeros(in_features))
        self.register_buffer("prototypes", F.normalize(torch.randn(num_classes, EMBEDDING_WIDTH)))

    def embed(self, features: Tensor) -> Tensor:
        """Unit-length projections u, (N, 128)."""
        return F.normalize(at_least_single(self._project(features)))

    def _project(self, features: Tensor) -> Tensor:
        return self.projection(self.hidden(features.to(self.centre.dtype) - self.centre).relu())

    @torch.no_grad()
    def start(self, features: Tensor, labels: Tensor, class_sizes: Tensor) -> None:
        """Centre both layers on the sample, and put the prototypes at its class means.

        Uncentred, a random projection sends every row to nearly the same point.
        """
        features, labels = features.to(self.hidden.weight), labels.to(self.prototypes.device)
        self.centre.copy_(features.mean(dim=0))
        self.hidden.bias.zero_()
        self.projection.bias.sub_(self._project(features).mean(dim=0))
        means = class_directions(self.embed(features), labels, self.num_classes)
        self.prototypes.copy_(means.where(means.any(dim=1, keepdim=True), self.prototypes))

    def loss(self, features: Tensor, labels: Tensor) -> Tensor:
        with torch.autocast(features.device.type, enabled=False):
            embeddings = self.embed(features)
            before = self.prototypes.to(embeddings.dtype, copy=True)
            moved = move_prototypes(before, embeddings, labels, self.momentum)
            dispersion = dispersion_loss(moved, self.temperature)
            compactness = compactness_loss(embeddings, moved.detach(), labels, self.temperature)
        if self.training:
            # One overflowed batch, which a loss scaler would skip, must not spoil later ones.
            self.prototypes.copy_(moved.detach().where(moved.isfinite().all(), before))
        # The factors τ/0.1 and τ/0.07 are not in the paper, but its results were made with them.
        return self.temperature * (
            self.dispersion_weight * dispersion / 0.1 + self.compactness_weight * compactness / 0.07
        )

    def classify(self, features: Tensor) -> Tensor:
        embeddings = self.embed(features)
        return (embeddings @ self.prototypes.to(embeddings.dtype).T).argmax(dim=1)

    def finish(self, features: Tensor, labels: Tensor) -> None:
        fit_head(self.head, features, labels, self.num_classes)

    def parameter_groups(self, lr: float, head_lr: float) -> list[dict[str, Any]]:
        parameters = [*self.hidden.parameters(), *self.projection.parameters()]
        return [{"params": parameters, "lr": min(head_lr, MAX_PROJECTION_LR)}]
