"""The known and unknown data of each benchmark, and the ways of training that are compared."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import torch
from torch.nn import functional as F

from benchmarks.harness import Setup
from grod.data import Examples, read_examples
from grod.methods.grod import Grod
from grod.methods.tensors import scale_logits
from grod.synthesis import grod_loss


@dataclass(frozen=True)
class Task:
    title: str
    folder: str
    unknown: str
    validation_unknown: str
    rows: int  # to train on
    label_column: str = "label"
    has_validation: bool = True
    test_rows: int | None = None  # of each of the known and the unknown rows, which are shuffled

    def read(self, setup: Setup, name: str, labelled: bool = True) -> Examples:
        label_column = self.label_column if labelled else None
        column = "image" if self.folder.startswith("cifar") else "text"
        found = read_examples(
            setup.file(name), text_column=column, label_column=label_column, labelled=labelled
        )
        if name == f"{self.folder}/train" and self.rows < len(found):
            rows = np.random.default_rng(0).permutation(len(found))[: self.rows]
            found = found.subset(np.sort(rows))
        if name.endswith("test"):
            found = found.subset(range(len(found))[: self.test_rows])
        if self.folder != "imdb":
            return found
        # Only IMDB has this tag, which would give its rows away.
        return replace(found, inputs=[text.replace("<br />", " ") for text in found.inputs])


_OFF_TOPIC = "clinc_banking_oos/ood_oos_val"
_SIBLINGS = "id_oos_test", "id_oos_val"
_CLINC = "clinc150", "clinc150/oos_test", _OFF_TOPIC, 15_000
MAIN_TASKS = {
    "clinc150": Task("CLINC150, 150 intents", *_CLINC),
    "domains": Task("CLINC150, 10 domains", *_CLINC, label_column="domain"),
    "banking77": Task(
        "BANKING77-OOS", "banking77_oos", *(f"banking77_oos/{s}" for s in _SIBLINGS), 5894
    ),
    "small": Task(
        "CLINC banking", "clinc_banking_oos", *(f"clinc_banking_oos/{s}" for s in _SIBLINGS), 500
    ),
    "imdb": Task("IMDB → Yelp", "imdb", "yelp/test", _OFF_TOPIC, 3000),
    "cifar10": Task("CIFAR-10 → CIFAR-100", "cifar10", "cifar100/test", "cifar100/train", 5000),
    "cifar100": Task(
        "CIFAR-100 → CIFAR-10",
        "cifar100",
        "cifar10/test",
        "cifar10/val",
        5000,
        has_validation=False,
    ),
}
# Few enough images for the larger backbone on a CPU.
FEW_IMAGES = {
    f"{name}-{rows}": replace(MAIN_TASKS[name], rows=rows, has_validation=False, test_rows=250)
    for name, rows in [("cifar10", 100), ("cifar100", 500)]
}
# Few enough long texts for a quick run.
FEWER_ROWS = {"imdb-400": replace(MAIN_TASKS["imdb"], rows=400)}
TASKS = MAIN_TASKS | FEWER_ROWS | FEW_IMAGES
REAL_OUTLIERS = "clinc150/oos_train"


def _grod(**options: Any) -> dict[str, Any]:
    return {"method": "grod", "method_options": options}


_PAPER_ONLY = {"between_weight": 0, "pull_weight": 0, "withheld_weight": 0}
_LATER = {"running_rows": 16, "warm_up": 0.1, "soft_labels": True, "always_lda": True, "alpha": 0.1}
VARIANTS: dict[str, dict[str, Any]] = {
    "grod": {"method": "grod"},
    "ce": {"method": "ce"},
    "frozen": {"method": "frozen"},
    "fast": {},
    "best": {"quality": "best"},
    "real-outliers": {"method": "grod"},
    "paper": {"method": "grod-paper"},
    "later": _grod(**_PAPER_ONLY, **_LATER, logit_scale=None, synthetic_weight=1),
    "no-pull": _grod(pull_weight=0),
    "no-withheld": _grod(withheld_weight=0),
    "no-between": _grod(between_weight=0),
    "no-outliers": _grod(between_weight=0, synthetic_weight=0, withheld_weight=0),
    "noise": {"method": "noise"},
}
ABLATED = [name for name in VARIANTS if name not in ("frozen", "fast", "best", "real-outliers")]


def planned() -> list[tuple[str, str, int]]:
    """(task, variant, seed) of every run. The ablation uses the cheapest task."""
    runs = [(name, variant, 0) for name in MAIN_TASKS for variant in ("fast", "ce", "best")]
    runs += [(name, variant, 0) for name in FEW_IMAGES for variant in ("fast", "best")]
    runs += [(name, "grod", seed) for name in MAIN_TASKS for seed in range(3)]
    runs += [(name, "frozen", 0) for name in ("imdb", "cifar10", "cifar100")]  # `fast` tunes these.
    runs += [("clinc150", "real-outliers", 0)]
    runs += [("small", variant, seed) for variant in ABLATED for seed in range(3)]
    return sorted(set(runs), key=lambda run: (run[2], list(VARIANTS).index(run[1]), run[0]))


class GaussianNoise(Grod):
    """The control: `grod`, with noise of the batch's mean and spread in place of its outliers."""

    def __init__(self, in_features: int, num_classes: int) -> None:
        super().__init__(in_features, num_classes, withheld_weight=0)

    def loss(self, features: torch.Tensor, labels: torch.Tensor) -> torch.Tensor:
        own, rows, objective = features.detach(), len(features), self.objective
        noise = own.mean(dim=0) + own.std(dim=0) * torch.randn_like(own)
        logits = scale_logits(self.head(torch.cat([features, noise])), objective.logit_scale)
        weights = F.pad(own.new_ones(rows), (0, rows), value=objective.between_weight)
        targets = F.pad(labels, (0, rows), value=self.num_classes)
        pull = self.prototypes.loss(features, labels)
        self.prototypes.update(features, labels)
        return grod_loss(logits, targets, weights, objective.gamma) + self.pull_weight * pull
