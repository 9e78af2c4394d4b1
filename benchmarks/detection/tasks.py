"""The known and unknown data of each benchmark, and the ways of training that are compared."""

from dataclasses import dataclass, replace
from typing import Any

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
    seeds: int
    label_column: str = "label"
    has_validation: bool = True
    train_rows: int | None = None

    def read(self, setup: Setup, name: str, labelled: bool = True) -> Examples:
        label_column = self.label_column if labelled else None
        column = "image" if self.folder.startswith("cifar") else "text"
        found = read_examples(
            setup.file(name), text_column=column, label_column=label_column, labelled=labelled
        )
        if self.train_rows and name.endswith("/train"):
            return found.subset(range(self.train_rows))  # The file is shuffled.
        if self.folder != "imdb":
            return found
        # Only IMDB has this tag, which would give its rows away.
        return replace(found, inputs=[text.replace("<br />", " ") for text in found.inputs])


TASKS = {
    "clinc150": Task("CLINC150, 150 intents", "clinc150", "clinc150/oos_test", 3),
    "domains": Task("CLINC150, 10 domains", "clinc150", "clinc150/oos_test", 3, "domain"),
    "banking77": Task("BANKING77-OOS", "banking77_oos", "banking77_oos/id_oos_test", 3),
    "small": Task("CLINC banking", "clinc_banking_oos", "clinc_banking_oos/id_oos_test", 3),
    "imdb": Task("IMDB → Yelp", "imdb", "yelp/test", 3),
    "cifar10": Task("CIFAR-10 → CIFAR-100", "cifar10", "cifar100/test", 1),
    "cifar100": Task("CIFAR-100 → CIFAR-10", "cifar100", "cifar10/test", 1, has_validation=False),
    "photos": Task(
        "CIFAR-10, 2,000 rows", "cifar10", "cifar100/test", 1, has_validation=False, train_rows=2000
    ),
}
REAL_OUTLIERS = "clinc150/oos_train"


def _grod(**options: Any) -> dict[str, Any]:
    return {"method_options": options}


_PAPER_ONLY = {"between_weight": 0, "pull_weight": 0}
_LATER = {"running_rows": 16, "warm_up": 0.1, "soft_labels": True, "always_lda": True, "alpha": 0.1}
VARIANTS: dict[str, dict[str, Any]] = {
    "grod": {},
    "ce": {"method": "ce"},
    "frozen": {"method": "ce", "train_layers": 0},
    "real-outliers": {},
    "paper": {"method": "grod-paper"},
    "later": _grod(**_PAPER_ONLY, **_LATER, logit_scale=None, synthetic_weight=1),
    "no-pull": _grod(pull_weight=0),
    "no-between": _grod(between_weight=0),
    "no-outliers": _grod(between_weight=0, synthetic_weight=0),
    "noise": {"method": "noise"},
}


def planned() -> list[tuple[str, str, int]]:
    """(task, variant, seed) of every run. The ablation uses the cheapest task."""
    runs = [(name, "grod", seed) for name, task in TASKS.items() for seed in range(task.seeds)]
    runs += [(name, "ce", 0) for name, task in TASKS.items() if not task.train_rows]
    runs += [("clinc150", "real-outliers", 0), ("banking77", "noise", 0)]
    runs += [("small", v, seed) for v in VARIANTS if v != "real-outliers" for seed in range(3)]
    return sorted(set(runs), key=lambda run: (run[2], list(VARIANTS).index(run[1]), run[0]))


class GaussianNoise(Grod):
    """The control: `grod`, with noise of the batch's mean and spread in place of its outliers."""

    def __init__(self, in_features: int, num_classes: int) -> None:
        super().__init__(in_features, num_classes)

    def loss(self, features: torch.Tensor, labels: torch.Tensor) -> torch.Tensor:
        own, rows, objective = features.detach(), len(features), self.objective
        noise = own.mean(dim=0) + own.std(dim=0) * torch.randn_like(own)
        logits = scale_logits(self.head(torch.cat([features, noise])), objective.logit_scale)
        weights = F.pad(own.new_ones(rows), (0, rows), value=objective.between_weight)
        targets = F.pad(labels, (0, rows), value=self.num_classes)
        pull = self.prototypes.loss(features, labels)
        self.prototypes.update(features, labels)
        return grod_loss(logits, targets, weights, objective.gamma) + self.pull_weight * pull
