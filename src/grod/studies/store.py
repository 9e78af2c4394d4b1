"""Keep a finished run, and what was computed from it, as safetensors with JSON notes."""

from __future__ import annotations

import hashlib
import json
from collections.abc import Callable, Mapping
from dataclasses import asdict
from pathlib import Path
from typing import Any

import numpy as np
import torch
from safetensors import SafetensorError, safe_open
from safetensors.torch import load_file, save_file
from torch import Tensor

from grod._util.array_files import under, within
from grod._util.disk.atomic import replace_file
from grod._util.processes import ProcessGroup
from grod.data import Examples
from grod.embedders.transformer import TransformerEmbedder
from grod.embeddings import DENSE_VIEWS, Embeddings
from grod.encoders import Encoder, Views
from grod.errors import InputError
from grod.methods.heads import describe_head, restore_head
from grod.options import Options
from grod.training.checkpoints import describe_run
from grod.training.run import Trained, load_encoder
from grod.training.split import Split

Arrays = Mapping[str, np.ndarray]
Notes = dict[str, Any]


def remembered(path: Path, compute: Callable[[], tuple[Arrays, float]]) -> tuple[Arrays, float]:
    """Arrays and the seconds that they took, computed and written if the file is not there."""
    if not path.exists():
        arrays, seconds = compute()
        write(path, {name: torch.from_numpy(v) for name, v in arrays.items()}, {"seconds": seconds})
    seconds = read_notes(path)["seconds"]
    return {name: value.numpy() for name, value in load_file(path).items()}, seconds


def write(path: Path, tensors: dict[str, Tensor], notes: Notes) -> None:
    # Copies, because safetensors refuses tied weights.
    own = {name: value.detach().cpu().contiguous().clone() for name, value in tensors.items()}
    with replace_file(path) as temporary:
        save_file(own, temporary, metadata={"notes": json.dumps(notes)})


def read_notes(path: Path) -> Notes:
    try:
        with safe_open(path, "pt") as file:
            return json.loads(file.metadata()["notes"])
    except (SafetensorError, KeyError, TypeError, ValueError):
        raise InputError(f"{path} is damaged. Delete it, and it will be made again.") from None


def fingerprint(examples: Examples | None) -> str:
    """Equal for the same inputs and labels in the same order, wherever their files are."""
    return describe_run(Options(), [examples])["data"][:20]


def weights_digest(encoder: Encoder) -> str:
    digest = hashlib.sha256()
    for value in encoder.state_dict().values():
        digest.update(value.cpu().contiguous().numpy().tobytes())
    return digest.hexdigest()


def write_trained(path: Path, trained: Trained, seconds: float | None) -> None:
    """Of the encoder, keep only the weights that training changed."""
    cpu, embedder = ProcessGroup(torch.device("cpu")), trained.embedder
    pretrained = load_encoder(trained.split.train, trained.options, cpu)[0].state_dict()
    tuned = {
        name: value
        for name, value in embedder.encoder.state_dict().items()
        if not torch.equal(value.cpu(), pretrained[name])
    }
    tensors = under("encoder", tuned) | under("head", trained.head.state_dict())
    for part, embeddings in trained.embeddings.items():
        tensors |= under(part, {name: torch.from_numpy(v) for name, v in embeddings.items()})
    notes = {
        "head": describe_head(trained.head),
        "labels": trained.labels,
        "unknown_output": trained.unknown_output,
        "options": asdict(trained.options),
        "views": embedder.views.settings,
        "parts": list(trained.embeddings),
        "seconds": seconds,
    }
    write(path, tensors, notes)


def read_trained(path: Path, split: Split, processes: ProcessGroup) -> Trained:
    notes, tensors = read_notes(path), load_file(path)
    options = Options(**notes["options"])
    encoder = load_encoder(split.train, options, processes)[0].requires_grad_(False)
    views = Views(encoder, **notes["views"])  # while it is still pretrained
    encoder.load_state_dict(within("encoder", tensors), strict=False)
    head = restore_head(notes["head"], within("head", tensors))
    embeddings = {
        part: Embeddings(
            {name: value.numpy() for name, value in within(part, tensors).items()}
        ).only(*DENSE_VIEWS)
        for part in notes["parts"]
    }
    split = split.withholding_outliers() if "withheld" in embeddings else split
    embedder = TransformerEmbedder(views)
    return Trained(
        embedder, head, notes["labels"], notes["unknown_output"], options, split, embeddings
    )
