"""All that a model has gathered, as rows to fine-tune on and rows to keep out of training."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from itertools import compress

import numpy as np

from grod.data import Examples, Input
from grod.data.cells import counted
from grod.data.joining import UNKNOWN_LABEL, digests_of, join_examples
from grod.data.label_sets import label_set
from grod.data.origins import CHECK, is_random
from grod.detector.bank import UNASKED, UNKNOWN
from grod.detector.calibration import rows_needed
from grod.errors import InputError, option
from grod.model import Model
from grod.model.bank_rows import label_of
from grod.model.class_names import FEW_ROWS
from grod.model.finding import find_inputs
from grod.training.split import (
    LARGEST_CALIBRATION_SHARE,
    MOST_CALIBRATION_ROWS,
    Split,
    hold_out,
)

HELD_SHARE = 0.2
# New random rows may be traffic, which alone can back a bound, so more of them are held out.
HELD_SHARE_OF_TRAFFIC, ENOUGH_TRAFFIC = 0.5, 200


def gathered_split(model: Model, new: Examples | None, at_hand: Sequence[Input]) -> Split:
    """`new` are the rows that the model has just been given. No row chooses a checkpoint."""
    bank, given = model.detector.bank, model.detector.calibration_set
    keys = np.append(bank.digests, given.digests) if given else bank.digests
    inputs = _inputs(model, keys, at_hand)
    rows = _examples(model, inputs[: len(bank)], _labels(model))
    held, unknown = _held_out(model, rows, new), bank.classes == UNKNOWN
    train, outliers, others = (
        rows.subset(np.flatnonzero(each)) for each in (~held & ~unknown, ~held & unknown, held)
    )
    if len(set(digests_of(train))) < FEW_ROWS or len(train.class_counts) < 2:
        raise InputError(
            f"{option('fine_tune')} needs at least {FEW_ROWS} labelled rows of two classes or "
            f"more, and this model has {len(train):,} beside the {len(others):,} that must stay "
            "out of training to set its threshold. Add more, or update without that option."
        )
    if given is not None:
        calibrating = _examples(model, inputs[len(bank) :], [""] * len(given.digests))
        others = join_examples([others, calibrating])
    return replace(Split.of(train, rows.subset([]), others, named=False), outliers=outliers)


def _inputs(model: Model, keys: np.ndarray, at_hand: Sequence[Input]) -> list[Input]:
    found = find_inputs(model, set(keys.tolist()), at_hand)
    if lost := set(keys.tolist()) - found.keys():
        what, advice = "calibration row", "Calibrate the model again first."
        if not lost.isdisjoint(model.detector.bank.digests.tolist()):
            what, advice = "example", "Put their files back, or give them to this update again."
        raise InputError(
            f"{option('fine_tune')} must read every row again, and cannot find "
            f"{counted(len(lost), what)} that the model did not keep whole. {advice}"
        )
    return list(model.read([found[key] for key in keys.tolist()]))


def _examples(model: Model, inputs: list[Input], labels: list[str]) -> Examples:
    rows = list(range(1, len(inputs) + 1))
    source = "the model's examples"
    return Examples(source, model.modality, inputs, labels, rows, multi_label=model.multi_label)


def _labels(model: Model) -> list[str]:
    """Where a row was never asked about a label, its left-out answer stands in."""
    bank, left_out = model.detector.bank, model.detector.left_out
    if bank.marks is None or left_out is None:
        return [label_of(bank, row) for row in range(len(bank))]
    guessed = replace(model.calibration, bound=None).decide(left_out).marks
    marks = np.where(bank.marks == UNASKED, guessed, bank.marks == 1)
    return [
        UNKNOWN_LABEL if k == UNKNOWN else label_set(compress(bank.labels, row))
        for k, row in zip(bank.classes, marks, strict=True)
    ]


def _held_out(model: Model, rows: Examples, new: Examples | None) -> np.ndarray:
    """(N,): the bank's rows that set the threshold or judge the result, with their near-copies."""
    bank, given, target = model.detector.bank, model.detector.calibration_set, model.calibration
    families, held = bank.families, np.zeros(len(bank), bool)
    if given is not None:
        joined = bank.families_with(given.fingerprints, given.digests)
        families = joined[: len(bank)]
        held = np.isin(families, joined[len(bank) :])
    elif target.bound:
        held = np.isin(families, families[np.array(bank.origins) == CHECK])
    if given is not None and any(given.labels):
        return held
    # Rows that an earlier encoder never saw can judge both it and the new one.
    free = ~held & ~bank.is_trained_on(families, bank.digests)
    fresh = np.isin(bank.digests, digests_of(new) if new else [])
    fresh &= np.array([*map(is_random, bank.origins)], dtype=bool)
    older, newer = int((~fresh).sum()), int(fresh.sum())
    needed = rows_needed(target.reject_rate) if target.reject_rate else 0
    counts = (
        max(HELD_SHARE * older, min(needed, LARGEST_CALIBRATION_SHARE * older)),
        max(HELD_SHARE * newer, min(ENOUGH_TRAFFIC, HELD_SHARE_OF_TRAFFIC * newer)),
    )
    for part, count in zip((~fresh, fresh), counts, strict=True):
        wanted, seed = min(round(count), MOST_CALIBRATION_ROWS), model.info.options.seed
        held[hold_out(rows, families, np.flatnonzero(free & part), wanted, seed)] = True
    return np.isin(families, families[held])
