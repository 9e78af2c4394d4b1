"""Training methods: each owns a head, and turns features into a loss."""

from __future__ import annotations

import inspect
from typing import Any

from grod.errors import InputError
from grod.methods.base import Method
from grod.methods.binary import BinaryCrossEntropy, BinaryGrod
from grod.methods.cider import Cider
from grod.methods.cross_entropy import CrossEntropy
from grod.methods.godin import Godin
from grod.methods.grod import Grod, GrodPaper
from grod.methods.grod_head import GrodHead
from grod.methods.logitnorm import LogitNorm
from grod.methods.npos import Npos
from grod.methods.outlier_exposure import OutlierExposure

__all__ = ["METHODS", "GrodHead", "Method", "create"]

METHODS: dict[str, type[Method]] = {
    "grod": Grod,
    "grod-paper": GrodPaper,
    "ce": CrossEntropy,
    "godin": Godin,
    "npos": Npos,
    "cider": Cider,
    "logitnorm": LogitNorm,
    "oe": OutlierExposure,
}
MULTI_LABEL_METHODS: dict[str, type[Method]] = {"grod": BinaryGrod, "ce": BinaryCrossEntropy}


def create(name: str, in_features: int, num_classes: int, **options: Any) -> Method:
    """The method of that name, for features `in_features` wide."""
    if name not in METHODS:
        raise InputError(f"There is no method {name!r}. Choose from: {', '.join(METHODS)}.")
    return build(METHODS[name], name, in_features, num_classes, options)


def build(
    kind: type[Method], name: str, in_features: int, num_classes: int, options: dict[str, Any]
) -> Method:
    parameters = inspect.signature(kind).parameters.values()
    accepted = [each.name for each in parameters if each.kind is each.KEYWORD_ONLY]
    for option in options:
        if option not in accepted:
            raise InputError(
                f"The method {name!r} has no option {option!r}. "
                f"Its options: {', '.join(accepted) or 'none'}."
            )
    return kind(in_features, num_classes, **options)
