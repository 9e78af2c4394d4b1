"""Refuse sizes and constants for which the theory's formulas mean nothing."""

import math
from numbers import Integral, Real

from grod.errors import InputError


def require_whole(least: int, **values: object) -> None:
    for name, value in values.items():
        if isinstance(value, bool) or not isinstance(value, Integral) or int(value) < least:
            raise InputError(f"{name} must be a whole number of at least {least}, not {value!r}.")


def require_above(limit: float, **values: object) -> None:
    for name, value in values.items():
        if not isinstance(value, Real) or not limit < float(value) < math.inf:
            raise InputError(f"{name} must be a finite number above {limit:g}, not {value!r}.")
