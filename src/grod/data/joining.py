"""Several data sets as one, and the rows that a label sets apart."""

from __future__ import annotations

import logging
from collections.abc import Iterable, Sequence
from dataclasses import replace

import numpy as np

from grod.data.examples import Examples, Input
from grod.data.labels import describe_lookalikes, lookalikes, match_labels, merge_labels
from grod.data.modalities import input_key

log = logging.getLogger(__name__)

# The label of an unknown input wherever grod writes one, and what None means in Python.
UNKNOWN_LABEL = "(unknown)"


def digests(inputs: Iterable[Input]) -> np.ndarray:
    """A number (N,) that duplicates share. It recognises an input without keeping its content."""
    return np.frombuffer(b"".join(input_key(item)[:8] for item in inputs), dtype="<i8")


def digests_of(examples: Examples) -> np.ndarray:
    """Computed once for a data set and its subsets."""
    if examples.hashed is None or examples.hashed[0] is not examples.inputs:
        examples.hashed = examples.inputs, digests(examples.inputs)
    return examples.hashed[1]


def join_examples(parts: Sequence[Examples]) -> Examples:
    """Every part's rows, each remembering its source. The chosen columns are the first part's."""
    if len(parts) == 1:
        return parts[0]
    earlier = set(parts[0].labels)
    for part in parts[1:]:
        if found := {k: v for k, v in lookalikes(part.labels, earlier).items() if v in earlier}:
            log.warning(f"{part.source} and the data before it: {describe_lookalikes(found)}.")
        earlier.update(part.labels)
    sources = [name for part in parts for name in part.sources or [part.source] * len(part)]
    others = {
        name: [cell for p in parts for cell in p.other_columns.get(name) or [None] * len(p)]
        for name in dict.fromkeys(name for part in parts for name in part.other_columns)
    }
    inputs = [item for part in parts for item in part.inputs]
    return replace(
        parts[0],
        source=" and ".join(dict.fromkeys(part.source for part in parts)),
        inputs=inputs,
        hashed=(inputs, np.concatenate([*map(digests_of, parts)])),
        labels=merge_labels([label for part in parts for label in part.labels])[0],
        rows=[row for part in parts for row in part.rows],
        sources=sources if len(set(sources)) > 1 else [],
        origins=[origin for part in parts for origin in part.origins],
        other_columns=others,
    )


def split_by_labels(examples: Examples, labels: Sequence[str]) -> tuple[Examples, Examples]:
    """The rows that have one of these labels, and the others."""
    marked = np.array(match_labels(examples.labels, labels)) >= 0
    return examples.subset(np.flatnonzero(marked)), examples.subset(np.flatnonzero(~marked))
