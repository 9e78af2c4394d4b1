"""Fill in the options that the user left open, from the data's size and the hardware."""

from __future__ import annotations

import logging
import math
from dataclasses import dataclass, replace

from grod.data import Modality
from grod.encoders import Encoder
from grod.encoders.arithmetic import has_bfloat16
from grod.options import Options

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Defaults:
    backbone: str
    fewest_layers: int  # of the top blocks, which train
    layer_share: float  # a deeper backbone trains this share of its blocks
    lr: float  # for small data and a backbone 384 wide; wider ones get proportionally less
    steps: int  # small data gets more epochs, to come near this many steps
    fewest_epochs: int
    most_epochs: int


DEFAULTS: dict[Modality, Defaults] = {
    "text": Defaults("sentence-transformers/all-MiniLM-L6-v2", 2, 1 / 3, 1e-4, 180, 2, 8),
    "image": Defaults("facebook/dinov2-small", 1, 0, 1e-4, 100, 3, 5),
}
REFERENCE_WIDTH = 384
LORA_LR_FACTOR = 5
SMALL_DATA_BATCH = 32
# From here on, the batch and the learning rate are doubled.
LARGE_DATA_ROWS = 4000
# Narrower products gain nothing from bfloat16.
NARROWEST_FOR_BFLOAT16 = 128


def usual_layers(encoder: Encoder) -> int:
    """How many of the top blocks train by default."""
    defaults = DEFAULTS[encoder.modality]
    return max(defaults.fewest_layers, int(defaults.layer_share * len(encoder.blocks)))


def complete(options: Options, encoder: Encoder, width: int, rows: int, views: int) -> Options:
    defaults = DEFAULTS[encoder.modality]
    layers = options.train_layers
    if layers is None:
        # A backbone with almost no other blocks has nothing worth sharing or caching.
        usual = usual_layers(encoder)
        layers = usual if len(encoder.blocks) > usual else "all"
    elif layers != "all" and int(layers) > len(encoder.blocks):
        log.warning(f"The backbone has only {len(encoder.blocks)} layers, so all of it trains.")
    if layers != "all" and int(layers) > len(encoder.blocks):
        layers = "all"
    scale = 2 if rows >= LARGE_DATA_ROWS else 1
    batch_size = options.batch_size or scale * SMALL_DATA_BATCH
    epochs = math.ceil(defaults.steps / math.ceil(rows / batch_size))
    lr = scale * defaults.lr * min(1, REFERENCE_WIDTH / width)
    lr *= LORA_LR_FACTOR if options.lora else 1
    views_need_dropout = views > 1 and not encoder.augments
    half = layers != 0 and has_bfloat16(encoder.device) and width >= NARROWEST_FOR_BFLOAT16
    return replace(
        options,
        train_layers=layers,
        batch_size=batch_size,
        epochs=options.epochs or min(max(epochs, defaults.fewest_epochs), defaults.most_epochs),
        lr=options.lr or lr,
        dropout=views_need_dropout if options.dropout is None else options.dropout,
        precision=options.precision or ("bfloat16" if half else "float32"),
    )
