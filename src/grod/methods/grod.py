"""GROD as a training method (Zhou and Wang 2024, arXiv:2406.12915)."""

from __future__ import annotations

from dataclasses import replace
from typing import ClassVar, Literal

import torch
from torch import Tensor

from grod._util.checks import check_count, check_non_negative, check_share
from grod.errors import InputError
from grod.methods.grod_head import GrodObjective
from grod.methods.linear import LinearMethod
from grod.methods.prototypes import Prototypes
from grod.methods.tensors import at_least_single
from grod.methods.withheld import WithheldClasses
from grod.synthesis.running import RecentRows

# Unit-length logits helped on validation data with 10 classes, and hurt with 50 and 150.
MOST_CLASSES_FOR_UNIT_LOGITS = 20
# On unscaled logits an outlier's loss is unbounded, and at full weight it swamps the real rows'.
UNSCALED_SYNTHETIC_WEIGHT = 0.1
# Withholding classes helped on validation data of 500 rows, and no longer at 2,000.
WITHHELD_WEIGHT, WITHHELD_BELOW_ROWS = 3.0, 2000


class Grod(LinearMethod):
    """GROD, with withheld classes and midpoints as outliers too, and a pull toward prototypes.

    `GrodHead` describes the paper's options. `running_rows`, `warm_up`, `soft_labels` and
    `always_lda` make up the authors' later version.
    """

    outliers: ClassVar[Literal["unused", "optional", "required"]] = "optional"
    unknown_output = True

    def __init__(
        self,
        in_features: int,
        num_classes: int,
        *,
        gamma: float = 0.1,
        alpha: float | None = None,
        num: int = 1,
        filter_strength: float | None = 0.1,
        logit_scale: float | Literal["auto"] | None = "auto",
        synthetic_weight: float | None = None,
        between_weight: float = 0.1,
        pull_weight: float = 0.3,
        withheld_weight: float | None = None,
        running_rows: int | None = None,
        warm_up: float = 0.0,
        soft_labels: bool = False,
        always_lda: bool = False,
    ) -> None:
        super().__init__(in_features, num_classes)
        self.pull_weight = check_non_negative("pull_weight", pull_weight)
        if withheld_weight is not None:
            check_non_negative("withheld_weight", withheld_weight)
        self.warm_up, self._warming_up = check_share("warm_up", warm_up), False
        if running_rows is not None:
            check_count("running_rows", running_rows)
        if running_rows == 1 or (soft_labels is True and running_rows is None):
            raise InputError("running_rows must be at least 2, and soft_labels needs it.")
        if logit_scale == "auto":
            logit_scale = 1.0 if num_classes <= MOST_CLASSES_FOR_UNIT_LOGITS else None
        if synthetic_weight is None:
            synthetic_weight = UNSCALED_SYNTHETIC_WEIGHT if logit_scale is None else 1.0
        self.objective = GrodObjective(
            gamma,
            alpha,
            num,
            filter_strength,
            logit_scale,
            synthetic_weight,
            between_weight,
            always_lda,
            soft_labels,
        )
        self.prototypes = Prototypes(num_classes, in_features) if pull_weight else None
        self._withholding_by_data = withheld_weight is None
        self.withheld_weight = WITHHELD_WEIGHT if withheld_weight is None else withheld_weight
        self.withheld = WithheldClasses(num_classes, in_features) if self.withheld_weight else None
        self.recent = RecentRows(num_classes, running_rows, in_features) if running_rows else None

    def start(self, features: Tensor, labels: Tensor, class_sizes: Tensor) -> None:
        super().start(features, labels, class_sizes)
        if self.prototypes is not None:
            self.prototypes.update(features, labels, share=1.0)
        # Withheld classes stand in for real outliers, and would drown those that were given.
        needless = class_sizes.sum() >= WITHHELD_BELOW_ROWS or (labels == self.num_classes).any()
        if self._withholding_by_data and needless:
            self.withheld = None
        if self.withheld is not None:
            self.withheld.update(features, labels)

    def advance(self, progress: float) -> None:
        self._warming_up = progress < self.warm_up

    def loss(self, features: Tensor, labels: Tensor) -> Tensor:
        objective = self.objective
        if self._warming_up:
            objective = replace(objective, gamma=0.0, synthetic_weight=0.0, between_weight=0.0)
        loss = objective.loss(self.head, features, labels, self.recent)
        terms = (self.pull_weight, self.prototypes), (self.withheld_weight, self.withheld)
        with torch.autocast(features.device.type, enabled=False):
            for weight, term in terms:
                if term is not None:
                    loss = loss + weight * term.loss(at_least_single(features), labels)
                    if self.training:
                        term.update(features, labels)
        return loss


class GrodPaper(Grod):
    """GROD as printed, with the paper's score. The options are those of the paper's ablation."""

    outliers = "unused"
    own_score = "grod-vim"

    def __init__(
        self,
        in_features: int,
        num_classes: int,
        *,
        gamma: float = 0.1,
        alpha: float | None = None,
        num: int = 1,
        filter_strength: float | None = 0.1,
        synthetic_weight: float = 1.0,
    ) -> None:
        super().__init__(
            in_features,
            num_classes,
            gamma=gamma,
            alpha=alpha,
            num=num,
            filter_strength=filter_strength,
            logit_scale=None,
            synthetic_weight=synthetic_weight,
            between_weight=0.0,
            pull_weight=0.0,
            withheld_weight=0.0,
        )
