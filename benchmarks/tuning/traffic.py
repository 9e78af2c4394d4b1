"""HINT3: half of a chatbot's traffic updates the model and sets a bound, and the rest judges it."""

from functools import partial

import numpy as np

from benchmarks.harness import Setup
from benchmarks.tuning.judging import fit, read
from grod.data import match_labels
from grod.model.calibrating import recalibrate
from grod.model.updating import update_model
from grod.training.retuning import fine_tuned

BOTS, HALVINGS = ("sofmattress", "curekart"), range(5)
UNKNOWN, MAX_ERROR = "NO_NODES_DETECTED", 0.1


def run(setup: Setup, bot: str, halving: int) -> dict[str, dict[str, float]]:
    traffic = read(setup, f"hint3/{bot}_v2_test")
    order = np.random.default_rng(halving).permutation(len(traffic))
    given, later = map(traffic.subset, np.array_split(order, 2))
    first = fit(setup, read(setup, f"hint3/{bot}_v2_train"), keep_examples=True, seed=halving)
    updated = update_model(first, given, unknown_label=UNKNOWN)[0]
    found = {}
    for name, model in {"update": updated, "fine-tune": fine_tuned(updated, given, None)}.items():
        bounded = recalibrate(model, given, max_error=MAX_ERROR, unknown_label=UNKNOWN)
        decided, truth = (
            bounded.run(later.inputs),
            np.array(match_labels(later.labels, model.labels)),
        )
        right = decided.accepted & (decided.guesses == truth)
        found[name] = {
            "routed_right": float(right.sum() / (truth >= 0).sum()),
            "error": float(1 - right.sum() / decided.accepted.sum()),
            "at_the_bound": _most_routed_right(
                bounded.calibration.risks(decided), decided.guesses, truth
            ),
        }
    return found


def _most_routed_right(risks: np.ndarray, guesses: np.ndarray, truth: np.ndarray) -> float:
    """At the best threshold in hindsight, so that two models are compared at the same error."""
    right = (guesses == truth)[risks.argsort()].cumsum()
    within = right >= (1 - MAX_ERROR) * np.arange(1, len(right) + 1)
    return float(right[within].max(initial=0) / (truth >= 0).sum())


RUNS = {
    f"traffic:{bot}:{halving}": partial(run, bot=bot, halving=halving)
    for bot in BOTS
    for halving in HALVINGS
}
