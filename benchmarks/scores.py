"""Fitting and scoring on 100,000 × 768 features, beside pytorch-ood."""

import subprocess
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import Any
from unittest.mock import MagicMock

from benchmarks.harness import Setup, isolated, line, seconds

PEER = "pytorch-ood==0.4.0"
ROWS, WIDTH, CLASSES, QUERIES = 100_000, 768, 10, 10_000
OPTIONS: dict[str, dict[str, int]] = {"mds": {}, "vim": {"dim": 256}, "knn": {"k": 50}}
# The peer imports these for image models and metrics, which the three scores never touch.
UNUSED_IMPORTS = ("torchvision", "torchmetrics")


def compare(setup: Setup) -> Iterator[str]:
    packages = setup.work / "pytorch-ood"
    if not packages.exists():
        install = ["-m", "pip", "install", "--quiet", "--no-deps", "--target", str(packages), PEER]
        subprocess.run([sys.executable, *install], check=True)
    for name in OPTIONS:
        ours, other = isolated(_ours, name), isolated(_peer, name, packages)
        yield line(
            f"{name}, fit {ROWS:,} + score {QUERIES:,}",
            "{:.2f} + {:.2f} s".format(*ours.value),
            "{:.2f} + {:.2f} s for pytorch-ood".format(*other.value),
            sum(other.value) / sum(ours.value),
            ours,
            other,
        )


def _problem() -> tuple[Any, ...]:
    import torch

    torch.manual_seed(0)
    weight, bias = torch.randn(CLASSES, WIDTH), torch.randn(CLASSES)
    features = torch.randn(ROWS, WIDTH)
    features.view(-1, CLASSES, WIDTH).add_(weight)
    return features, torch.arange(ROWS) % CLASSES, weight, bias, torch.randn(QUERIES, WIDTH)


def _ours(name: str) -> tuple[float, float]:
    from grod import scores

    features, labels, weight, bias, queries = _problem()
    score = scores.create(name, **OPTIONS[name])
    fitting = seconds(lambda: score.fit(features, labels, weight=weight, bias=bias))
    return fitting, seconds(lambda: score.score(queries))


def _peer(name: str, packages: Path) -> tuple[float, float]:
    features, labels, weight, bias, queries = _problem()
    sys.path.append(str(packages))
    while True:
        try:
            from pytorch_ood.detector import KNN, Mahalanobis, ViM

            break
        except ModuleNotFoundError as error:
            if not error.name or not error.name.startswith(UNUSED_IMPORTS):
                raise
            sys.modules[error.name] = MagicMock(__path__=[], __spec__=None)
    detector = {
        "mds": lambda: Mahalanobis(None),
        "vim": lambda: ViM(None, OPTIONS["vim"]["dim"], weight, bias),
        "knn": lambda: KNN(None, OPTIONS["knn"]["k"]),
    }[name]()
    fitting = seconds(lambda: detector.fit_features(features, labels))
    return fitting, seconds(lambda: detector.predict_features(queries))
