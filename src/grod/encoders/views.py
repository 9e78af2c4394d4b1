"""More than one view of an input from one pass: tuned, pretrained, and from a lower layer.

Fine-tuning discards what the classes don't need, and that is often what marks an input as foreign.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from copy import deepcopy
from typing import Any

import torch
from torch import Tensor, nn

from grod.encoders.base import Encoder
from grod.encoders.batch import Batch, Layout

# The pretrained copy of the tuned blocks may add at most this share to a pass.
LARGEST_COPIED_SHARE = 1 / 3


class Views(nn.Module):
    """Its own weights are only the pretrained copy of the top blocks."""

    encoder: Encoder

    def __init__(
        self, encoder: Encoder, width: int, lower_block: int | None, pretrained: bool
    ) -> None:
        """The lower view is the mean token entering `lower_block`. The copy starts there too."""
        super().__init__()
        self.__dict__["encoder"] = encoder  # not a submodule
        self.width = width  # of the tuned features
        self.lower_block, self.pretrained = lower_block, pretrained
        self.blocks = nn.ModuleList(deepcopy(encoder.blocks[lower_block:]) if pretrained else ())
        self.final_norm = deepcopy(encoder.final_norm) if pretrained else None
        self.requires_grad_(False).eval()

    @classmethod
    def plan(cls, encoder: Encoder, width: int, tuned: int | str, usual: int, sample: Any) -> Views:
        """Before the top `tuned` blocks train. With none or all, look `usual` blocks down."""
        count = len(encoder.blocks)
        partly = isinstance(tuned, int) and 0 < tuned < count
        depth = int(tuned) if partly else min(usual, count - 1)
        if depth < 1:
            return cls(encoder, width, None, False)
        if encoder.architecture is None:
            shown = _shows_tokens(encoder, count - depth, sample)
            return cls(encoder, width, count - depth if shown else None, False)
        return cls(encoder, width, count - depth, partly and depth <= LARGEST_COPIED_SHARE * count)

    @property
    def settings(self) -> dict[str, Any]:
        return {"width": self.width, "lower_block": self.lower_block, "pretrained": self.pretrained}

    def forward(self, batch: Batch) -> Tensor:
        """(B, w): the tuned features, then any pretrained ones, then any lower ones."""
        encoder = self.encoder
        if self.lower_block is None or batch.stage == "features":
            return encoder(batch)
        if encoder.architecture is None:
            mask = Layout(batch.lengths, encoder.device).mask
            return self.around(lambda: encoder(batch), mask if encoder.modality == "text" else None)
        below = encoder.lower(batch, self.lower_block).to(encoder.device)
        found = [encoder(below)]
        if self.pretrained:
            found.append(encoder.upper(below, list(self.blocks), self.final_norm))
        layout = Layout(below.lengths, encoder.device)
        return torch.cat([*found, mean_token(layout.pad(below.values), layout.mask)], dim=1)

    def around(self, plain: Callable[[], Tensor], mask: Tensor | None) -> Tensor:
        """The views during the backbone's own pass. A text's pretrained view is not among them."""
        if self.lower_block is None:
            return plain()
        with _entering(self.encoder.blocks[self.lower_block]) as seen:
            found = [plain()]
        hidden = seen[0]
        if self.pretrained:
            assert mask is None
            for block in self.blocks:
                hidden = block(hidden)
            hidden = self.final_norm(hidden) if self.final_norm else hidden
            found.append(self.encoder.pool(hidden, torch.ones_like(hidden[:, :, 0])))
        return torch.cat([*found, mean_token(seen[0], mask)], dim=1)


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
    return len(hidden) == rows and (encoder.modality != "text" or hidden.shape[1] == len(row))
