"""The theory's transformer: equations 15, 16 and 19 to 21, with no normalisation or dropout.

A model holds M independent copies, one for each seed, because a single copy is too small to
keep a core busy. Hidden states are (M, width, N·τ): a column for each token of each input.
"""

from __future__ import annotations

import math
from collections.abc import Sequence

import torch
from torch import Tensor, nn

from grod.errors import InputError
from grod.theory.budget import Budget
from grod.theory.checks import require_whole


class Transformer(nn.Module):
    """Inputs (M, N, input_size, τ) to the logits (M, N, K + 1) of equation 21."""

    def __init__(
        self,
        budget: Budget,
        depth: int,
        *,
        input_size: int,
        classes: int,
        tokens: int = 1,
        seeds: Sequence[int] = (0,),
    ) -> None:
        super().__init__()
        require_whole(0, depth=depth)
        require_whole(1, input_size=input_size, classes=classes, tokens=tokens)
        if not seeds:
            raise InputError("seeds must hold at least one seed.")
        self.copies, self.input_size, self.tokens = len(seeds), input_size, tokens
        draw = _Initialiser(seeds)
        self.w_in = draw(budget.width, input_size, fan_in=input_size)
        self.b_in = draw(budget.width, 1, fan_in=input_size)
        self.w3 = draw(classes + 1, budget.width, fan_in=budget.width)
        self.b3 = draw(classes + 1, tokens, fan_in=budget.width)
        self.w4 = draw(classes + 1, tokens, fan_in=tokens)
        self.b4 = draw(classes + 1, fan_in=tokens)
        self.blocks = nn.Sequential(*(_Block(budget, depth, tokens, draw) for _ in range(depth)))

    def forward(self, inputs: Tensor) -> Tensor:
        if inputs.shape[:1] + inputs.shape[2:] != (self.copies, self.input_size, self.tokens):
            raise InputError(
                f"Inputs must have the shape ({self.copies}, N, {self.input_size}, "
                f"{self.tokens}), not {tuple(inputs.shape)}."
            )
        hidden = self.blocks(self.b_in.baddbmm(self.w_in, inputs.transpose(1, 2).flatten(2)))
        by_token = (self.w3 @ hidden).unflatten(2, (-1, self.tokens)) + self.b3[:, :, None]
        return ((by_token * self.w4[:, :, None]).sum(3) + self.b4[:, :, None]).mT


class _Block(nn.Module):
    def __init__(self, budget: Budget, depth: int, tokens: int, draw: _Initialiser) -> None:
        super().__init__()
        self.tokens = tokens
        width, heads, hidden = budget.width, budget.heads, budget.hidden_size
        self.w_key = draw(heads, budget.key_size, width, fan_in=width)
        self.w_query = draw(heads, budget.key_size, width, fan_in=width)
        self.w_value = draw(heads, budget.value_size, width, fan_in=width)
        self.w1 = draw(hidden, width, fan_in=width)
        self.b1 = draw(hidden, 1, fan_in=width)
        # Nothing normalises the residual sum, so its terms start smaller in a deeper model.
        values = heads * budget.value_size
        self.w_out = draw(width, values, fan_in=values * depth)  # The heads' W_O, side by side.
        self.w2 = draw(width, hidden, fan_in=hidden * depth)
        self.b2 = draw(width, 1, fan_in=hidden * depth)

    def forward(self, hidden: Tensor) -> Tensor:
        return self.feed_forward(self.attend(hidden))

    def attend(self, hidden: Tensor) -> Tensor:
        """Equation 15."""
        values = self.w_value.flatten(1, 2) @ hidden
        if self.tokens > 1:  # The softmax over a single token is 1.
            tokens = hidden.unflatten(2, (-1, self.tokens))
            keys = torch.einsum("mhkd,mdns->mhnsk", self.w_key, tokens)
            queries = torch.einsum("mhkd,mdnt->mhnkt", self.w_query, tokens)
            by_head = values.reshape(*self.w_value.shape[:3], -1, self.tokens)
            mixed = torch.einsum("mhvns,mhnst->mhvnt", by_head, (keys @ queries).softmax(3))
            values = mixed.reshape(values.shape)
        return hidden.baddbmm(self.w_out, values)

    def feed_forward(self, hidden: Tensor) -> Tensor:
        """Equation 16."""
        return hidden + self.b2.baddbmm(self.w2, self.b1.baddbmm(self.w1, hidden).relu())


class _Initialiser:
    """Uniform weights, as in `nn.Linear`. A copy's weights depend on its own seed alone."""

    def __init__(self, seeds: Sequence[int]) -> None:
        self.generators = [torch.Generator().manual_seed(seed) for seed in seeds]

    def __call__(self, *shape: int, fan_in: int) -> nn.Parameter:
        uniform = torch.stack([torch.rand(shape, generator=each) for each in self.generators])
        return nn.Parameter((2 * uniform - 1) / math.sqrt(fan_in))


def maximum_classifier(logits: Tensor) -> Tensor:
    """Equation 19: logits (..., K + 1) to labels (...). Labels start at 0, so K is unknown."""
    return logits.argmax(-1)


def score_classifier(logits: Tensor, scores: Tensor, threshold: float | Tensor) -> Tensor:
    """Equation 20: unknown where the score E (...) is below λ, and equation 19 elsewhere."""
    return maximum_classifier(logits).masked_fill(scores < threshold, logits.shape[-1] - 1)


def softmax_log_odds(logits: Tensor) -> Tensor:
    """The log odds (...) of Appendix G's E, the largest probability of a known class.

    The order is E's, but confident inputs do not tie by rounding to 1. `sigmoid` gives E.
    """
    top, place = logits[..., :-1].max(-1, keepdim=True)
    return top[..., 0] - logits.scatter(-1, place, -math.inf).logsumexp(-1)
