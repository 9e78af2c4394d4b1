"""A frozen backbone for inputs that have no labels to choose one by."""

from __future__ import annotations

import logging
from dataclasses import replace

from grod._util.processes import ProcessGroup
from grod.data import MODALITIES, Examples
from grod.embedders.transformer import TransformerEmbedder
from grod.errors import option
from grod.options import BEST, Options
from grod.training.assembling import embedder_for
from grod.training.backbones import (
    LARGER_BACKBONES,
    MULTILINGUAL_BACKBONE,
    TRIAL_ROWS,
    Candidate,
    familiar_share,
)

log = logging.getLogger(__name__)

# No trial can confirm the choice here, so the bar is lower than with labels.
FOREIGN_BELOW = 0.7


def pretrained_embedder(data: Examples, options: Options) -> tuple[TransformerEmbedder, Options]:
    """The named backbone or the default for this language, and the options that name it."""
    processes, has_words = ProcessGroup.join(options.device), MODALITIES[data.modality].has_words
    chosen = Candidate.load(data, options, processes)
    if not (options.backbone or options.revision):
        name = str(chosen.options.backbone)
        sample = chosen.data.inputs[:: 1 + len(data) // TRIAL_ROWS]
        if has_words and familiar_share(chosen.encoder, sample) < FOREIGN_BELOW:
            name = MULTILINGUAL_BACKBONE
            log.info(f"Many words are not English, so {option('backbone')} is multilingual.")
        name = LARGER_BACKBONES[name] if options.quality == BEST else name
        if name != chosen.options.backbone:
            chosen = Candidate.load(data, replace(options, backbone=name), processes)
    log.info(f"Encoding with {chosen.options.backbone} on {processes.device.type}.")
    return embedder_for(chosen.embedder.views, chosen.data, options), chosen.options
