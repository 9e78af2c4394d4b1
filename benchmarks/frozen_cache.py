"""Keep the pretrained blocks' output on disk, so that every method and seed shares one pass."""

import hashlib
import os
import zlib
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import torch

from grod._util.devices import choose_device
from grod.encoders import Batch, Encoder, Views


def share_frozen_blocks(folder: Path) -> None:
    """Make encoders remember each row. Only the running time changes."""
    if Views.forward.__module__ == __name__ or choose_device(None).type != "cpu":
        return  # An accelerator is quicker than the disk.
    compute_lower, compute_upper = Encoder.lower, Encoder.upper
    compute_views = Views.forward

    def shelf(encoder: Encoder, stage: int | str) -> Path:
        precision = "bfloat16" if torch.is_autocast_enabled(encoder.device.type) else "float32"
        return folder / f"{Path(encoder.backbone.name_or_path).name}-{stage}-{precision}"

    def lower(encoder: Encoder, batch: Batch, stop: int) -> Batch:
        if batch.stage != "input" or stop == len(encoder.blocks):
            return compute_lower(encoder, batch, stop)
        rows = _remembered(
            shelf(encoder, stop), batch, lambda new: compute_lower(encoder, new, stop).rows()
        )
        return Batch.of(rows, stop)

    def upper(encoder: Encoder, batch: Batch, blocks: Any, norm: Any) -> torch.Tensor:
        if blocks[-1] is encoder.blocks[-1]:  # tuned, and not the pretrained copy
            return compute_upper(encoder, batch, blocks, norm)
        rows = _remembered(
            shelf(encoder, "top"), batch, lambda new: compute_upper(encoder, new, blocks, norm)
        )
        return torch.stack(rows).to(encoder.device)

    def views(owner: Views, batch: Batch) -> dict[str, torch.Tensor]:
        """With no pretrained copy, the views themselves are kept, by the last block's weights."""
        if owner.pretrained or owner.lower_block is None or batch.stage != "input":
            return compute_views(owner, batch)
        weights = next(owner.encoder.blocks[-1].parameters()).detach().cpu().contiguous().numpy()
        rows = _remembered(
            shelf(owner.encoder, f"views-{zlib.crc32(weights):08x}"),
            batch,
            lambda new: torch.stack([*compute_views(owner, new).values()], dim=1),
        )
        return dict(zip(("top", "lower"), torch.stack(rows).unbind(dim=1), strict=True))

    Encoder.lower, Encoder.upper, Views.forward = lower, upper, views


def _remembered(
    shelf: Path, batch: Batch, compute: Callable[[Batch], Sequence[torch.Tensor]]
) -> list[torch.Tensor]:
    shelf.mkdir(parents=True, exist_ok=True)
    rows, partial = batch.rows(), shelf / f"partial-{os.getpid()}.npy"
    paths = [shelf / f"{hashlib.sha256(r.cpu().numpy().tobytes()).hexdigest()}.npy" for r in rows]
    if missing := [i for i, path in enumerate(paths) if not path.exists()]:
        found = compute(Batch.of([rows[i] for i in missing], batch.stage))
        for i, row in zip(missing, found, strict=True):
            np.save(partial, row.float().cpu().numpy())
            partial.replace(paths[i])
    return [torch.from_numpy(np.load(path)) for path in paths]
