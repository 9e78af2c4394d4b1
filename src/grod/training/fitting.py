"""From examples to a calibrated model, with a frozen encoder or a fine-tuned one."""

from __future__ import annotations

import logging
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np
import torch
from torch import nn

from grod import methods, scores
from grod._util.processes import ProcessGroup
from grod.data import Examples
from grod.data.joining import digests_of, join_examples
from grod.detector.fitting import check_size
from grod.detector.votes import VOTES
from grod.embedders.batches import embed_finite
from grod.encoders.views import keeps_copy
from grod.errors import InputError, option
from grod.model import Model, ModelInfo
from grod.options import AUTO, FROZEN, Options
from grod.training import choosing
from grod.training.assembling import assemble, embedder_for, transformer_model
from grod.training.backbones import Candidate, choose_backbone
from grod.training.defaults import layers_to_train, usual_layers
from grod.training.gain import Gain, gain_over_frozen
from grod.training.kept_head import adopt_classifier
from grod.training.run import method_for, train
from grod.training.sets import finished, read_with, set_unknowns_apart
from grod.training.split import Split, split_examples
from grod.training.voting import most_exact_rows

log = logging.getLogger(__name__)


def fit_model(
    data: Examples,
    validation: Examples | None,
    outliers: Examples | None,
    options: Options,
    processes: ProcessGroup,
    workspace: Path | None = None,
) -> Model:
    score = check_pairing(options)
    sets = set_unknowns_apart(data, validation, outliers, options)
    rows = len(np.unique(digests_of(sets[0])))
    if score == VOTES:
        check_size(rows, len(sets[0].class_counts))
    undecided = options.method == AUTO and not options.keep_head
    if undecided and (reason := choosing.reason_to_fine_tune(options)):
        options = _chosen(options, "grod", reason)
    may_stay_frozen = options.method == AUTO
    other_rows = sum(len(part) for part in sets[1:] if part)
    candidate = choose_backbone(sets[0], options, processes, other_rows)
    options, others = candidate.options, read_with(candidate.preparation, *sets[1:])
    with candidate.encoder.preparing_once():
        if options.method == AUTO and score == VOTES:
            options = _chosen(options, *choosing.choose_method(candidate, rows))
        if score != VOTES:
            model = _fit_with_head(candidate, others[0], others[1], options, score, workspace)
        elif options.method == FROZEN:
            model = _fit_frozen(candidate, others[0], others[1], options)
        else:
            model, gain = _fit_tuned(candidate, others[0], others[1], options, workspace)
            if gain:
                log.info(gain.describe())
            if gain and not gain.pays and may_stay_frozen:
                options = _chosen(options, FROZEN, "fine-tuning gained nothing")
                model = _fit_frozen(candidate.reloaded(), others[0], others[1], options)
    return finished(model, data, validation, candidate.preparation)


def _chosen(options: Options, method: str, reason: str) -> Options:
    log.info(f"Chose {option('method', method)}, because {reason}.")
    return replace(options, method=method)


def _fit_frozen(
    candidate: Candidate, validation: Examples | None, outliers: Examples | None, options: Options
) -> Model:
    rows, embedder = join_examples([*filter(None, [candidate.data, outliers])]), candidate.embedder
    device = candidate.processes.device.type
    log.info(f"Encoding {len(rows):,} rows with {options.backbone} on {device}.")
    embeddings = candidate.embed(rows)
    named = None
    if validation:
        named = validation, embed_finite(embedder, validation, "Calibrating", warn=False)
    return transformer_model(embedder.views, ModelInfo(options), (rows, embeddings), named)


def _fit_tuned(
    candidate: Candidate,
    validation: Examples | None,
    outliers: Examples | None,
    options: Options,
    workspace: Path | None,
) -> tuple[Model, Gain | None]:
    split, encoder = divide(candidate.data, validation, outliers, options), candidate.encoder
    defaults = candidate.defaults
    if len(split.validation) < defaults.fewest_validation_rows:
        split = split.keeping_the_last_epoch()
    layers, pretrained = layers_to_train(options, encoder, defaults), None
    keeps_frozen_views = keeps_copy(encoder, layers) and int(layers) >= usual_layers(encoder)
    if layers and not keeps_frozen_views:  # Training will leave nothing to compare with.
        rows = join_examples([*split.parts().values()])
        whole = embedder_for(candidate.embedder.views, rows, options)
        whole = replace(whole, lexicon=None, processes=candidate.processes)
        pretrained = rows, embed_finite(whole, rows, warn=False)
    trained = train(
        split, options, candidate.processes, workspace, None, True, encoder, False, defaults
    )
    model = assemble(trained, VOTES, options.score_options or {})
    return model, gain_over_frozen(model, pretrained) if layers else None


def _fit_with_head(
    candidate: Candidate,
    validation: Examples | None,
    outliers: Examples | None,
    options: Options,
    score: str,
    workspace: Path | None,
) -> Model:
    if options.method == FROZEN:  # A named score needs a head, and rows that it was not fitted on.
        options = replace(options, method="ce", train_layers=0)
    split = divide(candidate.data, validation, outliers, options)
    encoder, processes = candidate.encoder, candidate.processes
    with_views = scores.SCORES[score].reads_every_view
    if options.keep_head:
        trained = adopt_classifier(encoder, split, options, processes, with_views)
    else:
        try_score = None if with_views else partial(_try_score_options, score, options, split.train)
        trained = train(split, options, processes, workspace, try_score, with_views, encoder)
    return assemble(trained, score, options.score_options or {})


def check_pairing(options: Options) -> str:
    """The score's name. Refuses a bad method or score, or a bad pair, before any training."""
    if options.method not in (names := [AUTO, FROZEN, *methods.METHODS]):
        raise InputError(f"There is no method {options.method!r}. Choose from: {', '.join(names)}.")
    trained_as = {AUTO: "grod", FROZEN: "ce"}.get(options.method, options.method)
    with torch.random.fork_rng([]):
        method = method_for(options, trained_as, 8, 2)
    name = choosing.choose_score(options.score, None if options.keep_head else trained_as)
    if name == VOTES:
        if options.keep_head:
            raise InputError(f"{option('keep_head')} decides with its own head, not with votes.")
        most_exact_rows(options.score_options or {})
        return name
    if name not in (names := [AUTO, VOTES, *scores.SCORES]):
        raise InputError(f"There is no score {name!r}. Choose from: {', '.join(names)}.")
    needs = scores.create(name, **options.score_options or {}).needs
    if needs == "linear_head" and not (options.keep_head or isinstance(method.head, nn.Linear)):
        raise InputError(
            f"{option('score', name)} needs a linear head, and {option('method', options.method)} "
            f"has none. Use {option('score', AUTO)}, or a score on logits or distances, such as "
            "energy or knn."
        )
    return name


def divide(
    data: Examples, validation: Examples | None, outliers: Examples | None, options: Options
) -> Split:
    """Split what `set_unknowns_apart` returns, for fine-tuning."""
    use = "unused" if options.keep_head else methods.METHODS[options.method].outliers
    who = option("keep_head") if options.keep_head else option("method", options.method)
    if outliers is None and use == "required":
        raise InputError(
            f"{who} needs real outliers: pass {option('outliers')} or {option('unknown_label')}."
        )
    if outliers is not None and use == "unused":
        log.warning(f"{who} takes no real outliers, so those {len(outliers)} rows are not used.")
    split = split_examples(
        data, validation, options.reject_rate, options.seed, not options.keep_head
    )
    return replace(split, outliers=outliers) if outliers and use != "unused" else split


def _try_score_options(name: str, options: Options, examples: Examples, width: int) -> None:
    """Fit on noise of the real shape, so that too large a `k` or `dim` costs no training run."""
    if chosen := options.score_options:
        noise = np.random.default_rng(0).standard_normal((len(examples), width), dtype=np.float32)
        scores.create(name, **chosen).fit(noise, examples.labels, weight=noise[:2])
