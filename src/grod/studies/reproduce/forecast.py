"""What an experiment will run, and about how long that takes on this machine."""

from __future__ import annotations

from collections.abc import Sequence
from itertools import product

from grod.data.cells import counted
from grod.encoders import Encoder
from grod.methods import METHODS
from grod.scores import SCORES, GradientScore
from grod.studies.reproduce.bench import Bench, scores_by_variant
from grod.studies.reproduce.lineups import Row, Variant
from grod.training.pace import Pace, duration, fine_tuning_passes

# The features; forward and backward for the step; and forward again after it.
PASSES_PER_GRADIENT_SCORE = 4


def forecast(bench: Bench, rows: Sequence[Row], encoder: Encoder) -> list[str]:
    pace = Pace.measure(encoder, bench.data.split.train.inputs)
    test, variants = bench.data.test, scores_by_variant(rows)
    test_rows = len(test.known) + sum(map(len, test.ood.values()))
    lines, training, scoring = [], 0.0, 0.0
    for seed, (variant, scores) in product(bench.seeds, variants.items()):
        scoring += pace.seconds * test_rows * _scoring_passes(scores, pace.slowdown)
        if bench.run(variant, seed).finished:
            state = "already trained"
        else:
            passes = training_passes(bench, variant, len(encoder.blocks), pace.slowdown)
            seconds = pace.seconds * passes
            training, state = training + seconds, f"{duration(seconds)} to train"
        lines.append(f"{variant.name}, seed {seed}, scored by {', '.join(scores)}: {state}.")
    total = (
        f"{counted(len(lines), 'run')} on {bench.processes.device.type}: about "
        f"{duration(training + scoring)} in all, of which {duration(scoring)} is scoring. Scores "
        "that the folder already holds take no time."
    )
    return [*lines, total]


def training_passes(bench: Bench, variant: Variant, blocks: int, slowdown: float = 1) -> float:
    split, copies = bench.data.split, METHODS[variant.method].augmented_copies
    return fine_tuning_passes(
        bench.protocol.options,
        len(split.train),
        len(split.validation),
        blocks,
        views=copies,
        # A text's copies differ only by dropout, but each copy of an image is a new image.
        frozen_run_once=copies == 1 or split.train.modality == "text",
        slowdown=slowdown,
    )


def _scoring_passes(scores: Sequence[str], slowdown: float) -> float:
    """All the scores that read features share one pass."""
    gradients = sum(issubclass(SCORES[name], GradientScore) for name in scores)
    return (gradients < len(scores)) + slowdown * PASSES_PER_GRADIENT_SCORE * gradients
