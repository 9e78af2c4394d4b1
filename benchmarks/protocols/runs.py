"""Each run trains with the defaults of one quality, and judges through the public interface."""

import json
from functools import partial

import numpy as np
from sklearn.metrics import accuracy_score, f1_score, matthews_corrcoef

import grod
from benchmarks.frozen_cache import share_frozen_blocks
from benchmarks.harness import Setup
from grod.data import read_examples

QUALITIES = ("fast", "best")
SHARES, TEXTOIR_SEEDS = ("0.25", "0.5", "0.75"), range(10)
BOTS, SHOTS = ("sofmattress", "curekart"), (5, 10)
TEXTOIR_RATES = (0.05, 0.075, 0.1, 0.125, 0.15, 0.2)
# HINT3 scores each platform at nine thresholds of its own confidence.
HINT3_RATES = tuple(step / 20 for step in range(1, 10))
UNKNOWN = "NO_NODES_DETECTED"


def textoir(setup: Setup, quality: str, share: str, seed: int) -> dict:
    """Macro-F1 over the known classes and "unknown", by split and reject rate."""
    known = json.loads((setup.data / "banking77/known_classes.json").read_text())[share][seed]
    texts, labels = _read(setup, "banking77/train")
    rows = np.isin(labels, known)
    model, found = _fit(setup, quality, texts[rows], labels[rows]), {}
    for split in ("val", "test"):
        texts, labels = _read(setup, f"banking77/{split}")
        truth = np.where(np.isin(labels, known), labels, UNKNOWN)
        found[split] = {
            rate: f1_score(truth, answers, average="macro")
            for rate, answers in _answers(model, texts, TEXTOIR_RATES).items()
        }
    return found


def hint3(setup: Setup, quality: str, bot: str) -> dict:
    """Accuracy and MCC, with "unknown" as one more class, by reject rate."""
    model = _fit(setup, quality, *_read(setup, f"hint3/{bot}_v1_train"))
    texts, truth = _read(setup, f"hint3/{bot}_v1_test")
    return {
        rate: {"accuracy": accuracy_score(truth, answers), "mcc": matthews_corrcoef(truth, answers)}
        for rate, answers in _answers(model, texts, HINT3_RATES).items()
    }


def few_shot(setup: Setup, quality: str, shots: int) -> dict:
    model = _fit(setup, quality, *_read(setup, f"banking77/train_{shots}shot"))
    texts, truth = _read(setup, "banking77/test")
    return {"accuracy": accuracy_score(truth, _answers(model, texts, [0])[0])}


def _read(setup: Setup, name: str) -> tuple[np.ndarray, np.ndarray]:
    found = read_examples(setup.file(name), text_column="text", label_column="label")
    return np.array(found.inputs, dtype=object), np.array(found.labels)


def _fit(setup: Setup, quality: str, texts: np.ndarray, labels: np.ndarray) -> grod.Classifier:
    share_frozen_blocks(setup.work / "frozen")
    return grod.Classifier(quality=quality, verbose=False).fit(texts.tolist(), labels.tolist())


def _answers(model: grod.Classifier, texts: np.ndarray, rates: tuple) -> dict[float, list[str]]:
    """At a reject rate, an input is unknown exactly when its p-value is at most that rate."""
    decisions = model.decide(texts.tolist())
    return {
        rate: [UNKNOWN if each.p_value <= rate else each.best_guess for each in decisions]
        for rate in rates
    }


RUNS = {
    **{f"hint3:{q}:{bot}": partial(hint3, quality=q, bot=bot) for q in QUALITIES for bot in BOTS},
    **{
        f"few-shot:{q}:{n}": partial(few_shot, quality=q, shots=n) for q in QUALITIES for n in SHOTS
    },
    **{
        f"textoir:{q}:{share}:{seed}": partial(textoir, quality=q, share=share, seed=seed)
        for q in QUALITIES
        for seed in TEXTOIR_SEEDS
        for share in SHARES
    },
}
