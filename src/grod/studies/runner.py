"""The experiment loop: train and measure whatever a study's folder does not hold yet."""

from __future__ import annotations

import logging
from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import asdict
from typing import NamedTuple

import torch

from grod import __version__
from grod.data import Examples
from grod.errors import GrodError, InputError
from grod.metrics import ood_metrics
from grod.options import Options
from grod.studies.folder import StudyFolder
from grod.studies.run import Benchmark, Run, Unavailable
from grod.studies.store import fingerprint

log = logging.getLogger(__name__)


class Key(NamedTuple):
    """Names one measurement. `score` and `ood` are None where it does not depend on them.

    The accuracy with no score is the head's.
    """

    method: str
    score: str | None
    ood: str | None
    metric: str


def claim(
    folder: StudyFolder,
    data: Mapping[str, Examples | None],
    weights: str,
    options: Options,
    device: torch.device,
    held_out: Sequence[str] = (),
) -> None:
    """Record what decides the runs, or refuse a folder whose runs were made otherwise."""
    contents = {f"{name} data": fingerprint(examples) for name, examples in data.items()}
    contents |= {"backbone's weights": weights, "version of grod": __version__}
    # The device decides the default precision, and what the times mean.
    # Quality only chooses the backbone, which is recorded itself.
    chosen = asdict(options) | {"device": device.type, "quality": None}
    folder.adopt(contents, chosen, list(held_out))


def complete(
    scores: Mapping[str, Sequence[str]],
    seeds: range,
    open_run: Callable[[str, int], Run],
    test: Benchmark,
) -> tuple[dict[Key, dict[int, float]], dict[tuple[str, str], str]]:
    """Run each method in `scores` under each seed, and measure it with each of its scores.

    Returns the values by seed, and why any pair of method and score could not run.
    """
    # The first optimiser imports much of PyTorch, which the first method would be charged for.
    torch.optim.AdamW([torch.zeros(1)])
    measured: dict[Key, dict[int, float]] = defaultdict(dict)
    unavailable: dict[tuple[str, str], str] = {}
    order = [(method, seed) for seed in seeds for method in scores]
    for number, (method, seed) in enumerate(order, 1):
        run, name = open_run(method, seed), f"{method}, seed {seed}"
        log.info(f"Run {number} of {len(order)}: {name}{' (already trained)' * run.finished}.")
        if not run.finished:
            try:
                run.train()
            except GrodError as error:
                kind = InputError if isinstance(error, InputError) else GrodError
                raise kind(f"{name}: {error}") from error
        correct = run.head_guesses(test.known) == test.classes
        measured[Key(method, None, None, "accuracy")][seed] = float(correct.mean())
        if (seconds := run.notes["seconds"]) is not None:
            measured[Key(method, None, None, "train_seconds")][seed] = seconds
        for score in scores[method]:
            try:
                for ood, metric, value in _measure(run, score, test):
                    measured[Key(method, score, ood, metric)][seed] = float(value)
            except Unavailable as reason:
                unavailable[method, score] = str(reason)
    usable = {key: values for key, values in measured.items() if key[:2] not in unavailable}
    return usable, unavailable


def _measure(run: Run, score: str, test: Benchmark) -> Iterator[tuple[str | None, str, float]]:
    known, seconds = run.decisions(score, test.known)
    yield None, "accuracy", (known.guesses == test.classes).mean()
    yield None, "known_rejected", known.rejected.mean()
    yield None, "ms_per_input", 1000 * seconds / len(test.known)
    for name, examples in test.ood.items():
        unknown = run.decisions(score, examples)[0]
        for metric, value in ood_metrics(known.ood_scores, unknown.ood_scores).items():
            yield name, metric, value
        yield name, "caught", unknown.rejected.mean()
