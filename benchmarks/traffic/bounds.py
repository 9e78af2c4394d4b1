"""Whether `--max-error` meets its target, and how much it routes."""

from collections import defaultdict
from dataclasses import replace
from typing import Any

import numpy as np

from benchmarks.traffic.sets import Remembering, Sets, as_seen_by, ranks_in_class
from grod._util.processes import ProcessGroup
from grod.data import Examples, match_labels
from grod.data.joining import UNKNOWN_LABEL, digests
from grod.data.near_copies import unknown_fingerprints
from grod.detector.calibration import Calibration
from grod.detector.calibration_rows import CalibrationSet
from grod.detector.routing import selected_interval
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
# How a person might tidy the rows of a sample before teaching them.
STYLES = {
    "a full stop": lambda text: f"{text}.",
    "a greeting": lambda text: f"Hi team, {text}",
    "tidied, with thanks": lambda text: f"{text.strip(' ?.!').capitalize()}? Thanks!",
}
TARGETS, SIZES = (0.02, 0.05, 0.1), (200, 1000)
SHARES = ("routed", "wrong_among_routed", "known_routed_right")


def loop(sets: Sets, bot: str) -> dict:
    """Plain `train` on what a bot's builders wrote, and then the loop on its real traffic."""
    data = sets.examples(f"hint3/{bot}_v2_train")
    model = fit_model(data, None, None, Options(), ProcessGroup.join("cpu"))
    model = replace(model, embedder=Remembering.of(model.embedder))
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
            "update, max_error": (bounded := _bounded(updated, given)),
            "update, max_error, confidence": _bounded(updated, given, CONFIDENCE),
        }
        for name, style in STYLES.items():
            copies = replace(given, inputs=[*map(style, given.inputs)])
            steps[f"max_error, copies: {name}"] = _updated(steps["max_error"], copies)
            steps[f"update, max_error, copies: {name}"] = _updated(bounded, copies)
        for name, each in steps.items():
            found[name].append(each and _shares(each, judged))
    return {name: _averaged(runs) for name, runs in found.items()}


def _updated(model: Model | None, examples: Examples) -> Model | None:
    try:
        return model and update_model(model, examples)[0]
    except InputError:
        return None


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
    """Means and standard deviations over the runs that could reach their target."""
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

    def draw(size: int, *target: Any, labels: np.ndarray = labels) -> Calibration | None:
        drawn = rng.integers(len(pool), size=size)
        given = keys[drawn], labels[drawn].tolist(), Embeddings(), unknown_fingerprints(size)
        rows = CalibrationSet(*given, decisions.take(drawn))
        try:
            return model.detector.with_max_error(*target[:2], rows, *target[2:]).calibration
        except InputError:
            return None

    def judged(calibration: Calibration) -> Evaluated:
        return replace(plain, decisions=calibration.decide(decisions))

    def shares(size: int, level: float | None) -> dict:
        drawn = (draw(size, MAX_ERROR, level) for _ in range(SAMPLES))
        return _averaged(
            [each and [s.value for s in judged(each).shares.values()] for each in drawn]
        )

    def coverage(labels: np.ndarray, size: int, target: float) -> dict:
        """How often the printed interval holds the pool's error, among the samples that pass."""
        passed = [*filter(None, (draw(size, target, None, labels=labels) for _ in range(SAMPLES)))]
        wrong = decisions.guesses != match_labels(labels, model.labels)
        errors = [wrong[each.decide(decisions).accepted].mean() for each in passed]
        ends = [selected_interval(each.traffic.wrong, each.traffic.routed) for each in passed]
        covered = sum(low <= x <= high for x, (low, high) in zip(errors, ends, strict=True))
        return {"passed": len(passed), "covered": int(covered)}

    def by_class(size: int) -> dict:
        """For the class that takes the most rows, with half the overall bound."""
        index = int(np.bincount(decisions.guesses).argmax())
        bound = {model.labels[index]: MAX_ERROR / 2}
        passed = [*filter(None, (draw(size, MAX_ERROR, CONFIDENCE, bound) for _ in range(SAMPLES)))]
        routed = [each.decide(decisions).classes for each in passed]
        return {
            "passed": len(passed),
            "overall": int(sum(plain.wrong[each >= 0].mean() > MAX_ERROR for each in routed)),
            "class": int(sum(plain.wrong[each == index].mean() > MAX_ERROR / 2 for each in routed)),
        }

    # Where no threshold meets the target, only a lucky sample passes. That is the hardest case.
    pools = {
        "plain": labels,
        "noisy": np.where(rng.random(len(pool)) < 0.12, UNKNOWN_LABEL, labels),
    }
    return {
        "pool": len(pool),
        "before": {name: share.value for name, share in plain.shares.items()},
        "draws": {f"{n}, {level}": shares(n, level) for n in SIZES for level in (None, CONFIDENCE)},
        "intervals": {
            f"{name}, {n}, {target}": coverage(truth, n, target)
            for name, truth in pools.items()
            for n in SIZES
            for target in TARGETS
        },
        "classes": {str(n): by_class(n) for n in (5_000, 10_000)},
    }
