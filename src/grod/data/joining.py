"""Several data sets as one, and the rows that a label sets apart."""

from __future__ import annotations

import logging
from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace

import numpy as np

from grod.data.cells import counted, listing, quoted
from grod.data.examples import Examples, Input
from grod.data.label_sets import label_set, merge_label_sets, names_in, renamed_set
from grod.data.labels import describe_lookalikes, label_key, lookalikes, match_labels, merge_labels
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
    earlier = set(parts[0].class_counts)
    for part in parts[1:]:
        classes = part.class_counts
        if found := {k: v for k, v in lookalikes(classes, earlier).items() if v in earlier}:
            log.warning(f"{part.source} and the data before it: {describe_lookalikes(found)}.")
        earlier.update(classes)
    sources = [name for part in parts for name in part.sources or [part.source] * len(part)]
    others = {
        name: [cell for p in parts for cell in p.other_columns.get(name) or [None] * len(p)]
        for name in dict.fromkeys(name for part in parts for name in part.other_columns)
    }
    inputs = [item for part in parts for item in part.inputs]
    multi_label = any(part.multi_label for part in parts)
    merge = merge_label_sets if multi_label else merge_labels
    return replace(
        parts[0],
        multi_label=multi_label,
        source=" and ".join(dict.fromkeys(part.source for part in parts)),
        inputs=inputs,
        hashed=(inputs, np.concatenate([*map(digests_of, parts)])),
        labels=merge([label for part in parts for label in part.labels])[0],
        rows=[row for part in parts for row in part.rows],
        sources=sources if len(set(sources)) > 1 else [],
        origins=[origin for part in parts for origin in part.origins],
        other_columns=others,
    )


def renamed_classes(examples: Examples, new_name: Callable[[str], str]) -> Examples:
    """With each class under its new name, in label sets too."""
    labels = {
        x: renamed_set(x, new_name, UNKNOWN_LABEL) if examples.multi_label else new_name(x)
        for x in set(examples.labels)
    }
    return replace(examples, labels=[labels[x] for x in examples.labels])


def split_by_labels(examples: Examples, labels: Sequence[str]) -> tuple[Examples, Examples]:
    """The rows that have one of these labels, and the others.

    A label set counts only if it holds nothing else, as in `with_unknowns_alone`.
    """
    examples = with_unknowns_alone(examples, labels)
    marked = np.array(match_labels(examples.labels, labels)) >= 0
    return examples.subset(np.flatnonzero(marked)), examples.subset(np.flatnonzero(~marked))


def with_unknowns_alone(examples: Examples, marks: Iterable[str | None]) -> Examples:
    """A row with a real label is known, whatever else it asks, so it loses any mark of unknowns."""
    if not examples.multi_label:
        return examples
    keys, changed = {label_key(mark) for mark in marks if mark}, {}
    dropped: dict[str, str] = {}
    for label in dict.fromkeys(examples.labels):
        names = names_in(label)
        if len(names) > 1 and (marked := [name for name in names if label_key(name) in keys]):
            real = [name for name in names if name not in marked]
            changed[label] = label_set(real or marked[-1:])
            dropped |= {label: marked[0]} if real else {}
    if dropped:
        rows = [n for n, x in zip(examples.rows, examples.labels, strict=True) if x in dropped]
        log.warning(
            f"{examples.source}: {quoted(next(iter(dropped.values())))} stands beside other labels "
            f"in {counted(len(rows), 'row')} ({listing(rows)}), and is dropped there. An input "
            "is unknown only if nothing in it is known."
        )
    return replace(examples, labels=[changed.get(x, x) for x in examples.labels])


def with_repeats_united(examples: Examples) -> Examples:
    """Where no row has several labels, an input gets them by being listed under each."""
    if any(examples.origins) or any(len(names_in(x)) != 1 for x in set(examples.labels)):
        return examples
    firsts: dict[int, int] = {}
    sets: dict[int, list[str]] = {}
    for i, digest in enumerate(digests_of(examples).tolist()):
        first, label = firsts.setdefault(digest, i), examples.labels[i]
        if first == i or label in sets[first]:
            sets[i] = [label]
        else:
            sets[first].append(label)
    if len(sets) == len(examples):
        return examples
    united = counted(sum(len(names) > 1 for names in sets.values()), "input")
    log.info(f"{examples.source}: united the labels of {united} listed under several.")
    rows = {i: label_set(sets[firsts[key]]) for i, key in enumerate(digests_of(examples).tolist())}
    return replace(examples.subset(sets), labels=[rows[i] for i in sets])
