"""Find a model's own inputs again, from their digests."""

from __future__ import annotations

import os
from collections.abc import Collection, Iterator, Sequence
from contextlib import suppress

from grod.data import MODALITIES, Input, read_examples
from grod.data.joining import digests
from grod.errors import InputError
from grod.model.model import Model


def find_inputs(
    model: Model, wanted: Collection[int], at_hand: Sequence[Input] = ()
) -> dict[int, Input]:
    """Those of the digests that are at hand, in the bank, or in the files that rows came from."""
    found: dict[int, Input] = {}
    for inputs in _places_to_look(model, at_hand):
        found |= zip(digests(inputs).tolist(), inputs, strict=True)
        if all(key in found for key in wanted):
            break
    return {key: found[key] for key in wanted if key in found}


def _places_to_look(model: Model, at_hand: Sequence[Input]) -> Iterator[list[Input]]:
    kept = map(MODALITIES[model.modality].read_preview, model.detector.bank.previews)
    yield [*at_hand, *(item for item in kept if item is not None)]
    for location in reversed(model.info.locations):
        path, columns = location["path"], (location["column"], None)
        if os.path.isabs(path) and (os.path.isfile(path) or os.path.isdir(path)):
            with suppress(InputError):
                yield read_examples(
                    path, labelled=False, modality=model.modality, prefer=columns
                ).inputs
