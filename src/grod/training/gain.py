"""What fine-tuning gained, on labelled rows that the encoder never saw."""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from grod._util.arrays import chunks
from grod.data.cells import counted
from grod.data.joining import digests_of
from grod.detector.bank import UNASKED, UNKNOWN, Bank
from grod.detector.calibration_rows import CalibrationSet
from grod.detector.fitting import fit_votes
from grod.embedders.transformer import TransformerEmbedder
from grod.embeddings import Embeddings
from grod.model import Model
from grod.training.voting import Embedded

# A larger bank is fitted on this many landmarks, on both sides, so that comparing costs little.
MOST_CENTRES = 3000


@dataclass(frozen=True)
class Errors:
    """Of one encoder's votes, for each judged row."""

    squared: np.ndarray
    wrong: np.ndarray | None  # of the known rows, if each has one class

    @classmethod
    def of(cls, bank: Bank, given: CalibrationSet | None) -> Errors:
        """On the bank's rows that were held out, each left out in turn, and on the `given` ones."""
        scorer, left_out, _ = fit_votes(bank, MOST_CENTRES)
        unseen = np.flatnonzero(~bank.is_trained_on(bank.families, bank.digests))
        votes, classes = [left_out[bank.groups[1][unseen]]], bank.classes[unseen]
        marks = None if bank.marks is None else bank.marks[unseen]
        if given is not None:
            families = bank.families_with(given.fingerprints, given.digests)[len(bank) :]
            new = np.flatnonzero((families >= len(bank)) & (np.array(given.labels) != ""))
            votes += [
                scorer.forward(given.embeddings.take(new[part]), np)[0] for part in chunks(len(new))
            ]
            theirs, their_marks = bank.match([given.labels[i] for i in new])
            classes = np.append(classes, theirs)
            if marks is not None and their_marks is not None:
                marks = np.vstack([marks, their_marks])
        found, known = np.concatenate(votes), classes != UNKNOWN
        wrong = (found[:, :UNKNOWN].argmax(axis=1) != classes)[known] if marks is None else None
        return cls(squared_errors(found, classes, marks), wrong)


def squared_errors(votes: np.ndarray, classes: np.ndarray, marks: np.ndarray | None) -> np.ndarray:
    """(N,): the squared distance of each row's votes (N, K + 1) from its truth."""
    misses = votes.copy()
    if marks is None:
        misses[np.arange(len(votes)), classes] -= 1
    else:
        misses -= np.column_stack([marks == 1, classes == UNKNOWN])
        misses[:, :UNKNOWN][marks == UNASKED] = 0
    return np.square(misses).sum(axis=1)


@dataclass(frozen=True)
class Gain:
    before: Errors
    after: Errors

    def __len__(self) -> int:
        return len(self.after.squared)

    @property
    def pays(self) -> bool:
        """By the squared error, which varies far less with the rows than accuracy does."""
        return bool(self.after.squared.sum() < self.before.squared.sum())

    def describe(self) -> str:
        before, after = self.before, self.after
        change = after.squared.sum() / max(before.squared.sum(), 1e-12) - 1
        verb = "lowered" if self.pays else "raised"
        text = (
            f"On {counted(len(self), 'held-out row')}, fine-tuning {verb} the squared error of the "
            f"votes by {abs(change):.1%}"
        )
        if before.wrong is None or after.wrong is None or not len(after.wrong):
            return f"{text}."
        points = 100 * (before.wrong.mean() - after.wrong.mean())
        return f"{text}, and changed the accuracy by {points:+.1f} points."


def gain_over_frozen(model: Model, pretrained: Embedded | None) -> Gain:
    """`pretrained` are the dense views from before training, if the model does not keep them."""
    bank, given = model.detector.bank, model.detector.calibration_set
    bank = replace(bank, names=[], name_embeddings=Embeddings())

    def untuned(rows: Any) -> Any:
        if pretrained is None:
            views = Embeddings({"top": rows.embeddings["pretrained"]})
        else:
            views = rows_with(rows.digests, pretrained)
        return replace(rows, embeddings=rows.embeddings.adding(**views).only(*weights))

    assert isinstance(model.embedder, TransformerEmbedder)
    weights = dict(replace(model.embedder, tuned_share=0.0).view_weights)
    weights["top"] += weights.pop("pretrained", 0)
    frozen = replace(untuned(bank), view_weights=weights)
    return Gain(Errors.of(frozen, given and untuned(given)), Errors.of(bank, given))


def rows_with(digests: np.ndarray, embedded: Embedded) -> Embeddings:
    """The embeddings of the inputs that have these digests."""
    keys, firsts = np.unique(digests_of(embedded[0]), return_index=True)
    return embedded[1].take(firsts[np.searchsorted(keys, digests)])
