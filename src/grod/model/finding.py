"""Find a model's own inputs again, from their digests."""

from __future__ import annotations

import logging
import os
from collections.abc import Collection, Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from typing import Any

import numpy as np

from grod.data import MODALITIES, Input, read_examples
from grod.data.cells import counted
from grod.data.joining import digests
from grod.data.near_copies import fingerprints
from grod.errors import InputError
from grod.model.model import Model

log = logging.getLogger(__name__)


def find_inputs(
    model: Model, wanted: Collection[int], at_hand: Sequence[Input] = ()
) -> dict[int, Input]:
    """Those of the digests that are at hand, in the model, or in the files that rows came from."""
    found: dict[int, Input] = {}
    for inputs in _places_to_look(model, at_hand):
        found |= zip(digests(inputs).tolist(), inputs, strict=True)
        if all(key in found for key in wanted):
            break
    return {key: found[key] for key in wanted if key in found}


def with_fingerprints(model: Model, at_hand: Sequence[Input] = ()) -> Model:
    """Format 2 kept no fingerprints, so take them from the inputs, as far as those are found."""
    detector = model.detector
    parts: list[Any] = [part for part in (detector.bank, detector.calibration_set) if part]
    lacking = [np.flatnonzero(~part.fingerprints.any(axis=1)) for part in parts]
    wanted = {
        int(key) for part, rows in zip(parts, lacking, strict=True) for key in part.digests[rows]
    }
    if not (wanted and len(detector.bank)) or "max_rows" not in detector.scorer.settings:
        return model
    found = find_inputs(model, wanted, at_hand)
    if len(found) < len(wanted):
        log.warning(
            f"An earlier version of grod stored {counted(len(wanted) - len(found), 'row')} of this "
            "model, and their files are gone, so near-copies of them are not recognised. If the "
            "new rows hold any, what the model says of its threshold may not hold."
        )
    for i, (part, rows) in enumerate(zip(parts, lacking, strict=True)):
        rows, marks = rows[np.isin(part.digests[rows], list(found))], part.fingerprints.copy()
        marks[rows] = fingerprints(found[key] for key in part.digests[rows].tolist())
        parts[i] = replace(part, fingerprints=marks)
    bank, given = parts[0], parts[1] if detector.calibration_set else None
    return replace(model, detector=replace(detector, bank=bank, calibration_set=given))


def _places_to_look(model: Model, at_hand: Sequence[Input]) -> Iterator[list[Input]]:
    kept = map(MODALITIES[model.modality].read_preview, model.detector.bank.previews)
    calibrating = rows.texts if (rows := model.detector.calibration_set) else []
    yield [*at_hand, *calibrating, *(item for item in kept if item is not None)]
    for location in reversed(model.info.locations):
        path, columns = location["path"], (location["column"], None)
        if os.path.isabs(path) and (os.path.isfile(path) or os.path.isdir(path)):
            with suppress(InputError):
                yield read_examples(
                    path, labelled=False, modality=model.modality, prefer=columns
                ).inputs
