"""Give a bank the guesses that unlabelled rows allow."""

from __future__ import annotations

import logging
from collections.abc import Mapping
from dataclasses import replace

import numpy as np

from grod.data import Examples
from grod.data.cells import counted
from grod.data.joining import digests_of
from grod.detector.bank import Bank
from grod.embedders import Embedder
from grod.embedders.batches import embed_finite
from grod.errors import option
from grod.model.class_names import class_texts, embed_classes
from grod.model.guessing import GONE_WITH_ROWS, guess_classes

log = logging.getLogger(__name__)

# Finding each row's neighbours takes time by the square of this.
MOST_UNLABELLED = 10_000


def usable_pool(unlabelled: Examples, *labelled: Examples | None) -> Examples:
    """A sample of its distinct rows. One that has a label would vouch for itself."""
    keys, first = np.unique(digests_of(unlabelled), return_index=True)  # in no meaningful order
    taken = np.concatenate([keys[:0], *(digests_of(each) for each in labelled if each)])
    rows = first[~np.isin(keys, taken)]
    if len(rows) > MOST_UNLABELLED:
        log.info(f"Using {MOST_UNLABELLED:,} of the {len(rows):,} distinct unlabelled rows.")
    return unlabelled.subset(np.sort(rows[:MOST_UNLABELLED]))


def self_trained(
    bank: Bank, embedder: Embedder, descriptions: Mapping[str, str], pool: Examples
) -> Bank:
    """Every class with a name in words competes for the rows, and the small ones keep theirs."""
    texts = class_texts(bank.labels, descriptions) if embedder.reads_any_text else {}
    sizes = dict(zip(bank.labels, bank.class_sizes, strict=True))
    small = np.array([sizes[name] < GONE_WITH_ROWS for name in texts], dtype=bool)
    if not (len(pool) and small.any()):
        reason = "every row of it has a label already"
        if len(pool):
            reason = (
                f"it helps only classes that have fewer than {GONE_WITH_ROWS} labelled rows, and "
                "a description or a name in words"
            )
        log.warning(f"{option('unlabelled')} changes nothing here, because {reason}.")
        return bank
    names = embed_classes(embedder, list(texts.values()))
    usable = np.isfinite(names["top"].sum(axis=1))
    rows = embed_finite(embedder, pool, "Encoding unlabelled rows")
    guesses = guess_classes(names.take(usable), rows, dict(bank.view_weights)).take(small[usable])
    log.info(f"Guessed the classes of {counted(len(pool), 'unlabelled row')}.")
    guessed = [name for name, keep in zip(texts, small & usable, strict=True) if keep]
    return replace(bank, guessed=guessed, guesses=guesses)
