"""A PyTorch encoder, with its head, its pretrained copy and its lexicon, as files."""

from __future__ import annotations

from pathlib import Path
from typing import Any

import torch
from safetensors.torch import load_file, save_file

from grod._util.array_files import read_arrays, write_arrays
from grod._util.devices import choose_device
from grod._util.processes import ProcessGroup
from grod.detector.detector import Detector
from grod.encoders import ENCODERS, Views
from grod.encoders.embedder import TorchEmbedder
from grod.encoders.lexical import Lexicon
from grod.methods.heads import build_head, describe_head
from grod.model.model import Embedder
from grod.scores import GradientScore

BACKBONE_FOLDER = "backbone"
HEAD_FILE = "head.safetensors"
PRETRAINED_FILE = "pretrained.safetensors"
LEXICON_FILE = "lexicon.safetensors"


def write_embedder(embedder: Embedder, folder: Path) -> dict[str, Any]:
    """Returns the manifest's `runtime`."""
    assert isinstance(embedder, TorchEmbedder)
    embedder.encoder.save(folder / BACKBONE_FOLDER)
    if embedder.head is not None:
        save_file(embedder.head.state_dict(), folder / HEAD_FILE)
    if embedder.views.pretrained:
        weights = {name: each.contiguous() for name, each in embedder.views.state_dict().items()}
        save_file(weights, folder / PRETRAINED_FILE)
    if embedder.lexicon is not None:
        write_arrays(folder / LEXICON_FILE, embedder.lexicon.tensors)
    return {
        "encoder": embedder.encoder.settings,
        "views": embedder.views.settings,
        "head": embedder.head and describe_head(embedder.head),
        "lexicon": embedder.lexicon is not None,
    }


def read_embedder(
    folder: Path,
    manifest: dict[str, Any],
    detector: Detector,
    requested_device: str | None,
    under_torchrun: bool,
) -> TorchEmbedder:
    runtime, head, lexicon = manifest["runtime"], None, None
    processes = ProcessGroup.join(requested_device) if under_torchrun else None
    device = processes.device if processes else choose_device(requested_device)
    with torch.random.fork_rng([]):  # Building layers draws numbers that the caller may count on.
        encoder = ENCODERS[manifest["modality"]].restore(
            folder / BACKBONE_FOLDER, runtime["encoder"]
        )
        if runtime["head"]:
            head = build_head(runtime["head"]).requires_grad_(False).eval()
            head.load_state_dict(load_file(folder / HEAD_FILE))
    views = Views(encoder.requires_grad_(False).to(device), **runtime["views"])
    if views.pretrained:
        views.load_state_dict(load_file(folder / PRETRAINED_FILE))
    if runtime["lexicon"]:
        lexicon = Lexicon(encoder.processor, **read_arrays(folder / LEXICON_FILE))
    score = getattr(detector.scorer, "strangeness", None)
    gradient_score = score if isinstance(score, GradientScore) else None
    return TorchEmbedder(views, head, lexicon, gradient_score, processes)
