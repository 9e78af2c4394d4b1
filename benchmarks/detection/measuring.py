"""One run: train and read as `grod train` does, and try every score on the judged rows."""

from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from benchmarks.detection.tasks import REAL_OUTLIERS, TASKS, VARIANTS, GaussianNoise
from benchmarks.frozen_cache import share_frozen_blocks
from benchmarks.harness import Setup
from grod._util.processes import ProcessGroup
from grod.data import Examples, match_labels
from grod.data.joining import digests, join_examples
from grod.detector.decisions import Decisions
from grod.embedders.batches import embed_all
from grod.methods import METHODS
from grod.metrics import ood_metrics
from grod.model import Model
from grod.options import AUTO, FROZEN, Options
from grod.studies import store
from grod.training.assembling import assemble
from grod.training.backbones import Candidate
from grod.training.fitting import divide, fit_model
from grod.training.run import Trained, train
from grod.training.sets import read_with, set_unknowns_apart
from grod.training.split import Split

NAMED_SCORES = ("fused", "msp", "energy", "vim", "knn", "mds++")
# The named scores are tried on the tasks where fitting them all is quick.
COMPARED_TASKS = ("banking77", "small", "imdb", "cifar10")


def measure(
    setup: Setup, folder: Path, name: str, variant: str, seed: int, on_validation: bool
) -> dict[str, Any]:
    share_frozen_blocks(setup.work / "frozen")
    METHODS["noise"] = GaussianNoise
    task, options = TASKS[name], Options(seed=seed, **VARIANTS[variant])
    sets = set_unknowns_apart(
        task.read(setup, f"{task.folder}/train"),
        task.read(setup, f"{task.folder}/val") if task.has_validation else None,
        task.read(setup, REAL_OUTLIERS, labelled=False) if variant == "real-outliers" else None,
        options,
    )
    processes, for_tuning = ProcessGroup.join(None), replace(options, method="grod")
    if on_validation:
        split = divide(*sets, for_tuning)
        known = join_examples([split.validation, split.calibration])
        unknown = task.read(setup, task.validation_unknown, labelled=False)
        unknown = unknown.subset(range(min(len(unknown), 500)))
    else:
        known = task.read(setup, f"{task.folder}/test")
        unknown = task.read(setup, task.unknown, labelled=False)
    if options.method in (AUTO, FROZEN):
        model = fit_model(*sets, options, processes)
        chosen = {key: getattr(model.info.options, key) for key in ("backbone", "method")}
        return _of_votes(model, known, unknown, on_validation) | chosen

    candidate = Candidate.load(sets[0], options, processes)
    preparation = candidate.preparation
    split = divide(candidate.data, *read_with(preparation, *sets[1:]), for_tuning)
    trained = _trained(folder, split, options, processes)
    model = replace(assemble(trained, "votes", {}), preparation=preparation)
    found = _of_votes(model, known, unknown, on_validation) | {"scores": {}}
    if on_validation or name not in COMPARED_TASKS:
        return found
    # A named score reads one window, as the embedder that was trained does.
    texts = [model.read(each.inputs) for each in (known, unknown)]
    parts = [embed_all(trained.embedder, each, "Encoding") for each in texts]
    for score in NAMED_SCORES:
        named = assemble(trained, score, {})
        first, second = map(named.with_unreadable, map(named.detector.decide, parts), texts)
        found["scores"][score] = ood_metrics(first.ood_scores, second.ood_scores)["auroc"]
        found["head_accuracy"] = np.mean(first.guesses == match_labels(known.labels, model.labels))
    return found


def _of_votes(model: Model, known: Examples, unknown: Examples, leave_out: bool) -> dict[str, Any]:
    """Validation rows may be in the bank, and are then left out. Test rows are scored as given."""
    detector = model.detector if leave_out else replace(model.detector, left_out=None)

    def judged(examples: Examples) -> Decisions:
        read = model.read(examples.inputs)
        embeddings = embed_all(model.embedder, read, "Encoding")
        return model.with_unreadable(detector.judge(digests(examples.inputs), embeddings), read)

    first, second = judged(known), judged(unknown)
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
