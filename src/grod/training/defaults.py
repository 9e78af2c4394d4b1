"""Fill in the options that the user left open, from the data's size and the hardware."""

from __future__ import annotations

import logging
import math
from collections.abc import Callable
from dataclasses import dataclass, replace

from grod.data import MODALITIES, Examples, Modality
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
    batch_size: int = 32  # for small data
    tokens_per_step: int | None = None  # of a longer text, drawn anew at each step
    fewest_validation_rows: int = 0  # Fewer would choose an epoch by chance, so the last is kept.
    tuned_share: float = 0.0  # of the views' weights, which moves to the tuned one
    withholds_classes: bool = True  # whether GROD may let some classes stand in for unknowns

    def for_method(self, options: Options) -> Options:
        if self.withholds_classes or options.method != "grod":
            return options
        own = {"withheld_weight": 0} | (options.method_options or {})
        return replace(options, method_options=own)


DEFAULTS: dict[Modality, Defaults] = {
    "text": Defaults("sentence-transformers/all-MiniLM-L6-v2", 2, 1 / 3, 1e-4, 180, 2, 8),
    "image": Defaults("facebook/dinov2-small", 1, 0, 1e-4, 100, 3, 5),
}
# Texts whose classes are not topics, such as sentiments, need features that the encoder lacks.
FOR_MIXED_CLASSES = replace(
    DEFAULTS["text"],
    layer_share=2 / 3,
    lr=3e-4,
    steps=90,
    most_epochs=6,
    batch_size=16,
    tokens_per_step=64,
    fewest_validation_rows=100,
    tuned_share=0.6,
    withholds_classes=False,
)
# The separation of topics was 0.4 to 0.9 on training data, and that of other classes up to 0.32.
TOPICS_FROM = 0.35
LARGEST_LR = 3e-4
REFERENCE_WIDTH = 384
LORA_LR_FACTOR = 5
# From here on, the batch and the learning rate are doubled.
LARGE_DATA_ROWS = 4000
# Narrower products gain nothing from bfloat16.
NARROWEST_FOR_BFLOAT16 = 128


def defaults_for(data: Examples, separation: Callable[[], float]) -> Defaults:
    """For fine-tuning an encoder whose votes will decide."""
    has_classes = MODALITIES[data.modality].has_words and not data.multi_label
    mixed = has_classes and separation() < TOPICS_FROM
    return FOR_MIXED_CLASSES if mixed else DEFAULTS[data.modality]


def usual_layers(encoder: Encoder, defaults: Defaults | None = None) -> int:
    """How many of the top blocks train by default."""
    defaults = defaults or DEFAULTS[encoder.modality]
    return max(defaults.fewest_layers, int(defaults.layer_share * len(encoder.blocks)))


def layers_to_train(options: Options, encoder: Encoder, defaults: Defaults | None) -> int | str:
    layers, count = options.train_layers, len(encoder.blocks)
    if layers is None:
        # A backbone with almost no other blocks has nothing worth sharing or caching.
        return usual if count > (usual := usual_layers(encoder, defaults)) else "all"
    return "all" if layers == "all" or int(layers) > count else layers


def complete(
    options: Options,
    encoder: Encoder,
    width: int,
    rows: int,
    views: int,
    defaults: Defaults | None = None,
) -> Options:
    defaults = defaults or DEFAULTS[encoder.modality]
    layers = layers_to_train(options, encoder, defaults)
    if options.train_layers not in (None, layers):
        log.warning(f"The backbone has only {len(encoder.blocks)} layers, so all of it trains.")
    scale = 2 if rows >= LARGE_DATA_ROWS else 1
    batch_size = options.batch_size or scale * defaults.batch_size
    epochs = math.ceil(defaults.steps / math.ceil(rows / batch_size))
    lr = min(scale * defaults.lr, LARGEST_LR) * min(1, REFERENCE_WIDTH / width)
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
