"""A Hugging Face backbone on PyTorch, with its pretrained copy and its lexicon."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from copy import deepcopy
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Any, Self, cast

import numpy as np
import torch
from safetensors.torch import load_file, save_file
from torch import Tensor

from grod._util.array_files import read_arrays, write_arrays
from grod._util.devices import choose_device
from grod._util.processes import ProcessGroup
from grod.compiling.runtime import Runtime
from grod.data import Input, Modality
from grod.detector.decisions import Decisions, Scorer
from grod.detector.votes import VoteScorer
from grod.embedders.base import Access, Embedder
from grod.embedders.windows import Windows
from grod.embeddings import Embeddings
from grod.encoders import ENCODERS, Batch, Encoder, TextEncoder, Views
from grod.encoders.arithmetic import in_precision, store_by_column
from grod.encoders.batch import in_row_order
from grod.encoders.lexical import Lexicon, add_symbols, missing_symbols
from grod.encoders.terms import Terms
from grod.methods.head_scorer import HeadScorer, Step

BACKBONE_FOLDER = "backbone"
PRETRAINED_FILE, LEXICON_FILE = "pretrained.safetensors", "lexicon.safetensors"
TERMS_FILE = "terms.safetensors"


@dataclass(eq=False, repr=False)
class TransformerEmbedder(Embedder):
    kind = "transformer"
    views: Views
    lexicon: Lexicon | None = None
    # Set only while every process of the group embeds the same inputs.
    processes: ProcessGroup | None = None
    windows: int = 1  # the most that are read of a text
    terms: Terms | None = None
    words_share: float = 0.0  # of a squared distance, which the other views give up
    tuned_share: float = 0.0  # of the rest, which they give up to `top` on top of its own

    def __post_init__(self) -> None:
        self.modality = self.encoder.modality
        store_by_column([*self.encoder.blocks, *self.views.blocks])
        self.runtime = Runtime(self.views)

    @property
    def encoder(self) -> Encoder:
        return self.views.encoder

    @property
    def view_weights(self) -> dict[str, float]:
        """Without a `pretrained` view, `top` takes its share."""
        weights = dict(self.encoder.view_weights)
        if not self.views.pretrained:
            weights["top"] += weights.pop("pretrained")
        absent = {"lower": self.views.lower_block is None, "lexical": self.lexicon is None}
        weights = {name: weight for name, weight in weights.items() if not absent.get(name)}
        moved = self.tuned_share * sum(weights.values())
        weights = {name: (1 - self.tuned_share) * weight for name, weight in weights.items()}
        weights["top"] += moved
        weights = {name: (1 - self.words_share) * weight for name, weight in weights.items()}
        return weights | ({"words": self.words_share} if self.words_share else {})

    def tokens(self) -> dict[str, int]:
        return self.encoder.processor.get_vocab()

    def with_symbols(self, inputs: Sequence[Input]) -> Self:
        if not missing_symbols(self.encoder, inputs):
            return self
        embedder = replace(deepcopy(self))
        add_symbols(embedder.encoder, inputs)
        return embedder

    def embed(self, inputs: Sequence[Input], step: Step | None = None) -> Embeddings:
        """With a gradient score's `step`, there is a `perturbed` view too."""
        if self.processes is None:
            return self._embed_here(inputs, step)
        own = inputs[self.processes.share(len(inputs))]
        part = self._embed_here(own, step) if own else Embeddings()
        return Embeddings.join(self.processes.collect(part))

    def run(self, inputs: Sequence[Input], scorer: Scorer) -> tuple[Embeddings, Decisions]:
        step = scorer.step if isinstance(scorer, HeadScorer) else None
        if step is None and self.processes is None and self.runtime.takes(len(inputs)):
            return self._run_compiled(inputs, scorer)
        views = self.embed(inputs, step)
        if not isinstance(scorer, VoteScorer):
            return views, scorer.score(views)
        # NumPy's threads and PyTorch's each spin after their work, on the cores that the other
        # needs. So PyTorch computes the votes too, on the same memory.
        tensors, rows = (
            {name: torch.asarray(array) for name, array in arrays.items()}
            for arrays in (scorer.tensors, views)
        )
        found = replace(scorer, tensors=tensors).forward(rows, torch)
        return views, scorer.decisions(*map(np.asarray, found))

    def _run_compiled(self, texts: Sequence[Any], scorer: Scorer) -> tuple[Embeddings, Decisions]:
        def encode(rows: list[list[int]]) -> dict[str, np.ndarray]:
            return self.runtime.encode(rows) | self._counted(rows)

        rows, truncated = cast(TextEncoder, self.encoder).first_windows(texts)
        views = Embeddings(encode(rows), truncated)
        if self.windows > 1 and any(truncated):
            views = self.reader.read_on(texts, views, encode)
        if isinstance(scorer, VoteScorer):
            return views, self.runtime.score(scorer, views)
        return views, scorer.score(views)

    @torch.no_grad()
    def _embed_here(self, inputs: Sequence[Input], step: Step | None) -> Embeddings:
        rows, truncated = self.encoder.prepare(inputs)
        found = self._in_groups(rows, self.views)
        if step is not None:
            found |= self._in_groups(
                rows, lambda batch: {"perturbed": self.encoder.perturbed(batch, *step)}
            )
        return self._whole(inputs, Embeddings(found | self._counted(rows), truncated))

    def completed(self, texts: Sequence[Input], dense: Embeddings) -> Embeddings:
        """What `embed` gives, from the dense views of each text's first window."""
        rows, truncated = self.encoder.prepare(texts)
        return self._whole(texts, Embeddings(dense.arrays | self._counted(rows), truncated))

    @cached_property
    def reader(self) -> Windows:
        return Windows(cast(TextEncoder, self.encoder), self.windows)

    def _whole(self, texts: Sequence[Any], first: Embeddings) -> Embeddings:
        return first if self.windows == 1 else self.reader.read_on(texts, first, self._of_windows)

    @torch.no_grad()
    def _of_windows(self, windows: list[list[int]]) -> dict[str, np.ndarray]:
        rows = list(map(torch.tensor, windows))
        return self._in_groups(rows, self.views) | self._counted(rows)

    def _counted(self, rows: Sequence[Any]) -> dict[str, np.ndarray]:
        """The views that need no pass of the encoder, from token ids in tensors or lists."""
        counters = {"lexical": self.lexicon, "words": self.terms}
        return {
            name: each.embed([ids.tolist() if isinstance(ids, Tensor) else ids for ids in rows])
            for name, each in counters.items()
            if each is not None
        }

    def _in_groups(
        self, rows: list[Tensor], encode: Callable[[Batch], dict[str, Tensor]]
    ) -> dict[str, np.ndarray]:
        groups = list(self.encoder.groups([len(row) for row in rows]))
        # Always single precision, so that an input scores the same in any batch.
        with in_precision(self.encoder.device, "float32"):
            batches = (Batch.of([rows[i] for i in group]) for group in groups)
            return in_row_order(groups, map(encode, batches))

    def save(self, folder: Path) -> dict[str, Any]:
        self.encoder.save(folder / BACKBONE_FOLDER)
        if self.views.pretrained:
            weights = {name: each.contiguous() for name, each in self.views.state_dict().items()}
            save_file(weights, folder / PRETRAINED_FILE)
        if self.lexicon is not None:
            write_arrays(folder / LEXICON_FILE, self.lexicon.tensors)
        if self.terms is not None:
            write_arrays(folder / TERMS_FILE, self.terms.tensors)
        return {
            "encoder": self.encoder.settings,
            "views": self.views.settings,
            "lexicon": self.lexicon is not None,
            "windows": self.windows,
            "words_share": self.words_share,
            "tuned_share": self.tuned_share,
        }

    @classmethod
    def load(
        cls, folder: Path, modality: Modality, settings: dict[str, Any], access: Access
    ) -> Self:
        processes = ProcessGroup.join(access.device) if access.under_torchrun else None
        device = processes.device if processes else choose_device(access.device)
        with torch.random.fork_rng([]):  # Building layers draws numbers that callers may count on.
            encoder = ENCODERS[modality].restore(folder / BACKBONE_FOLDER, settings["encoder"])
        views = Views(encoder.requires_grad_(False).to(device), **settings["views"])
        if views.pretrained:
            views.load_state_dict(load_file(folder / PRETRAINED_FILE))
        lexicon = None
        if settings["lexicon"]:
            lexicon = Lexicon(encoder.processor, **read_arrays(folder / LEXICON_FILE))
        share = settings.get("words_share", 0.0)
        terms = Terms(**read_arrays(folder / TERMS_FILE)) if share else None
        windows, tuned_share = settings.get("windows", 1), settings.get("tuned_share", 0.0)
        embedder = cls(views, lexicon, processes, windows, terms, share, tuned_share)
        if access.to_serve:
            embedder.runtime.start()
        return embedder
