"""What every kind of training does with its data sets, before and after."""

from __future__ import annotations

import logging
from collections import Counter
from dataclasses import replace
from typing import TYPE_CHECKING

from grod.data import MODALITIES, Examples, check_trainable
from grod.data.joining import UNKNOWN_LABEL, join_examples, split_by_labels
from grod.detector.bank import match_truth
from grod.embedders import Embedder
from grod.errors import InputError
from grod.model import Model
from grod.model.calibrating import require_label
from grod.model.label_origins import random_rows, teaching_rows, without_own_answers
from grod.model.summary import warn_of_weaknesses
from grod.options import Options
from grod.preparation import RAW, Preparation

if TYPE_CHECKING:
    from grod.encoders import Encoder

log = logging.getLogger(__name__)


def set_unknowns_apart(
    data: Examples, validation: Examples | None, outliers: Examples | None, options: Options
) -> tuple[Examples, Examples | None, Examples | None]:
    """Check the data. Returns its known rows, those of `validation`, and every real unknown."""
    data, outliers = teaching_rows(data), outliers and without_own_answers(outliers)
    require_label(data, options.unknown_label)
    marks = [UNKNOWN_LABEL, *filter(None, [options.unknown_label])]
    marked, data = split_by_labels(data, marks)
    if marked or outliers:
        outliers = join_examples([part for part in (marked, outliers) if part])
        outliers = replace(outliers, labels=[UNKNOWN_LABEL] * len(outliers))
    if validation is not None:
        validation = split_by_labels(random_rows(validation), marks)[1]
    if not options.keep_head:
        check_trainable(data)
        validation = None if validation is None else _known_rows(validation, data)
    return data, validation, outliers


def _known_rows(validation: Examples, data: Examples) -> Examples:
    matches, _ = match_truth(validation.labels, sorted(data.class_counts), data.multi_label)
    unseen = Counter(label for label, i in zip(validation.labels, matches, strict=True) if i < 0)
    if unseen.total() == len(validation):
        raise InputError(f"No label in {validation.source} is a class of {data.source}.")
    if unseen:
        log.warning(
            f"{unseen.total()} rows of {validation.source} are left out, because the training "
            f"data lacks their labels: {', '.join(list(unseen)[:10])}."
        )
    return validation.subset([row for row, i in enumerate(matches) if i >= 0])


def preparation_for(reader: Embedder | Encoder, data: Examples, options: Options) -> Preparation:
    """One that has yet to `learn`. A function that looks its vectors up needs texts as given."""
    if options.raw_text or not MODALITIES[data.modality].has_words:
        return RAW
    if isinstance(reader, Embedder) and not reader.reads_any_text:
        return RAW
    tokens = reader.tokens() if isinstance(reader, Embedder) else reader.processor.get_vocab()
    preparation = Preparation.for_encoder(tokens, data.inputs)
    return replace(preparation, keeps_courtesies=options.multi_label)


def read_with(preparation: Preparation, *sets: Examples | None) -> list[Examples | None]:
    return [each and preparation.read_examples(each) for each in sets]


def finished(
    model: Model, data: Examples, validation: Examples | None, preparation: Preparation
) -> Model:
    """The model with its preparation, remembering where its rows came from."""
    warn_of_weaknesses(model.detector)
    info = replace(model.info, text_column=data.text_column, label_column=data.label_column)
    info = replace(info, label_separator=data.layout.get("label_separator"))
    unknown_label = info.options.unknown_label
    info = info.remembering(data, validation, unknown_label=unknown_label)
    return replace(model, info=info, preparation=preparation)
