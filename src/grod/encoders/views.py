"""More than one view of an input from one pass: `top`, `pretrained` and `lower`.

Fine-tuning discards what the classes don't need, and that is often what marks an input as foreign.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from copy import deepcopy
from functools import partial
from typing import Any

import torch
from torch import Tensor, nn

from grod.encoders.base import Encoder
from grod.encoders.batch import Batch, Layout

# The pretrained copy of the tuned blocks may add at most this share to a pass.
LARGEST_COPIED_SHARE = 2 / 3


class Views(nn.Module):
    """Its own weights are only the pretrained copy of the top blocks."""

    encoder: Encoder

    def __init__(
        self,
        encoder: Encoder,
        lower_block: int | None = None,
        pretrained: bool = False,
        lower_offset: int = 0,
    ) -> None:
        """The copy starts at `lower_block`.

        The lower view is the mean token there, or after the copy's first `lower_offset` blocks.
        """
        super().__init__()
        self.__dict__["encoder"] = encoder  # not a submodule
        self.lower_block, self.pretrained, self.lower_offset = lower_block, pretrained, lower_offset
        self.blocks = nn.ModuleList(deepcopy(encoder.blocks[lower_block:]) if pretrained else ())
        self.final_norm = deepcopy(encoder.final_norm) if pretrained else None
        self.requires_grad_(False).eval()

    @classmethod
    def plan(cls, encoder: Encoder, tuned: int | str, usual: int, sample: Any) -> Views:
        """Before the top `tuned` blocks train. With none or all, look `usual` blocks down."""
        count = len(encoder.blocks)
        partly = isinstance(tuned, int) and 0 < tuned < count
        depth = int(tuned) if partly else min(usual, count - 1)
        if depth < 1:
            return cls(encoder)
        if encoder.architecture is None:
            shown = _shows_tokens(encoder, count - depth, sample)
            return cls(encoder, count - depth if shown else None, False)
        copied = keeps_copy(encoder, tuned)
        return cls(encoder, count - depth, copied, max(depth - usual, 0) if copied else 0)

    def untuned(self) -> Encoder:
        """A copy of the encoder, with the pretrained blocks back in place if there are any."""
        encoder = deepcopy(self.encoder)
        if self.pretrained:
            tuned = nn.ModuleList(encoder.blocks[self.lower_block :])
            tuned.load_state_dict(self.blocks.state_dict())
            if encoder.final_norm is not None and self.final_norm is not None:
                encoder.final_norm.load_state_dict(self.final_norm.state_dict())
        return encoder

    @property
    def settings(self) -> dict[str, Any]:
        return {name: getattr(self, name) for name in ("lower_block", "pretrained", "lower_offset")}

    @property
    def lower_depth(self) -> int | None:
        """How many blocks lie below the lower view."""
        return self.lower_block and self.lower_block + self.lower_offset

    def forward(self, batch: Batch) -> dict[str, Tensor]:
        """Each view (B, d) by name."""
        encoder = self.encoder
        if self.lower_block is None:
            return {"top": encoder(batch)}
        if encoder.architecture is None:
            mask = Layout(batch.lengths, encoder.device).mask
            return self.around(lambda: encoder(batch), mask if encoder.pads else None)
        below = encoder.lower(batch, self.lower_block).to(encoder.device)
        top, layout = encoder(below), Layout(below.lengths, encoder.device)
        if self.lower_offset:
            below = encoder.through(below, list(self.blocks)[: self.lower_offset])
        upper = partial(encoder.upper, below)
        return self.named(top, layout.pad(below.values), layout.mask, upper)

    def around(self, plain: Callable[[], Tensor], mask: Tensor | None) -> dict[str, Tensor]:
        """The views during the backbone's own pass, which has a pretrained copy only for images."""
        if self.lower_block is None:
            return {"top": plain()}
        with _entering(self.encoder.blocks[self.lower_block]) as seen:
            top = plain()
        lower = nn.Sequential(*self.blocks[: self.lower_offset])(seen[0])

        def upper(blocks: Sequence[nn.Module], norm: nn.Module | None) -> Tensor:
            hidden = nn.Sequential(*blocks, norm or nn.Identity())(lower)
            return self.encoder.pool(hidden, torch.ones_like(hidden[:, :, 0]))

        return self.named(top, lower, mask, upper)

    def named(
        self,
        top: Tensor,
        hidden: Tensor,
        mask: Tensor | None,
        upper: Callable[[Sequence[nn.Module], nn.Module | None], Tensor],
    ) -> dict[str, Tensor]:
        """`hidden` (B, L, d) enters the lower block, and `upper` takes it through other blocks."""
        rest = list(self.blocks)[self.lower_offset :]
        copy = {"pretrained": upper(rest, self.final_norm)} if self.pretrained else {}
        return {"top": top, **copy, "lower": mean_token(hidden, mask)}


def keeps_copy(encoder: Encoder, tuned: int | str) -> bool:
    """Whether there will be a `pretrained` view after the top `tuned` blocks train."""
    few = isinstance(tuned, int) and 0 < tuned <= LARGEST_COPIED_SHARE * len(encoder.blocks)
    return few and encoder.architecture is not None


def mean_token(hidden: Tensor, mask: Tensor | None) -> Tensor:
    """(B, L, d) to (B, d), over the tokens where the mask (B, L) is set."""
    if mask is None:
        return hidden.mean(dim=1)
    # Some models pad further on their own.
    return (hidden[:, : mask.shape[1]] * mask[:, :, None]).sum(dim=1) / mask.sum(1, keepdim=True)


@contextmanager
def _entering(block: nn.Module) -> Iterator[list[Any]]:
    seen: list[Any] = []

    def watch(block: nn.Module, args: Any, kwargs: Any) -> None:
        seen.append(args[0] if args else kwargs.get("hidden_states"))

    with block.register_forward_pre_hook(watch, with_kwargs=True):
        yield seen


@torch.no_grad()
def _shows_tokens(encoder: Encoder, block: int, sample: Any) -> bool:
    """Whether a block of an unknown architecture takes (rows, tokens, width), as most do."""
    row = encoder.prepare([sample])[0][0]
    rows = 2 if len(row) != 2 else 3  # so that swapped axes show
    with _entering(encoder.blocks[block]) as seen:
        encoder(Batch.of([row] * rows))
    if len(seen) != 1 or not isinstance(hidden := seen[0], Tensor) or hidden.ndim != 3:
        return False
    return len(hidden) == rows and (not encoder.pads or hidden.shape[1] == len(row))
