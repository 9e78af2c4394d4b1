"""Choose the backbone: for the data's language, and with `quality="best"` for its size too."""

from __future__ import annotations

import logging
import re
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from grod._util.processes import ProcessGroup
from grod.data import MODALITIES, Examples, Input
from grod.detector.fitting import fit_votes
from grod.detector.style import class_separation
from grod.embedders.batches import embed_finite
from grod.embedders.transformer import TransformerEmbedder
from grod.embeddings import Embeddings
from grod.encoders import Encoder, Views
from grod.encoders.views import keeps_copy
from grod.errors import option
from grod.model.bank_rows import bank_of
from grod.options import AUTO, BEST, FROZEN, MULTILINGUAL_BACKBONE, Options
from grod.preparation import Preparation
from grod.training.assembling import embedder_for
from grod.training.defaults import DEFAULTS, Defaults, complete, defaults_for, usual_layers
from grod.training.pace import Pace, duration, fine_tuning_passes
from grod.training.run import feature_width, load_encoder
from grod.training.sets import preparation_for

log = logging.getLogger(__name__)

LARGER_BACKBONES = {
    DEFAULTS["text"].backbone: "sentence-transformers/all-mpnet-base-v2",
    MULTILINGUAL_BACKBONE: "sentence-transformers/paraphrase-multilingual-mpnet-base-v2",
    DEFAULTS["image"].backbone: "facebook/dinov2-base",
}
# The English vocabulary has over 90% of an English text's words whole, slang and typing errors
# included, and under 70% of another language's.
FAMILIAR_SHARE = 0.8
TRIAL_ROWS, TRIAL_CLASSES = 600, 60
# The larger backbone is usually the better, so the smaller must lead by this many standard errors.
CLEAR_LEAD = 2.0


@dataclass(eq=False)
class Candidate:
    """A pretrained backbone. A sample of the data is encoded when a choice first needs it."""

    encoder: Encoder
    options: Options  # which name it
    data: Examples  # as its preparation reads them
    processes: ProcessGroup
    preparation: Preparation

    @classmethod
    def load(cls, data: Examples, options: Options, processes: ProcessGroup) -> Candidate:
        encoder, options = load_encoder(data, options, processes)
        preparation, data = preparation_for(encoder, data, options).learn(data)
        return cls(encoder, options, data, processes, preparation)

    def reloaded(self) -> Candidate:
        """With the pretrained weights again, which fine-tuning changes in place."""
        return replace(self, encoder=load_encoder(self.data, self.options, self.processes)[0])

    @cached_property
    def embedder(self) -> TransformerEmbedder:
        encoder = self.encoder.requires_grad_(False)
        views = Views.plan(encoder, 0, usual_layers(encoder), self.data.inputs[0])
        return TransformerEmbedder(views, processes=self.processes)

    @cached_property
    def trial_rows(self) -> np.ndarray:
        """A few rows of each of a limited number of classes, so that every row has classmates."""
        rng, labels = np.random.default_rng(0), np.array(self.data.labels)
        if self.data.multi_label:
            return rng.permutation(len(labels))[:TRIAL_ROWS]
        classes = rng.permutation(np.unique(labels))[:TRIAL_CLASSES]
        each = TRIAL_ROWS // len(classes)
        return np.concatenate(
            [rng.permutation(np.flatnonzero(labels == k))[:each] for k in classes]
        )

    @cached_property
    def trial_embeddings(self) -> Embeddings:
        sample = self.data.subset(self.trial_rows)
        return embed_finite(self.embedder, sample, "Encoding a sample", warn=False)

    @cached_property
    def right(self) -> np.ndarray:
        """Whether each distinct row of the sample votes most for a class of its own, left out."""
        sample = self.data.subset(self.trial_rows)
        labels = sorted((self.data if sample.multi_label else sample).class_counts)
        bank = bank_of(self.embedder, sample, self.trial_embeddings, labels)
        votes, first = fit_votes(bank)[1], bank.groups[0]
        if bank.marks is None:
            return votes.argmax(axis=1) == bank.classes[first]
        return bank.marks[first, votes[:, :-1].argmax(axis=1)] == 1

    @property
    def separation(self) -> float:
        classes = np.unique(self.data.labels, return_inverse=True)[1]
        return class_separation(self.trial_embeddings["top"], classes[self.trial_rows])

    @property
    def defaults(self) -> Defaults:
        return defaults_for(self.data, lambda: self.separation)

    def embed(self, examples: Examples) -> Embeddings:
        """Of examples that begin with the data. The sample is not encoded twice."""
        rest = np.setdiff1d(np.arange(len(examples)), self.trial_rows)
        others = embed_finite(self.embedder, examples.subset(rest), warn=False)
        found = Embeddings.join([self.trial_embeddings, others])
        return found.take(np.append(self.trial_rows, rest).argsort())


def choose_backbone(
    data: Examples, options: Options, processes: ProcessGroup, other_rows: int = 0
) -> Candidate:
    """The named backbone, or the default that classifies a sample best with each row left out."""
    usual = Candidate.load(data, options, processes)
    if options.backbone or options.revision:
        if options.quality == BEST:
            log.info(f"{option('quality', BEST)} keeps the backbone that was named.")
        return usual
    if MODALITIES[data.modality].has_words:
        usual = _for_the_language(usual, options)
    if options.quality != BEST:
        return usual
    name = LARGER_BACKBONES[str(usual.options.backbone)]
    larger = Candidate.load(data, replace(options, backbone=name), processes)
    log.info(_estimate(usual, larger, other_rows))
    log.info(
        f"On {len(usual.trial_rows):,} rows, each left out in turn, {usual.options.backbone} gets "
        f"{usual.right.mean():.1%} right and {name} {larger.right.mean():.1%}."
    )
    leads = usual.right.astype(int) - larger.right
    return usual if leads.mean() > CLEAR_LEAD * leads.std() / len(leads) ** 0.5 else larger


def familiar_share(english: Encoder, texts: list[Input]) -> float:
    """The share of the texts' words that are whole tokens."""
    words = [w for text in texts for w in re.findall(r"[^\W\d_]+", str(text)[:1000].lower())]
    vocabulary = english.processor.get_vocab()
    return sum(w.isascii() and w in vocabulary for w in words) / len(words) if words else 1.0


def _for_the_language(english: Candidate, options: Options) -> Candidate:
    """The multilingual backbone is fetched and tried only for words that the English one lacks."""
    texts = [english.data.inputs[i] for i in english.trial_rows]
    if familiar_share(english.encoder, texts) >= FAMILIAR_SHARE:
        return english
    options = replace(options, backbone=MULTILINGUAL_BACKBONE)
    multilingual = Candidate.load(english.data, options, english.processes)
    first, second = english.right.mean(), multilingual.right.mean()
    log.info(
        f"Many words are not English. On {len(english.trial_rows)} rows, each left out in turn, "
        f"the English encoder gets {first:.1%} right and the multilingual one {second:.1%}."
    )
    return english if first > second else multilingual


def _estimate(usual: Candidate, larger: Candidate, other_rows: int) -> str:
    """If the larger backbone wins, as it mostly does."""
    encoder, options, inputs = larger.encoder, larger.options, larger.data.inputs
    pace, tried = Pace.measure(encoder, inputs), len(usual.trial_rows)
    trial = tried * Pace.measure(usual.encoder, inputs).seconds
    width = feature_width(encoder, inputs[0])
    sample = larger.data.subset(range(0, len(inputs), 1 + len(inputs) // 100))
    lengths = np.array([*map(len, encoder.prepare(sample.inputs)[0])])
    later = _tokens_in_later_windows(larger, sample) / lengths.sum()
    tuning = complete(options, encoder, width, len(inputs), views=1, defaults=usual.defaults)
    most, layers = usual.defaults.tokens_per_step, tuning.train_layers or 0
    passes = fine_tuning_passes(
        tuning,
        len(inputs),
        other_rows,
        len(encoder.blocks),
        frozen_run_once=encoder.architecture is not None,
        slowdown=pace.slowdown,
        token_share=lengths.clip(max=most).sum() / lengths.sum() if most else 1,
    )
    copy = int(layers) / len(encoder.blocks) if keeps_copy(encoder, layers) else 0
    rows = len(inputs) + other_rows
    frozen, tuned = (
        duration(trial + pace.seconds * work)
        for work in (rows * (1 + later), tried + passes + rows * (copy + later * (1 + copy)))
    )
    undecided = f"{frozen}, or {tuned} if the classes need fine-tuning"
    times = {AUTO: undecided, FROZEN: frozen}.get(options.method, tuned)
    return f"{option('quality', BEST)} will take about {times}."


def _tokens_in_later_windows(candidate: Candidate, sample: Examples) -> int:
    embedder = embedder_for(candidate.embedder.views, sample, candidate.options)
    texts = map(str, sample.inputs) if embedder.windows > 1 else ()
    return sum(len(window) for text in texts for window in embedder.reader.later(text)[0])
