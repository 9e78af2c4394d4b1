"""Data sets with their embeddings. Each file is encoded once, and kept."""

import time
from collections.abc import Sequence
from dataclasses import dataclass, field, fields, replace
from functools import cached_property

import numpy as np

from benchmarks.harness import MINILM, Setup
from grod._util.array_files import read_arrays, write_arrays
from grod._util.processes import ProcessGroup
from grod.data import Examples, examples_from_lists, read_examples
from grod.data.joining import UNKNOWN_LABEL, join_examples
from grod.detector.bank import Bank
from grod.embedders.batches import embed_all
from grod.embedders.transformer import TransformerEmbedder
from grod.embeddings import DENSE_VIEWS, Embeddings
from grod.model import Model, ModelInfo
from grod.model.bank_rows import bank_of
from grod.options import Options
from grod.training.assembling import embedder_for, transformer_model
from grod.training.fitting import fit_model

UNKNOWN_MARKS = ("NO_NODES_DETECTED", "oos")


@dataclass(frozen=True)
class Rows:
    examples: Examples
    embeddings: Embeddings

    def __len__(self) -> int:
        return len(self.examples)

    def __add__(self, other: "Rows") -> "Rows":
        examples = join_examples([self.examples, other.examples])
        return Rows(examples, Embeddings.join([self.embeddings, other.embeddings]))

    @property
    def labels(self) -> np.ndarray:
        return np.array(self.examples.labels)

    def take(self, rows: np.ndarray) -> "Rows":
        rows = np.flatnonzero(rows) if rows.dtype == bool else rows
        return Rows(self.examples.subset(rows), self.embeddings.take(rows))

    def labelled(self, labels: np.ndarray) -> "Rows":
        return Rows(replace(self.examples, labels=labels.tolist()), self.embeddings)

    def known_only_as(self, classes: list[str]) -> "Rows":
        """Rows of any other class become unknowns."""
        return self.labelled(np.where(np.isin(self.labels, classes), self.labels, UNKNOWN_LABEL))


@dataclass(frozen=True)
class Sets:
    setup: Setup

    @cached_property
    def embedder(self) -> TransformerEmbedder:
        """The default frozen encoder. It gives what depends on no bank: a first window's views."""
        data = examples_from_lists(list(map(str, range(20))), ["even", "odd"] * 10)
        options = Options(backbone=MINILM, method="frozen", reject_rate=0)
        embedder = fit_model(data, None, None, options, ProcessGroup.join("cpu")).embedder
        return TransformerEmbedder(embedder.views)

    def __getitem__(self, name: str) -> Rows:
        examples = self.examples(name)
        return Rows(examples, Embeddings(self._encoded(name, examples)).only(*DENSE_VIEWS))

    def examples(self, name: str) -> Examples:
        found = read_examples(self.setup.file(name), text_column="text", label_column="label")
        return replace(
            found, labels=[UNKNOWN_LABEL if x in UNKNOWN_MARKS else x for x in found.labels]
        )

    def rows_per_cpu_second(self, name: str) -> float:
        rows = self[name]
        return len(rows) / float(self._encoded(name, rows.examples)["cpu_seconds"][0])

    def frozen_model(self, rows: Rows) -> Model:
        """What `train --method frozen --raw-text` makes of these rows.

        A preparation depends on the bank, so no embeddings of prepared texts could be kept.
        """
        info = ModelInfo(Options(backbone=MINILM, method="frozen", raw_text=True))
        pair = (rows.examples, rows.embeddings)
        return transformer_model(self.embedder.views, info, pair, None)

    def bank(self, rows: Rows) -> Bank:
        """The bank of `frozen_model`, with no detector fitted on it."""
        embedder = embedder_for(self.embedder.views, rows.examples, Options())
        views = embedder.completed(rows.examples.inputs, rows.embeddings)
        return bank_of(embedder, rows.examples, views, sorted(set(rows.examples.labels)))

    def _encoded(self, name: str, examples: Examples) -> dict[str, np.ndarray]:
        path = self.setup.work / "traffic" / f"{name.replace('/', '-')}.safetensors"
        if not path.exists():
            embedder, started = self.embedder, time.process_time()
            arrays = dict(embed_all(embedder, examples.inputs, name))
            arrays["cpu_seconds"] = np.array([time.process_time() - started])
            path.parent.mkdir(parents=True, exist_ok=True)
            write_arrays(path.with_suffix(".partial"), arrays)
            path.with_suffix(".partial").replace(path)
        return read_arrays(path)


@dataclass(eq=False, repr=False)
class Remembering(TransformerEmbedder):
    """Encodes each first window once. The counted views are cheap, and change in an update."""

    seen: dict[str, Embeddings] = field(default_factory=dict)

    @classmethod
    def of(cls, embedder: TransformerEmbedder) -> "Remembering":
        return cls(**{each.name: getattr(embedder, each.name) for each in fields(embedder)})

    def embed(self, inputs: Sequence[str], step: None = None) -> Embeddings:
        if new := [text for text in dict.fromkeys(inputs) if text not in self.seen]:
            views = TransformerEmbedder(self.views).embed(new)
            self.seen.update({text: views.take([i]) for i, text in enumerate(new)})
        return self.completed(inputs, Embeddings.join([self.seen[text] for text in inputs]))


def ranks_in_class(labels: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """A random order within each class, from 0."""
    ranks = np.zeros(len(labels), int)
    for label in np.unique(labels):
        ranks[labels == label] = rng.permutation(int((labels == label).sum()))
    return ranks


def as_seen_by(model: Model, rows: Rows) -> Rows:
    """The rows with all the views of a model that `frozen_model` has made."""
    return Rows(rows.examples, model.embedder.completed(rows.examples.inputs, rows.embeddings))
