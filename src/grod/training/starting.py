"""Train from classes' names and descriptions, with few labelled rows or none. Imports no torch."""

from __future__ import annotations

import logging
from collections.abc import Callable
from dataclasses import dataclass, field, replace

import numpy as np

from grod.data import MODALITIES, Examples, match_labels
from grod.data.cells import listing, quoted
from grod.data.joining import (
    UNKNOWN_LABEL,
    digests_of,
    join_examples,
    renamed_classes,
    split_by_labels,
)
from grod.data.label_sets import check_label_names
from grod.data.labels import describe_lookalikes, label_key, lookalikes
from grod.detector.bank import UNKNOWN, Bank
from grod.detector.calibration import Calibration
from grod.detector.calibration_rows import CalibrationSet
from grod.detector.detector import Detector
from grod.detector.votes import VOTES
from grod.embedders import Access, Embedder
from grod.embedders.batches import embed_finite
from grod.errors import EmbedderError, InputError, option
from grod.model import Model, ModelInfo
from grod.model.bank_rows import bank_of, calibration_set_of
from grod.model.calibrating import require_label
from grod.model.class_names import FEW_ROWS, as_words, names_as_text, with_class_names
from grod.model.label_origins import random_rows, teaching_rows, without_own_answers
from grod.model.summary import warn_of_weaknesses
from grod.options import AUTO, FROZEN, Options
from grod.preparation import Preparation
from grod.training.fixed import fixed_embedder
from grod.training.self_training import self_trained, usable_pool
from grod.training.sets import preparation_for
from grod.training.voting import most_exact_rows

log = logging.getLogger(__name__)

Sets = tuple[Examples, Examples | None, Examples | None]

# A few short names, such as `no` or `w2` among many, get a warning. More are a scheme of codes.
MOST_CODES_SHARE = 0.1


@dataclass(frozen=True)
class Start:
    data: Examples | None
    validation: Examples | None = None
    outliers: Examples | None = None
    unlabelled: Examples | None = None
    source: str = ""  # of the descriptions
    descriptions: dict[str, str] = field(default_factory=dict)


def fit_start(
    start: Start, options: Options, access: Access, train: Callable[[Sets, Options, Access], Model]
) -> Model:
    """`train` is the usual training, which labelled rows get if there are enough of them."""
    start = _spelled_alike(start, options)
    known = start.data and split_by_labels(teaching_rows(start.data), _marks(options))[1]
    taught = sorted(known.class_counts) if known else []
    _check(start, options, taught)
    if start.unlabelled is not None:
        start = replace(
            start, unlabelled=usable_pool(start.unlabelled, start.data, start.validation)
        )
    is_enough = known and len(taught) > 1 and len(set(digests_of(known))) >= FEW_ROWS
    if start.data and (is_enough or not start.descriptions):
        base = train((start.data, start.validation, start.outliers), options, access)
        if (score := base.detector.scorer.name) != VOTES:
            raise _needs_votes(option("method", options.method) + f", with the score '{score}',")
        rows = base.detector.bank, base.detector.calibration_set
        # Rows that calibrate are stored as they were read, so the spelling must not change.
        preparation, _ = base.preparation.learn(_own_words(start.descriptions), bool(rows[1]))
        return _fitted(start, base.embedder, base.info, *rows, preparation)
    model = _fitted(start, *_few_rows(start, options, access, taught))
    warn_of_weaknesses(model.detector)
    return model


def frozen_embedder(data: Examples, options: Options, access: Access) -> tuple[Embedder, Options]:
    """What embeds these inputs, which need no labels, and the options that name it."""
    if (embedder := fixed_embedder(data, options, access)) is not None:
        return embedder, options
    from grod.training.pretrained import pretrained_embedder

    return pretrained_embedder(data, options)


def _marks(options: Options) -> list[str]:
    return [UNKNOWN_LABEL, *filter(None, [options.unknown_label])]


def _own_words(descriptions: dict[str, str]) -> Examples:
    """What the user wrote of each class. It is its label too, so that every word is learnt."""
    texts = [f"{as_words(name)} {text}".strip() or name for name, text in descriptions.items()]
    return Examples(option("classes"), "text", [*texts], texts, list(range(1, len(texts) + 1)))


def _spelled_alike(start: Start, options: Options) -> Start:
    """Rows take the declared spelling of their class. The label of unknowns is no class."""
    marked = match_labels(list(start.descriptions), _marks(options))
    declared = {k: v for (k, v), i in zip(start.descriptions.items(), marked, strict=True) if i < 0}
    if (data := start.data) is not None:
        spellings = {label_key(name): name for name in declared}
        data = renamed_classes(data, lambda name: spellings.get(label_key(name), name))
    return replace(start, data=data, descriptions=declared)


def _check(start: Start, options: Options, taught: list[str]) -> None:
    declared, labels = start.descriptions, sorted({*start.descriptions, *taught})
    for data in filter(None, [start.data, start.unlabelled, start.validation, start.outliers]):
        if not (kind := MODALITIES[data.modality]).has_words:
            raise InputError(
                f"{data.source} holds {kind.plural}, and {option('classes')} and "
                f"{option('unlabelled')} work only for text. Train on labelled rows, which "
                "discover can propose."
            )
    if options.multi_label:
        check_label_names(declared)
        if start.unlabelled is not None:
            raise InputError(
                f"{option('unlabelled')} guesses one class for each row, so it does not go with "
                f"{option('multi_label')}."
            )
    if len(labels) < 2:
        left = listing(map(quoted, labels)) or "none"
        raise InputError(f"A model needs at least two classes, and these data have {left}.")
    if options.keep_head or options.score not in (AUTO, VOTES):
        given = option("keep_head") if options.keep_head else option("score", options.score)
        raise _needs_votes(given)
    readable = names_as_text(labels)
    codes = [k for k, text in declared.items() if not (text or k in readable or k in taught)]
    if codes:
        fault = (
            f"{start.source} has names that are only codes, with no description: "
            f"{listing(map(quoted, codes))}. Say in a few words what belongs to each."
        )
        if len(codes) > MOST_CODES_SHARE * len(labels):
            raise InputError(fault)
        log.warning(fault)
    if alike := lookalikes(declared, taught):
        log.warning(f"{start.source}: {describe_lookalikes(alike)}.")


def _needs_votes(given: str) -> InputError:
    return InputError(
        f"{given} decides with a trained head, and only the votes can use {option('classes')} or "
        f"{option('unlabelled')}."
    )


def _few_rows(
    start: Start, options: Options, access: Access, taught: list[str]
) -> tuple[Embedder, ModelInfo, Bank, CalibrationSet | None, Preparation]:
    """A frozen embedder, and a bank of the few rows that there are."""
    if options.fine_tuning or options.method not in (AUTO, FROZEN):
        name = [*map(option, options.fine_tuning), option("method", options.method)][0]
        raise InputError(
            f"{name} is for fine-tuning, which needs at least {FEW_ROWS} labelled rows of two "
            "classes or more."
        )
    most_exact_rows(options.score_options or {})
    labels, marks = sorted({*start.descriptions, *taught}), _marks(options)
    own_words = _own_words(start.descriptions)
    sample = join_examples([*filter(None, [start.data, start.unlabelled, own_words])])
    embedder, options = frozen_embedder(sample, replace(options, method=FROZEN), access)

    parts = [replace(sample.subset([]), multi_label=options.multi_label)]
    if start.data:
        require_label(start.data, options.unknown_label)
        parts = [teaching_rows(start.data)]
    if start.outliers:
        outliers = without_own_answers(start.outliers)
        parts.append(replace(outliers, labels=[UNKNOWN_LABEL] * len(outliers)))
    rows, held = join_examples(parts), None
    unknown = np.array(match_labels(rows.labels, marks)) >= 0
    marked = [UNKNOWN_LABEL if mark else x for mark, x in zip(unknown, rows.labels, strict=True)]
    preparation, _ = preparation_for(embedder, sample, options).learn(own_words)
    preparation, rows = preparation.learn(replace(rows, labels=marked))
    # An empty bank still says which views there are, and how wide.
    embeddings = embed_finite(embedder, rows or sample.subset([0])).take(slice(len(rows)))
    bank = bank_of(embedder, rows, embeddings, labels, options.keep_examples)
    if start.validation:
        known = split_by_labels(random_rows(start.validation), marks)[1]
        known = known.subset(np.flatnonzero(bank.match(known.labels)[0] != UNKNOWN))
        if not known:
            raise InputError(f"No label in {start.validation.source} is one of the classes.")
        known = preparation.read_examples(known)
        views = embed_finite(embedder, known, "Calibrating")
        held = calibration_set_of(known, views, options.keep_examples)
    info = ModelInfo(options, text_column=sample.text_column, label_column=sample.label_column)
    info = info.remembering(start.data, start.validation, unknown_label=options.unknown_label)
    return embedder, info, bank, held, preparation


def _fitted(
    start: Start,
    embedder: Embedder,
    info: ModelInfo,
    bank: Bank,
    held: CalibrationSet | None,
    preparation: Preparation,
) -> Model:
    if start.descriptions and not embedder.reads_any_text:
        raise InputError(
            f"{option('classes')} needs an embedding function that can read any text, and this "
            "one only looks its vectors up."
        )
    labels, options = sorted({*bank.labels, *start.descriptions}), info.options
    bank = bank.with_labels(labels)
    if start.unlabelled is not None:
        pool = preparation.read_examples(start.unlabelled)
        bank = self_trained(bank, embedder, start.descriptions, pool)
    bank = with_class_names(bank, embedder, start.descriptions)
    if lost := [
        k for k, n in zip(labels, bank.class_sizes, strict=True) if not n and k not in bank.names
    ]:
        raise EmbedderError(
            f"The embedding of the name or description of {listing(map(quoted, lost))} is not "
            "finite, or is all zeros."
        )
    target = Calibration([], options.reject_rate)
    detector = Detector.fit(bank, target, held, most_exact_rows(options.score_options or {}))
    return Model(embedder, detector, replace(info, descriptions=start.descriptions), preparation)
