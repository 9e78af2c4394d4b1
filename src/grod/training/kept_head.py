"""Take an already fine-tuned classifier as it is, in place of a training run."""

from __future__ import annotations

from dataclasses import replace

import torch
from torch import nn

from grod._util.processes import ProcessGroup
from grod.embedders.batches import embed_finite
from grod.embedders.transformer import TransformerEmbedder
from grod.encoders import Encoder, Views
from grod.errors import InputError, option
from grod.methods.head_scorer import logits_of
from grod.options import Options
from grod.training.defaults import usual_layers
from grod.training.run import Trained, seeded
from grod.training.split import Split


@torch.no_grad()
def adopt_classifier(
    encoder: Encoder, split: Split, options: Options, processes: ProcessGroup, with_views: bool
) -> Trained:
    """The score is fitted to the classifier's own predictions, so no labels are needed."""
    with seeded(options.seed, processes.device):
        own = encoder.requires_grad_(False).own_head()
        head = nn.Linear(own.in_features, own.out_features).requires_grad_(False)
    config = encoder.backbone.config
    labels = [str(config.id2label[i]) for i in range(config.num_labels)]
    if len(set(labels)) < max(2, len(labels)) or config.problem_type not in (
        None,
        "single_label_classification",
    ):
        raise InputError(
            f"{option('keep_head')} needs a classifier that picks one of several distinct labels, "
            f"and '{options.backbone}' is not one."
        )
    head.weight.copy_(own.weight)
    head.bias.copy_(torch.zeros(len(labels)) if own.bias is None else own.bias)
    views = Views(encoder)
    if with_views:
        views = Views.plan(encoder, 0, usual_layers(encoder), split.train.inputs[0])
    embedder = TransformerEmbedder(views, processes=processes)
    parts = {"train": split.train, "calibration": split.calibration}
    embeddings = {name: embed_finite(embedder, rows) for name, rows in parts.items()}
    guesses = [labels[i] for i in logits_of(head, embeddings["train"]["top"]).argmax(axis=1)]
    split = replace(
        split,
        train=replace(split.train, labels=guesses),
        calibration=replace(split.calibration, labels=[""] * len(split.calibration)),
    )
    return Trained(embedder, head, labels, False, options, split, embeddings)
