"""Turn a pretrained transformer into a classifier that can also say "unknown"."""

import os
from importlib import import_module
from typing import TYPE_CHECKING, Any

from grod.errors import naming_missing_packages

if TYPE_CHECKING:
    from grod import scores, theory
    from grod.classifier import Classifier, load
    from grod.errors import GrodError, InputError
    from grod.methods import GrodHead
    from grod.model import Prediction
    from grod.unlabelled import discover

# ONNX Runtime reports its use to Microsoft unless this is set before it starts.
os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")

__version__ = "0.1.0"
__all__ = [
    "Classifier",
    "GrodError",
    "GrodHead",
    "InputError",
    "Prediction",
    "discover",
    "load",
    "scores",
    "theory",
]

# Imported on first use, so that `grod --help` and `grod inspect` load no torch.
_HOMES = {
    "Classifier": "classifier",
    "GrodError": "errors",
    "GrodHead": "methods",
    "InputError": "errors",
    "Prediction": "model",
    "discover": "unlabelled",
    "load": "classifier",
}


def __getattr__(name: str) -> Any:
    if name not in __all__:
        raise AttributeError(f"module 'grod' has no attribute {name!r}")
    with naming_missing_packages():
        module = import_module(f"grod.{_HOMES.get(name, name)}")
    return getattr(module, name) if name in _HOMES else module


def __dir__() -> list[str]:
    return [*__all__, "__version__"]
