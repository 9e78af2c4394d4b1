"""OOD scores from an input's features. An unknown input scores higher.

detector = grod.scores.create("vim", dim=32).fit(features, labels, weight=W, bias=b)
detector.score(new_features)
"""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

from torch import Tensor

from grod.errors import InputError
from grod.scores.base import Score
from grod.scores.fused import Fused
from grod.scores.gradient import GeneralizedOdin, GradientScore, Odin
from grod.scores.knn import NearestNeighbour
from grod.scores.logits import Energy, GeneralizedEntropy, MaxLogit, MaxSoftmax
from grod.scores.mahalanobis import (
    Mahalanobis,
    RelativeMahalanobis,
    UnitMahalanobis,
    UnitRelativeMahalanobis,
)
from grod.scores.shaping import Ash, React
from grod.scores.vim import GrodVim, Vim

__all__ = ["SCORES", "GradientScore", "Score", "create", "restore"]

SCORES: dict[str, type[Score]] = {
    "msp": MaxSoftmax,
    "maxlogit": MaxLogit,
    "energy": Energy,
    "gen": GeneralizedEntropy,
    "odin": Odin,
    "godin": GeneralizedOdin,
    "vim": Vim,
    "grod-vim": GrodVim,
    "ash": Ash,
    "react": React,
    "knn": NearestNeighbour,
    "mds": Mahalanobis,
    "mds++": UnitMahalanobis,
    "rmds": RelativeMahalanobis,
    "rmds++": UnitRelativeMahalanobis,
    "fused": Fused,
}


def create(name: str, /, **options: Any) -> Score:
    """An unfitted score, by its name in `SCORES`."""
    if not isinstance(name, str) or name not in SCORES:
        raise InputError(f"There is no score {name!r}. Choose from: {', '.join(SCORES)}.")
    valid = SCORES[name].option_names()
    for option in options:
        if option not in valid:
            choice = f"Its options are: {', '.join(valid)}." if valid else "It takes none."
            raise InputError(f"The score '{name}' has no option '{option}'. {choice}")
    return SCORES[name](**options)


def restore(name: str, options: Mapping[str, Any], tensors: Mapping[str, Tensor]) -> Score:
    """The fitted score whose `.options` and `.tensors()` these are."""
    return create(name, **options).load_tensors(tensors)
