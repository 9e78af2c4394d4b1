"""Evaluations with chosen outputs, so that a report can be checked against known answers."""

from dataclasses import replace
from types import SimpleNamespace

import numpy as np

from grod.data import Examples
from grod.detector.bank import UNKNOWN
from grod.detector.calibration import Calibration
from grod.detector.decisions import Decisions
from grod.detector.routing import ErrorBound, Traffic
from grod.model import Model, ModelInfo
from grod.options import Options
from grod.traffic.evaluation import Evaluation
from grod.traffic.routed import Evaluated

# The threshold is 19.
CALIBRATION = Calibration(np.arange(1, 20), 0.05)
# Inputs are rejected when score + 100 × (1 − confidence) is over 15.
BOUNDED = replace(
    CALIBRATION, bound=ErrorBound(0.1, None, 100, 15), traffic=Traffic(400, 200, 19, 300, 110)
)


def scored(labels, rows, calibration, classes=None):
    """Each row is (text, guess, confidence, score)."""
    texts, guesses, confidences, scores = map(list, zip(*rows, strict=True))
    confidences = np.array(confidences)[:, None]
    chosen = np.eye(len(labels))[guesses]
    probabilities = chosen * confidences + (1 - chosen) * (1 - confidences) / (len(labels) - 1)
    features = chosen + np.random.default_rng(0).normal(0, 0.1, chosen.shape)
    examples = Examples("test.csv", "text", texts, [""] * len(rows), [*range(1, len(rows) + 1)])
    decisions = calibration.decide(Decisions.of(probabilities, np.array(scores, dtype=float)))
    return Evaluated(examples, decisions, np.array(classes or [UNKNOWN] * len(rows)), features)


def evaluation(labels, classes, known, ood=None, calibration=CALIBRATION):
    """Its model has no encoder, since a report must not run one."""
    detector = SimpleNamespace(
        bank=SimpleNamespace(labels=labels),
        scorer=SimpleNamespace(name="votes"),
        calibration=calibration,
    )
    model = Model(SimpleNamespace(modality="text"), detector, ModelInfo(Options()))
    unknown = {name: scored(labels, rows, calibration) for name, rows in (ood or {}).items()}
    return Evaluation(model, scored(labels, known, calibration, classes), unknown, {})


def traffic(right=50, misrouted=10, let_in=40, caught=100, calibration=CALIBRATION):
    """Mixed traffic, whose unknowns have a label that the model never saw."""
    known = [("right", 0, 1, 1)] * right + [("misrouted", 1, 1, 2)] * misrouted
    unknown = [("let in", 1, 1, 3)] * let_in + [("caught", 0, 1, 40)] * caught
    found = evaluation(["a", "b"], [0] * len(known), known, calibration=calibration)
    classes = [0] * len(known) + [UNKNOWN] * len(unknown)
    rows = scored(["a", "b"], known + unknown, calibration, classes)
    rows.examples.labels = ["a"] * len(known) + ["new"] * len(unknown)
    return replace(found, unseen_labels={"new": len(unknown)}, traffic=rows)


def small(labels=("a", "b", "c"), prefix="", ood_name="far", calibration=CALIBRATION):
    known = [
        ("right", 0, 0.9, 1),
        ("unsure and wrong", 1, 0.6, 2),
        ("sure and wrong", 1, 0.99, 3),
        ("right but strange", 1, 0.9, 20),
        ("wrong and strangest", 2, 0.9, 30),
        ("on the threshold", 2, 0.9, 19),
    ]
    unknown = [("caught", 0, 0.5, 40), ("slipped in", 2, 0.5, 18), ("at home", 2, 0.5, 0.5)]
    known, unknown = ([(prefix + text, *rest) for text, *rest in rows] for rows in (known, unknown))
    return evaluation(list(labels), [0, 0, 0, 1, 1, 2], known, {ood_name: unknown}, calibration)
