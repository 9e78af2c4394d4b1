"""One run: train as `grod train` does, encode the judged rows once, and try every score on them."""

from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from benchmarks.detection.tasks import REAL_OUTLIERS, TASKS, VARIANTS
from benchmarks.harness import Setup
from grod._util.processes import ProcessGroup
from grod.data import Examples, match_labels
from grod.data.joining import digests, join_examples
from grod.embedders.batches import embed_all
from grod.metrics import ood_metrics
from grod.model import Model
from grod.options import AUTO, FROZEN, Options
from grod.studies import store
from grod.training.assembling import assemble
from grod.training.fitting import divide, fit_model
from grod.training.run import Trained, train
from grod.training.sets import set_unknowns_apart
from grod.training.split import Split

NAMED_SCORES = ("fused", "msp", "energy", "vim", "knn", "mds++")
# The named scores are tried on the tasks where fitting them all is quick.
COMPARED_TASKS = ("banking77", "small", "imdb", "cifar10")


def measure(
    setup: Setup, folder: Path, name: str, variant: str, seed: int, on_validation: bool
) -> dict[str, Any]:
    task, options = TASKS[name], Options(seed=seed, **VARIANTS[variant])
    sets = set_unknowns_apart(
        task.read(setup, f"{task.folder}/train"),
        task.read(setup, f"{task.folder}/val") if task.has_validation else None,
        task.read(setup, REAL_OUTLIERS, labelled=False) if variant == "real-outliers" else None,
        options,
    )
    split, processes = divide(*sets, replace(options, method="grod")), ProcessGroup.join(None)
    if on_validation:
        known = join_examples([split.validation, split.calibration])
        unknown = task.read(setup, task.validation_unknown, labelled=False)
        unknown = unknown.subset(range(min(len(unknown), 500)))
    else:
        known = task.read(setup, f"{task.folder}/test")
        unknown = task.read(setup, task.unknown, labelled=False)
    if options.method in (AUTO, FROZEN):
        model = fit_model(*sets, options, processes)
        parts = [embed_all(model.embedder, each.inputs, "Encoding") for each in (known, unknown)]
        chosen = {key: getattr(model.info.options, key) for key in ("backbone", "method")}
        return _of_votes(model, known, unknown, parts, on_validation) | chosen

    trained = _trained(folder, split, options, processes)
    model = assemble(trained, "votes", {})
    parts = [embed_all(model.embedder, each.inputs, "Encoding") for each in (known, unknown)]
    found = _of_votes(model, known, unknown, parts, on_validation) | {"scores": {}}
    for score in NAMED_SCORES if not on_validation and name in COMPARED_TASKS else ():
        first, second = map(assemble(trained, score, {}).detector.decide, parts)
        found["scores"][score] = ood_metrics(first.ood_scores, second.ood_scores)["auroc"]
        found["head_accuracy"] = np.mean(first.guesses == match_labels(known.labels, model.labels))
    return found


def _of_votes(
    model: Model, known: Examples, unknown: Examples, parts: list, leave_out: bool
) -> dict[str, Any]:
    """Validation rows may be in the bank, and are then left out. Test rows are scored as given."""
    detector = model.detector if leave_out else replace(model.detector, left_out=None)
    first, second = map(detector.judge, (digests(known.inputs), digests(unknown.inputs)), parts)
    return {
        "accuracy": np.mean(first.guesses == match_labels(known.labels, model.labels)),
        **ood_metrics(first.ood_scores, second.ood_scores),
        "known_rejected": first.rejected.mean(),
        "caught": second.rejected.mean(),
    }


def _trained(folder: Path, split: Split, options: Options, processes: ProcessGroup) -> Trained:
    path = folder / "trained.safetensors"
    if not path.exists():
        store.write_trained(path, train(split, options, processes, folder), None)
    return store.read_trained(path, split, processes)
