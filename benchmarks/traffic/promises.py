"""Whether `--max-error` keeps its promise, and how much it routes."""

from collections import defaultdict
from dataclasses import replace

import numpy as np

from benchmarks.traffic.sets import Remembering, Sets, as_seen_by, ranks_in_class
from grod._util.processes import ProcessGroup
from grod.data import Examples, match_labels
from grod.data.joining import digests
from grod.detector.detector import CalibrationSet
from grod.embeddings import Embeddings
from grod.errors import InputError
from grod.model import Model
from grod.model.calibrating import recalibrate
from grod.model.updating import update_model
from grod.options import Options
from grod.traffic.evaluation import evaluate, evaluated
from grod.traffic.routed import Evaluated
from grod.training.fitting import fit_model

MAX_ERROR, CONFIDENCE = 0.1, 0.9
HALVINGS, SAMPLES = 20, 500
SHARES = ("routed", "wrong_among_routed", "known_routed_right")


def loop(sets: Sets, bot: str) -> dict:
    """Plain `train` on what a bot's builders wrote, and then the loop on its real traffic."""
    data = sets.examples(f"hint3/{bot}_v2_train")
    model = fit_model(data, None, None, Options(), ProcessGroup.join("cpu"))
    model = replace(model, embedder=Remembering(model.embedder.views, model.embedder.lexicon))
    traffic = sets.examples(f"hint3/{bot}_v2_test")
    whole = evaluate(model, traffic, {}).summary()
    return {
        "backbone": model.info.options.backbone,
        "method": model.info.options.method,
        "whole": {key: whole[key] for key in ("traffic", "accuracy", "alternatives", "rows")},
        "steps": halvings(model, traffic),
    }


def halvings(model: Model, traffic: Examples, count: int = HALVINGS) -> dict:
    """Each step learns from one half of the traffic, and is judged on the other."""
    found = defaultdict(list)
    for seed in range(count):
        order = np.random.default_rng(seed).permutation(len(traffic))
        given, judged = map(traffic.subset, np.array_split(order, 2))
        updated = update_model(model, given)[0]
        steps = {
            "train": model,
            "max_error": _bounded(model, given),
            "update": updated,
            "update, max_error": _bounded(updated, given),
            "update, max_error, confidence": _bounded(updated, given, CONFIDENCE),
        }
        for name, each in steps.items():
            found[name].append(each and _shares(each, judged))
    return {name: _averaged(runs) for name, runs in found.items()}


def _bounded(model: Model, sample: Examples, confidence: float | None = None) -> Model | None:
    try:
        return recalibrate(model, sample, max_error=MAX_ERROR, confidence=confidence)
    except InputError:
        return None


def _shares(model: Model, traffic: Examples) -> list[float]:
    classes = np.array(match_labels(traffic.labels, model.labels))
    shares = evaluated(model, traffic, classes, "Judging").shares
    return [shares[name].value or 0.0 for name in SHARES]


def _averaged(runs: list[list[float] | None]) -> dict:
    """Means and standard deviations over the runs that could make their promise."""
    kept = np.array([run for run in runs if run]).reshape(-1, len(SHARES))
    counts = {"refused": len(runs) - len(kept), "above": int((kept[:, 1] > MAX_ERROR).sum())}
    columns = zip(SHARES, kept.T, strict=True) if len(kept) else ()
    return counts | {name: [float(x.mean()), float(x.std())] for name, x in columns}


def confidence(sets: Sets) -> dict:
    """Draw samples from a pool, and judge each one's threshold on the whole pool."""
    rng, rows = np.random.default_rng(0), sets["banking77/train"] + sets["banking77/test"]
    rows = rows.known_only_as(known := rng.permutation(np.unique(rows.labels))[19:].tolist())
    taught = np.isin(rows.labels, known) & (ranks_in_class(rows.labels, rng) < 20)
    model = sets.frozen_model(rows.take(taught))
    pool = rows.take(~np.isin(digests(rows.examples.inputs), model.detector.bank.digests))
    decisions = model.detector.decide(as_seen_by(model, pool).embeddings).best_only()
    keys, labels = digests(pool.examples.inputs), pool.labels
    classes = np.array(match_labels(labels, model.labels))
    plain = Evaluated(pool.examples, decisions, classes, pool.embeddings["top"])

    def draw(size: int, level: float | None) -> list[float] | None:
        drawn = rng.integers(len(pool), size=size)
        rows = CalibrationSet(
            keys[drawn], labels[drawn].tolist(), Embeddings(), decisions.take(drawn)
        )
        try:
            calibration = model.detector.with_max_error(MAX_ERROR, level, rows).calibration
        except InputError:
            return None
        bounded = replace(plain, decisions=calibration.decide(decisions))
        return [share.value for share in bounded.shares.values()]

    return {
        "pool": len(pool),
        "before": {name: share.value for name, share in plain.shares.items()},
        "draws": {
            f"{size}, {level}": _averaged([draw(size, level) for _ in range(SAMPLES)])
            for size in (200, 1000)
            for level in (None, CONFIDENCE)
        },
    }
