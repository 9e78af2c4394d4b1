"""How well a multi-label model's labels match the true ones."""

from __future__ import annotations

from typing import Any

import numpy as np


def f1_figures(given: np.ndarray, true: np.ndarray) -> dict[str, Any]:
    """Of marks (N, K). The macro average is over the labels that some row has or is given."""
    right, both = (given & true).sum(axis=0), given.sum(axis=0) + true.sum(axis=0)
    used = both > 0
    return {
        "micro_f1": float(2 * right.sum() / both.sum()) if used.any() else None,
        "macro_f1": float(np.mean(2 * right[used] / both[used])) if used.any() else None,
        "exact_match": float((given == true).all(axis=1).mean()),
    }
