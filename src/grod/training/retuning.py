"""Fine-tune a model's encoder on all that it has gathered, and keep everything else about it."""

from __future__ import annotations

import hashlib
import json
import logging
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import replace
from pathlib import Path
from typing import cast

import numpy as np

from grod._util.processes import ProcessGroup
from grod.data import Examples, Input
from grod.detector.bank import Bank
from grod.detector.detector import Detector
from grod.detector.style import class_separation
from grod.embedders.transformer import TransformerEmbedder
from grod.embeddings import Embeddings
from grod.errors import option
from grod.model import Model
from grod.model.class_names import with_class_names
from grod.model.finding import with_fingerprints
from grod.model.updating import refitted
from grod.options import Options
from grod.training.assembling import read_on
from grod.training.checkpoints import describe_run
from grod.training.defaults import defaults_for
from grod.training.gain import Errors, Gain, rows_with
from grod.training.gathered import gathered_split
from grod.training.run import train
from grod.training.split import Split

log = logging.getLogger(__name__)


def fine_tuned(
    model: Model, new: Examples | None, workspace: Path | None, at_hand: Sequence[Input] = ()
) -> Model:
    """`new` are the rows that the model has just been given. `model` itself is unchanged."""
    at_hand = [*at_hand, *(new.inputs if new else ())]
    model = with_fingerprints(model, at_hand)
    old, bank = cast(TransformerEmbedder, model.embedder), model.detector.bank
    processes = old.processes or ProcessGroup(old.encoder.device)
    split = gathered_split(model, new, at_hand)
    # Without a pretrained copy, training goes on from weights that remember their rows.
    remembered = bank.training_digests[: 0 if old.views.pretrained else None]
    options = _options(model.info.options, goes_on=bool(len(remembered)))
    untuned = bank.embeddings["pretrained" if old.views.pretrained else "top"]
    defaults = defaults_for(split.train, lambda: class_separation(untuned, bank.classes))
    with _folder_of_run(processes.collect(workspace)[0], options, split) as folder:
        encoder = old.views.untuned()
        trained = train(split, options, processes, folder, None, True, encoder, False, defaults)

    embedder = replace(old, views=trained.embedder.views, tuned_share=defaults.tuned_share)
    rows = trained.joined(*trained.embeddings)
    if embedder.lexicon is not None:
        rows = read_on(embedder, *rows)
    tuned = replace(
        bank,
        embeddings=rows_with(bank.digests, rows),
        training_digests=np.union1d(remembered, trained.training_digests),
        view_weights=embedder.view_weights,
        guesses=_guesses_that_hold(bank, old, embedder),
    )
    if (given := model.detector.calibration_set) is not None:
        given = replace(given, embeddings=rows_with(given.digests, rows), decisions=None)
    tuned = with_class_names(tuned, embedder, model.info.descriptions)
    detector = refitted(model, tuned, model.calibration, given)
    _report(model.detector, detector)
    info = replace(model.info, options=trained.options, validation_rows=0, validation_accuracy=None)
    return replace(model, embedder=embedder, detector=detector, info=info)


def _options(old: Options, goes_on: bool) -> Options:
    """Those that follow from the data or the hardware are chosen again."""
    return replace(
        old,
        method="grod",
        method_options=old.method_options if old.method == "grod" else None,
        train_layers=old.train_layers if goes_on else None,
        epochs=None,
        batch_size=None,
        lr=None,
        dropout=None,
        precision=None,
    )


@contextmanager
def _folder_of_run(workspace: Path | None, options: Options, split: Split) -> Iterator[Path | None]:
    """Named by the data, so that the same command resumes and any other starts afresh."""
    if workspace is None:
        yield None
        return
    run = json.dumps(describe_run(options, [split.train, split.outliers]))
    folder = workspace / f"update-{hashlib.sha256(run.encode()).hexdigest()[:16]}"
    folder.mkdir(parents=True, exist_ok=True)
    try:
        yield folder
    except KeyboardInterrupt:
        log.warning("Interrupted. The model is as it was. Repeat the command to continue.")
        raise
    finally:
        with suppress(OSError):  # It stays if it holds a checkpoint.
            folder.rmdir()


def _guesses_that_hold(
    bank: Bank, old: TransformerEmbedder, new: TransformerEmbedder
) -> Embeddings:
    """The unlabelled rows are gone, so their sums stay only for views that are as they were."""
    sums = dict(bank.guesses)
    top = sums.pop("top", None)
    if top is not None and not len(bank.training_digests):
        sums["pretrained"] = top
    if old.views.lower_depth != new.views.lower_depth:
        sums.pop("lower", None)
    return Embeddings(sums)


def _report(before: Detector, after: Detector) -> None:
    seen = np.union1d(before.bank.training_digests, after.bank.training_digests)
    gain = Gain(
        *(
            Errors.of(replace(each.bank, training_digests=seen), each.calibration_set)
            for each in (before, after)
        )
    )
    if gain.pays:
        log.info(gain.describe())
    elif gain:
        log.warning(f"{gain.describe()} This model does as well without {option('fine_tune')}.")
