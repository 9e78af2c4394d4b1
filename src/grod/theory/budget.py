"""A block's budget, what it costs, and the two budgets that Theorem 4 proves sufficient."""

from __future__ import annotations

from dataclasses import astuple, dataclass

from grod.theory.checks import require_whole


@dataclass(frozen=True)
class Budget:
    """The sizes of one block: m = (d̂, h, m_h, m_V, r) in Appendix C."""

    width: int
    heads: int
    key_size: int
    value_size: int
    hidden_size: int

    def __post_init__(self) -> None:
        require_whole(1, **vars(self))

    def __str__(self) -> str:
        return f"({', '.join(map(str, astuple(self)))})"


def parameter_count(
    budget: Budget, depth: int, *, input_size: int, classes: int, tokens: int = 1
) -> int:
    """The weights of the input layer, `depth` blocks (15, 16) and the K + 1 outputs (21)."""
    require_whole(0, depth=depth)
    require_whole(1, input_size=input_size, classes=classes, tokens=tokens)
    embedding = budget.width * (input_size + 1)
    attention = 2 * budget.heads * budget.width * (budget.key_size + budget.value_size)
    feed_forward = 2 * budget.width * budget.hidden_size + budget.hidden_size + budget.width
    outputs = (classes + 1) * (budget.width + 2 * tokens + 1)
    return embedding + depth * (attention + feed_forward) + outputs


def narrow_budget(*, input_size: int) -> Budget:
    """Theorem 4's budget for a deep model. Of the depth, the theorem gives only the order."""
    require_whole(1, input_size=input_size)
    return Budget(input_size, heads=2, key_size=1, value_size=1, hidden_size=4)


def wide_budget(*, input_size: int, classes: int, tokens: int = 1) -> Budget:
    """Theorem 4's budget for two blocks: (K + 1)·(2w, 1, 1, w, 2w), with w = τ(2τd̂₀ + 1)."""
    require_whole(1, input_size=input_size, classes=classes, tokens=tokens)
    w = tokens * (2 * tokens * input_size + 1)
    return Budget(*((classes + 1) * size for size in (2 * w, 1, 1, w, 2 * w)))
