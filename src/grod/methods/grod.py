"""GROD as a training method (Zhou and Wang 2024, arXiv:2406.12915)."""

from __future__ import annotations

from typing import ClassVar, Literal

from torch import Tensor

from grod.methods.grod_head import GrodObjective
from grod.methods.linear import LinearMethod

# Unit-length logits helped on validation data with 10 classes, and hurt with 50 and 150.
MOST_CLASSES_FOR_UNIT_LOGITS = 20
# On unscaled logits an outlier's loss is unbounded, and at full weight it swamps the real rows'.
UNSCALED_SYNTHETIC_WEIGHT = 0.1


class Grod(LinearMethod):
    """GROD with this project's defaults. `GrodHead` describes the options."""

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
    ) -> None:
        super().__init__(in_features, num_classes)
        if logit_scale == "auto":
            logit_scale = 1.0 if num_classes <= MOST_CLASSES_FOR_UNIT_LOGITS else None
        if synthetic_weight is None:
            synthetic_weight = UNSCALED_SYNTHETIC_WEIGHT if logit_scale is None else 1.0
        self.objective = GrodObjective(
            gamma, alpha, num, filter_strength, logit_scale, synthetic_weight
        )

    def loss(self, features: Tensor, labels: Tensor) -> Tensor:
        return self.objective.loss(self.head, features, labels)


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
        )
