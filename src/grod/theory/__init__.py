"""The paper's theory (Appendices C to F). Only `transformer` needs torch."""

from grod.theory.bound import Bound, Constants, learnability_bound
from grod.theory.budget import Budget, narrow_budget, parameter_count, wide_budget

__all__ = [
    "Bound",
    "Budget",
    "Constants",
    "learnability_bound",
    "narrow_budget",
    "parameter_count",
    "wide_budget",
]
